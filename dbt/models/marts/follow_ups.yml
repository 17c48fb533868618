models:
  - name: follow_ups
    description: "One row per advised step, with its status as of the latest day that a run was for."
    config: {tags: [published], meta: {snapshot: carry}}
    columns:
      - name: follow_up_key
        config: {meta: {pseudonym: follow_up_key}}
        data_type: varchar
        description: "The step. It survives corrections and new models."
        data_tests: [unique]
      - {name: report_key, data_type: varchar, description: "The report: stable, and unique across institutions."}
      - {name: sentence_no, data_type: integer, description: "The sentence's place in its report, from 0."}
      - {name: institution, data_type: varchar, description: "Who sent the report."}
      - name: patient_key
        data_type: varchar
        description: "The person: stable, and unique across institutions. NULL without a patient id."
      - {name: report_time, data_type: timestamp, description: "When the exam was done, in the site's local time."}
      - name: modality
        config: {meta: {snapshot: keep}}
        data_type: varchar
        description: "DICOM code: CR, DX, CT, MR, US, NM, PT, RF, XA, MG or OT. Inferred when not sent."
      - name: status
        config: {meta: {snapshot: keep}}
        data_type: varchar
        description: "completed, pending, due, overdue, superseded, closed, dismissed or untracked."
      - name: criticality
        data_type: varchar
        description: "That of its recommendation."
        config: {meta: {snapshot: keep}}
      - {name: is_conditional, data_type: boolean, description: "True when it is advised only if a condition holds."}
      - {name: test, data_type: varchar, description: "The test in the report's words. NULL when it names none."}
      - name: closed_by
        config: {meta: {snapshot: keep}}
        data_type: varchar
        description: "The modalities that can close it, joined by spaces. NULL when it is no imaging exam."
      - name: body_region
        config: {meta: {snapshot: keep}}
        data_type: varchar
        description: "The parts of the body that the exam must cover, joined by spaces."
      - name: exam_side
        data_type: varchar
        description: "For a limb or breast, the side that the exam must cover."
        config: {meta: {snapshot: keep}}
      - name: reason
        data_type: varchar
        description: "The finding in the report's words, else the purpose that it gives."
      - name: concept
        data_type: varchar
        description: "The finding's concept."
        config: {meta: {snapshot: keep}}
      - name: laterality
        data_type: varchar
        description: "The finding's side."
        config: {meta: {snapshot: keep}}
      - {name: site, data_type: varchar, description: "Where in the part the finding lies, such as upper or lower."}
      - {name: size_mm, data_type: double, description: "The finding's size."}
      - {name: earliest_date, data_type: date, description: "An exam before this day closes nothing."}
      - {name: window_start, data_type: date, description: "The first day on which it is on time."}
      - {name: due_date, data_type: date, description: "When it is due."}
      - {name: window_end, data_type: date, description: "The last day on which it is on time."}
      - {name: text_key, data_type: varchar, description: "The MD5 of the report's text."}
      - name: completed_by
        data_type: varchar
        description: "The report_key of the first exam that fits."
        config: {meta: {pseudonym: report_key}}
      - {name: completed_time, data_type: timestamp, description: "When that exam was done."}
      - name: timing
        data_type: varchar
        description: "Of that exam: early, in_window or late."
        config: {meta: {snapshot: keep}}
      - name: superseded_by
        config: {meta: {pseudonym: report_key}}
        data_type: varchar
        description: "The later report that gave new advice on the finding, or declined any."
      - {name: decided_by, data_type: varchar, description: "Who last closed, dismissed or reopened it."}
      - name: decided_at
        data_type: timestamp
        description: "When, in UTC."
        config: {meta: {snapshot: omit}}
      - name: decision_reason
        data_type: varchar
        description: "Why."
        config: {meta: {snapshot: never}}
      - name: is_still_extracted
        data_type: boolean
        description: "False for an item that an earlier model found, and the present one does not."
      - name: as_of
        data_type: date
        description: "The day that the status is for."
        config: {meta: {snapshot: omit}}

  - name: adherence
    description: One row per institution, modality, criticality and month. Pending and conditional steps are left out.
    config: {materialized: view, tags: [published]}
    columns:
      - {name: institution, data_type: varchar, description: "Who gave the advice."}
      - {name: modality, data_type: varchar, description: "Of the exam that gave it."}
      - {name: criticality, data_type: varchar, description: "Of the recommendation."}
      - {name: month, data_type: date, description: "The first day of that exam's month."}
      - {name: advised, data_type: bigint, description: "Steps that are completed, due or overdue."}
      - {name: completed, data_type: bigint, description: "Those completed."}
      - name: timely
        data_type: bigint
        description: "Those done from 30 days before to 60 days after the due date, as the ACR's measure has it."
      - {name: due, data_type: bigint, description: "Those due."}
      - {name: overdue, data_type: bigint, description: "Those overdue."}
      - {name: rate, data_type: double, description: "completed as a share of advised."}
