models:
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
