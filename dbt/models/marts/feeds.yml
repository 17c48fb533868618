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
