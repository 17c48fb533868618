name: radevents
profile: radevents  # written for each run, and pointing at the run's private database

flags:
  send_anonymous_usage_stats: false

models:
  radevents:
    +materialized: table
    staging:
      +materialized: view
    corpus:
      to_store:
        +materialized: view

vars:  # lake/dbt_project.py adds those that follow from the settings and from the columns of an extract
  side_parts: [impression, recommendation, comment, addendum]  # the parts of a report besides its main text
  operating_points: [high_recall, balanced, high_precision]
  entity_types: [reason, test, time]
  certainty_levels:
    [certainly_positive, probably_positive, possibly_positive, possibly_negative, probably_negative, certainly_negative]
  # A finding has a track when it is present or has resolved, in a dated exam of a known patient.
  can_be_followed: "patient_key is not null and report_time is not null and (is_present or change = 'resolved')"
  track_exams_back: 4  # how many exams with such a finding a track may reach back over
  look_back_days: 2  # the warehouse's view takes the home's own setting
