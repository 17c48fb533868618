sources:
  - name: lake
    description: Views over the home's Parquet files, narrowed to the files that tonight's rows touch.
    tables:
      - name: files
        description: One row per file that tonight reads, or whose refused rows it replays.
      - name: failed_checks
        description: One row per failed input check. It sets aside what one institution sent in one file.
      - name: tonight
        description: One row per row of tonight's extracts, whatever became of it.
      - name: earlier_versions
        description: One row per version of a report that an earlier run loaded.
      - name: stored_reports
        description: One row per published report, with its revision and content_key.
      - name: earlier_places
        description: The place that each report was given in the order of collections.
      - name: earlier_rejects
        description: The table rejects, as the last run left it.
      - name: earlier_refused_rows
        description: The rows that earlier runs refused, as they were sent.
      - name: earlier_files_read
        description: One row per file that an earlier run read.
      - name: patient_links
        description: One row per patient in the crosswalk, and one with no patient_id per institution that shares ids.
      - name: parameters
        description: One row, with the run's revision, its settings, and how many rows its readers counted.

models:
  - name: stg_arrivals
    description: One row per row of tonight's extracts that the contract and the input gate accepted.

  - name: stg_versions
    description: >
      One row per version, old or new, of each report that arrived tonight; of every report when the settings that link
      patients have changed. It has the columns of an extract, and those below.
    columns:
      - name: report_key
        description: The report.
      - name: version_key
        description: Equal for rows that say the same.
        data_tests: [not_null]
      - name: revision
        description: The version of the home that the row arrived for. With file_no and row, the order of reading.
      - name: first_revision
        description: Of a file that was read before, the revision that it first came for. With first_file_no and row, the order of arrival.
      - name: updated_utc
        description: updated_time on one clock.
