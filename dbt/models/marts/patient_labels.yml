models:
  - name: patient_ali
    description: One row per patient with a chest radiograph, over all of their reports.
    config: {materialized: view, tags: [published]}
    columns:
      - {name: patient_key, data_type: varchar, description: The patient.}
      - {name: label, data_type: varchar, description: "consistent when any report is, else not_consistent."}
      - {name: reports, data_type: bigint, description: Reports with an ali label.}
      - {name: consistent_reports, data_type: bigint, description: Those consistent with acute lung injury.}
      - {name: first_consistent_time, data_type: timestamp, description: When the first of those was done.}

  - name: patient_days
    description: One row per patient, task and day with a labelled report, looking back over look_back_days before it.
    config: {materialized: view, tags: [published]}
    columns:
      - {name: patient_key, data_type: varchar, description: The patient.}
      - {name: day, data_type: date, description: The day of the exams.}
      - {name: task, data_type: varchar, description: "cpis, pna, ali, or a site's own."}
      - {name: label, data_type: varchar, description: The label of the day's last report.}
      - {name: reports, data_type: bigint, description: Reports on that day.}
      - {name: look_back_reports, data_type: bigint, description: Reports on that day and in the look-back.}
      - {name: look_back_labels, data_type: varchar, description: "Every label that those have, joined by ', '."}
