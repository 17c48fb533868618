models:
  - name: modality_stats
    description: One row per institution, modality and month, each NULL where unknown.
    config:
      tags: [published]
    columns:
      - {name: institution, data_type: varchar, description: Who sent the reports., data_tests: [not_null]}
      - {name: modality, data_type: varchar, description: The DICOM code.}
      - {name: month, data_type: date, description: The first day of the exams' month.}
      - {name: reports, data_type: bigint, description: Reports.}
      - {name: sentences, data_type: bigint, description: Sentences in them.}
      - {name: events, data_type: bigint, description: Events in them.}
      - name: reports_with_recommendation_high_recall
        data_type: bigint
        description: Reports with a recommendation at the high recall operating point.
      - name: recommendations_high_recall
        data_type: bigint
        description: Recommendations at the high recall operating point.
      - name: reason_entities_high_recall
        data_type: bigint
        description: Reason entities at the high recall operating point.
      - name: test_entities_high_recall
        data_type: bigint
        description: Test entities at the high recall operating point.
      - name: time_entities_high_recall
        data_type: bigint
        description: Time entities at the high recall operating point.
      - name: reports_with_recommendation_balanced
        data_type: bigint
        description: Reports with a recommendation at the balanced operating point.
      - name: recommendations_balanced
        data_type: bigint
        description: Recommendations at the balanced operating point.
      - name: reason_entities_balanced
        data_type: bigint
        description: Reason entities at the balanced operating point.
      - name: test_entities_balanced
        data_type: bigint
        description: Test entities at the balanced operating point.
      - name: time_entities_balanced
        data_type: bigint
        description: Time entities at the balanced operating point.
      - name: reports_with_recommendation_high_precision
        data_type: bigint
        description: Reports with a recommendation at the high precision operating point.
      - name: recommendations_high_precision
        data_type: bigint
        description: Recommendations at the high precision operating point.
      - name: reason_entities_high_precision
        data_type: bigint
        description: Reason entities at the high precision operating point.
      - name: test_entities_high_precision
        data_type: bigint
        description: Test entities at the high precision operating point.
      - name: time_entities_high_precision
        data_type: bigint
        description: Time entities at the high precision operating point.
