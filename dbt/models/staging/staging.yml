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
      # pipeline/sql/ makes these from `tonight` before dbt runs, since they decide which files of history are read.
      - name: usable
        description: One row per row that the contract and the input gate accepted, under its patient's stored id.
      - name: arrivals
        description: Those of them that are reports, whether their file has come before, and its name if it is watched.
      - name: file_contents
        description: One row per file with such rows, with a hash of them.
      - name: long_ids
        description: One row per patient id of tonight that has an authority, or was tidied.
      - name: resolved_ids
        description: The stored patient_id for each of those.
      - name: new_facts
        description: One row per merge, death, sex or day of birth that was not known.
      - name: patient_updates
        description: One row per accepted row that is about a patient alone, and whether it is news.
      - name: patients
        description: One row per patient id that such facts bear on, with its surviving_id, death_date, sex and birth_day.
      - name: touched_reports
        description: One row per report_key that tonight's rows may belong to, or whose patient there is news of.
      - name: earlier_versions
        description: One row per version of a report that an earlier run loaded.
      - name: touched_versions
        description: The earlier versions of the touched reports, or of all reports when the links between patients have changed.
      - name: stored_reports
        description: One row per published report, with its revision and content_key.
      - name: earlier_places
        description: The place that each report was given in the order of collections.
      - name: earlier_rejects
        description: The table rejects, as the last run left it.
      - name: outdated_rejects
        description: The file_key and line of each of those that came from a query, and that tonight's pull replaces.
      - name: earlier_refused_rows
        description: The rows that earlier runs refused, as they were sent.
      - name: earlier_files_read
        description: One row per file that an earlier run read.
      - name: patient_links
        description: One row per patient in the crosswalk, and one with no patient_id per institution that shares ids.
      - name: parameters
        description: One row, with the run's revision, its settings, and how many rows its readers counted.

models:
  - name: placed_rows
    description: >
      One row per row of tonight that does not simply belong to the report that it names, or that shares its report with
      another row of its file.
    columns:
      - name: report_id
        description: Its report. A namesake of an earlier report has a longer id, and a replacement that of its original.
      - name: version_row
        description: Of a row that is one of several parts of a version, the row of the last part. Else NULL.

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
