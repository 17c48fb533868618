models:
  - name: finding_timelines
    description: "One row per patient, finding, body region, side and exam that speaks of it, from when it was first seen."
    config: {materialized: view, tags: [published]}
    columns:
      - {name: patient_key, data_type: varchar, description: "The patient."}
      - {name: concept, data_type: varchar, description: "The finding."}
      - {name: body_region, data_type: varchar, description: "The organ where one is named (chest for lung), else the exams' region."}
      - {name: laterality, data_type: varchar, description: "The side. Left and right are never merged."}
      - {name: report_key, data_type: varchar, description: "The exam."}
      - {name: report_time, data_type: timestamp, description: "When it was done."}
      - {name: is_present, data_type: boolean, description: "Whether it shows the finding."}
      - {name: certainty, data_type: varchar, description: "How surely."}
      - {name: change, data_type: varchar, description: "The change that it states."}
      - {name: size_mm, data_type: double, description: "The size that it states."}
      - {name: first_seen, data_type: timestamp, description: "The first exam that showed the finding."}
      - {name: last_seen, data_type: timestamp, description: "The last exam that showed it."}

  - name: births
    description: One row per patient with evidence of asthma and a birth date.

  - name: asthma_status
    description: "One row per patient with notes and change of asthma status."
    config: {tags: [published], meta: {snapshot: carry, cohort_by: patient_key}}
    columns:
      - {name: patient_key, data_type: varchar, description: "The patient."}
      - name: status
        data_type: varchar
        description: "negative, positive, remission or relapse."
        config: {meta: {snapshot: keep}}
      - {name: status_date, data_type: date, description: "When it began."}
      - name: report_key
        data_type: varchar
        description: "The note that decided it; for a remission, the last with any sign of asthma."
      - name: rule
        data_type: varchar
        description: "The rule that fired."
        config: {meta: {snapshot: keep}}
      - {name: index_date, data_type: date, description: "The first date on which the criteria held."}
      - name: certainty
        data_type: varchar
        description: "definite or probable, by all the evidence so far."
        config: {meta: {snapshot: keep}}
      - {name: is_current, data_type: boolean, description: "True for the patient's last row."}
