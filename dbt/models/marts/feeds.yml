sources:
  - name: arrived
    description: The rows of the reports that changed tonight.
    tables:
      - name: reports
      - name: recommendations
      - name: report_findings
  - name: state
    description: Marts as they were published, whatever the models, and `night`, one row with the run's day and models.
    tables:
      - name: night
      - name: feed_days
      - name: follow_ups
      - name: decisions
        description: The last decision that a person made about each follow-up.
      - name: asthma_limits
        description: One row, with the numbers of the asthma criteria.
      - name: births
        description: The birth dates of patients with asthma evidence.

models:
  - name: feed_days
    description: One row per day of arrival, institution, modality and measure, for the last 120 days.
    config:
      tags: [published]
    columns:
      - {name: day, data_type: date, description: The day of the run that the reports arrived in.}
      - {name: models, data_type: varchar, description: A hash of the models that read them.}
      - {name: institution, data_type: varchar, description: Who sent them.}
      - {name: modality, data_type: varchar, description: The DICOM code.}
      - {name: measure, data_type: varchar, description: "reports, text_length, recommendation_rate, or a prevalence."}
      - {name: total, data_type: double, description: The measure's sum over the reports.}
      - {name: squares, data_type: double, description: The sum of its squares.}

  - name: feed_monitors
    description: One row per institution, modality and monitor that has enough history. They go to quality_checks.
    columns:
      - {name: is_passed, description: False for an alert., data_tests: [not_null]}
