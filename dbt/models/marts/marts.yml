sources:
  - name: added
    description: The rows that tonight adds to the warehouse. Under new models, all rows.
    tables: &per_report
      - name: reports
      - name: sentences
      - name: recommendation_candidates
      - name: events
      - name: report_findings
      - name: is_uncertain
      - name: sentence_cues
  - name: retired
    description: The rows that tonight supersedes.
    tables: *per_report
  - name: current
    description: The warehouse as tonight will leave it.
    tables:
      - name: reports
      - name: report_labels
      - name: report_findings
      - name: further_findings
      - name: advised_steps
      - name: exam_scopes
      - name: asthma_evidence
  - name: previous
    description: The marts as they were published. Under new models, empty.
    tables:
      - name: modality_stats
      - name: finding_stats
      - name: certainty_stats
      - name: cue_stats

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
