# The sources that hold the extractors' tables and the earlier marts are generated: see README.md.
sources:
  - name: night
    description: What a night knows besides the reports. A mart that reads it is built even when no report has changed.
    tables:
      - name: run
        description: One row.
        columns:
          - {name: day, data_type: date, description: The day that the run is for.}
          - {name: as_of, data_type: date, description: The latest day that any run was for.}
          - {name: models, data_type: varchar, description: A hash of the extractors' models.}
      - name: decisions
        description: The last decision that a person made about each follow-up.
      - name: asthma_limits
        description: One row, with the numbers of the asthma criteria.
      - name: identities
        description: The birth dates that came with each report, as they were written.

  - name: reference
    description: Tables that are read from the extractors' data files. A snapshot can fill them too.
    tables:
      - name: anatomy
      - name: concept_kinds
      - name: concept_codes
