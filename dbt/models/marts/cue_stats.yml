models:
  - name: cue_stats
    description: One row per institution, department, modality and cue.
    config:
      tags: [published]
    columns:
      - name: institution
        data_type: varchar
        description: Who sent the reports.
      - name: department
        data_type: varchar
        description: The ordering unit.
      - name: modality
        data_type: varchar
        description: The DICOM code.
      - name: kind
        data_type: varchar
        description: negation or speculation.
      - name: cue
        data_type: varchar
        description: The cue, in lower case.
        data_tests: [not_null]
      - name: uses
        data_type: bigint
        description: How often it stands.
