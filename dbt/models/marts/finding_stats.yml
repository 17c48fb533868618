models:
  - name: finding_stats
    description: One row per institution, modality, month and concept.
    config:
      tags: [published]
    columns:
      - name: institution
        data_type: varchar
        description: Who sent the reports.
      - name: modality
        data_type: varchar
        description: The DICOM code.
      - name: month
        data_type: date
        description: The first day of the exams' month.
      - name: concept
        data_type: varchar
        description: The finding.
        data_tests: [not_null]
      - name: reports_present
        data_type: bigint
        description: Reports in which it is present, on any side.
      - name: mentions
        data_type: bigint
        description: Events with the concept.
      - name: certainly_positive
        data_type: bigint
        description: Mentions that are certainly positive.
      - name: probably_positive
        data_type: bigint
        description: Mentions that are probably positive.
      - name: possibly_positive
        data_type: bigint
        description: Mentions that are possibly positive.
      - name: possibly_negative
        data_type: bigint
        description: Mentions that are possibly negative.
      - name: probably_negative
        data_type: bigint
        description: Mentions that are probably negative.
      - name: certainly_negative
        data_type: bigint
        description: Mentions that are certainly negative.
      - name: prevalence
        data_type: double
        description: reports_present as a share of all reports of the institution, modality and month.
