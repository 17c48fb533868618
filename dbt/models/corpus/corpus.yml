models:
  - name: version_outcomes
    description: One row per row of stg_versions, without its text, and what becomes of it.
    columns:
      - name: arrival_no
        description: The order of arrival.
      - name: arrival_revision
        description: The revision of the run with which it counts as having arrived.
      - name: outcome
        description: loaded; duplicate when an earlier row said the same; or rejected.
      - name: reason
        description: Why it is rejected.

  - name: line_corrections
    description: One row per corrected version that has fewer lines than another, and only rewords those that it has.

  - name: version_roles
    description: >
      One row per loaded version that is later than its report's last withdrawal. Versions are ordered by updated_time,
      then status, then arrival, and a preliminary one never replaces a final one.
    columns:
      - name: version_no
        description: Its place in that order.
      - name: is_current
        description: True for the one version that gives the report its columns.
      - name: role
        description: >
          whole for the last whole text; update for a later one that replaces or deletes some parts; addendum; earlier;
          or misfiled when the report has since been corrected over to another patient.
      - name: is_by_line
        description: Of an update, true when it replaces single lines of a part.
      - name: rewords_lines
        description: True for a version of line_corrections, which replaces its own lines and no others.

  - name: composed_texts
    description: One row per report that has an update or an addendum.
    columns:
      - name: text
        description: The whole text with its updates, then each addendum under a heading. NULL when all is deleted.

  - name: current_reports
    description: >
      One row per report of stg_versions that is not withdrawn, with the columns of the warehouse's `reports`.
    columns:
      - name: report_key
        description: The report.
        data_tests: [unique]
      - name: text
        description: The current version's text, then its addenda.
        data_tests: [not_null]
      - name: content_key
        description: Changes when anything in the row does.
      - name: version_keys
        description: The versions that it is made of.
      - name: first_arrival_no
        description: When the report first arrived.

  - name: changed_reports
    description: One row per report that tonight adds, replaces or withdraws.
    columns:
      - name: report_key
        description: The report.
        data_tests: [unique]
      - name: revision
        description: The stored revision that is superseded. NULL for a new report.

  - name: row_outcomes
    description: One row per row of tonight's files, and what became of it.
    columns:
      - name: outcome
        description: loaded, duplicate, superseded (stored, but not current) or rejected.
        data_tests: [not_null]
      - name: reason
        description: Why it is rejected. NULL when its whole batch was set aside.

  - name: reread_files
    description: One row per file whose earlier rejects are replaced by tonight's.
    config: {materialized: ephemeral}

  - name: refused_tonight
    description: One row per row of tonight's files that was refused for a reason of its own.
    config: {materialized: ephemeral}
