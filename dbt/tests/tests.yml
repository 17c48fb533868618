data_tests:
  - name: every_row_is_accounted_for
    description: Each row that the readers counted has one outcome.
  - name: operating_points_are_nested
    description: What a stricter operating point calls a recommendation, a looser one does too.
  - name: reports_keep_their_fold
    description: A changed report stays in its fold unless its patient changes, so that no model is trained on held-out labels.
  - name: stored_reports_have_their_versions
    description: >
      The earlier versions of a changed report are in the home, or an addendum would replace the whole report. Restore
      published/report_versions from a backup.
