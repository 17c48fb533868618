models:
  - name: follow_ups
    description: One row per advised step, with its status as of the latest day that a run was for.
    config: {tags: [published], meta: {snapshot: carry}}
    data_tests:
      - unique: {name: unique_follow_ups_follow_up_key, arguments: {column_name: follow_up_key}}
    columns:
      - &follow_up_key
        name: follow_up_key
        data_type: varchar
        description: "The step. It survives corrections and new models."
        config: {meta: {pseudonym: follow_up_key}}
      - &report_key
        name: report_key
        data_type: varchar
        description: "The report: stable, and unique across institutions."
      - &sentence_no {name: sentence_no, data_type: integer, description: "The sentence's place in its report, from 0."}
      - &institution {name: institution, data_type: varchar, description: "Who sent the report."}
      - &patient_key
        name: patient_key
        data_type: varchar
        description: "The person: stable, and unique across institutions. NULL without a patient id."
      - &report_time
        name: report_time
        data_type: timestamp
        description: "When the exam was done, in the site's local time."
      - &modality
        name: modality
        data_type: varchar
        description: "DICOM code: CR, DX, CT, MR, US, NM, PT, RF, XA, MG or OT. Inferred when not sent."
        config: {meta: {snapshot: keep}}
      - name: status
        data_type: varchar
        description: "completed, pending, due, overdue, superseded, lapsed, closed, dismissed or untracked."
        config: {meta: {snapshot: keep}}
      - name: status_reason
        data_type: varchar
        description: "Why it has that status, as a sentence."
        config: {meta: {snapshot: keep}}
      - &kind
        name: kind
        data_type: varchar
        description: "imaging, biopsy (with aspiration and endoscopy), referral, lab or other."
        config: {meta: {snapshot: keep}}
      - &source
        name: source
        data_type: varchar
        description: "advice, or category when an assessment category calls for it."
        config: {meta: {snapshot: keep}}
      - &category
        name: category
        data_type: varchar
        description: "The finding's assessment category, such as Lung-RADS 4A."
        config: {meta: {snapshot: keep}}
      - &criticality
        name: criticality
        data_type: varchar
        description: "That of its recommendation, or of its category."
        config: {meta: {snapshot: keep}}
      - &is_conditional
        name: is_conditional
        data_type: boolean
        description: "True when it is advised only if a condition holds."
      - &advice {name: advice, data_type: varchar, description: "The sentence that gives the advice or the category."}
      - &test
        name: test
        data_type: varchar
        description: "The test in the report's words, or the category's. NULL when it names none."
      - &closed_by
        name: closed_by
        data_type: varchar
        description: "The modalities that can close it, joined by spaces. NULL when it is no imaging exam."
        config: {meta: {snapshot: keep}}
      - &is_closed_by_biopsy
        name: is_closed_by_biopsy
        data_type: boolean
        description: "True when a procedure or pathology report can close it."
      - &contrast
        name: contrast
        data_type: varchar
        description: "with, or with_and_without, when the advice asks for contrast."
        config: {meta: {snapshot: keep}}
      - &protocol
        name: protocol
        data_type: varchar
        description: "The protocols that the advice asks for, joined by spaces."
        config: {meta: {snapshot: keep}}
      - &body_region
        name: body_region
        data_type: varchar
        description: "The parts of the body that the exam must cover, joined by spaces."
        config: {meta: {snapshot: keep}}
      - &exam_side
        name: exam_side
        data_type: varchar
        description: "For a limb, a breast or a biopsy, the side that the exam must cover."
        config: {meta: {snapshot: keep}}
      - &finding_key {name: finding_key, data_type: varchar, description: "The row of findings that it is about."}
      - &reason
        name: reason
        data_type: varchar
        description: "The finding in the report's words, else the purpose that it gives."
      - &concept
        name: concept
        data_type: varchar
        description: "The finding's concept."
        config: {meta: {snapshot: keep}}
      - &laterality
        name: laterality
        data_type: varchar
        description: "The finding's side."
        config: {meta: {snapshot: keep}}
      - &site
        name: site
        data_type: varchar
        description: "Where in the part it lies, such as upper or lower, joined by spaces."
        config: {meta: {snapshot: keep}}
      - &size_mm {name: size_mm, data_type: double, description: "The finding's size."}
      - &time_rule
        name: time_rule
        data_type: varchar
        description: "What set its time: stated_time, assessment_category, or the name of another rule."
        config: {meta: {snapshot: keep}}
      - &earliest_date {name: earliest_date, data_type: date, description: "An exam before this day closes nothing."}
      - &window_start {name: window_start, data_type: date, description: "The first day on which it is on time."}
      - &due_date {name: due_date, data_type: date, description: "When it is due."}
      - &window_end {name: window_end, data_type: date, description: "The last day on which it is on time."}
      - &step_key
        name: step_key
        data_type: varchar
        description: "Its row of advised_steps. NULL when it is no longer extracted."
      - &text_key {name: text_key, data_type: varchar, description: "The MD5 of the report's text."}
      - &advice_version
        name: advice_version
        data_type: integer
        description: "From 1. It rises when a correction or addendum changes the advice, and earlier decisions then lapse."
      - &last_change
        name: last_change
        data_type: varchar
        description: "What the last such correction changed."
        config: {meta: {snapshot: keep}}
      - &is_still_extracted
        name: is_still_extracted
        data_type: boolean
        description: "False for an item that an earlier model found, and the present one does not."
      - name: status_by_reports
        data_type: varchar
        description: "The status that it would have if nobody had closed or dismissed it."
        config: {meta: {snapshot: keep}}
      - name: completed_by
        data_type: varchar
        description: "The report_key of the first exam that fits, also when a person closed the step before."
        config: {meta: {pseudonym: report_key}}
      - {name: completed_time, data_type: timestamp, description: "When that exam was done."}
      - name: timing
        data_type: varchar
        description: "Of that exam: early, in_window or late."
        config: {meta: {snapshot: keep}}
      - name: possibly_completed_by
        data_type: varchar
        description: "The report_key of the last exam that nearly fits, for a person to judge."
        config: {meta: {pseudonym: report_key}}
      - &superseded_by
        name: superseded_by
        data_type: varchar
        description: "The report that gave new advice on the finding, or called it off. Its own, for an addendum."
        config: {meta: {pseudonym: report_key}}
      - {name: decided_by, data_type: varchar, description: "Who last closed, dismissed, confirmed or reopened it."}
      - {name: decided_at, data_type: timestamp, description: "When, in UTC.", config: {meta: {snapshot: omit}}}
      - {name: decision_reason, data_type: varchar, description: "Why.", config: {meta: {snapshot: never}}}
      - name: was_decided_when_due
        data_type: boolean
        description: "True when a person closed or dismissed it after its window had opened."
      - {name: as_of, data_type: date, description: "The day that the status is for.", config: {meta: {snapshot: omit}}}

  - name: step_lineage
    description: One row per step of tonight that continues a follow-up of last night.
    config: {materialized: ephemeral}

  - name: tracked_steps
    description: One row per step, under the key that it keeps through corrections and new models.
    config: {materialized: per_patient}
    columns:
      - *follow_up_key
      - *report_key
      - *sentence_no
      - *institution
      - *patient_key
      - *report_time
      - *modality
      - *kind
      - *source
      - *category
      - *criticality
      - *is_conditional
      - *advice
      - *test
      - *closed_by
      - *is_closed_by_biopsy
      - *contrast
      - *protocol
      - *body_region
      - *exam_side
      - *finding_key
      - *reason
      - *concept
      - *laterality
      - *site
      - *size_mm
      - *time_rule
      - *earliest_date
      - *window_start
      - *due_date
      - *window_end
      - *step_key
      - *text_key
      - *advice_version
      - *last_change
      - *is_still_extracted
      - name: is_amended
        data_type: boolean
        description: "True when an addendum to its report cancels or replaces it."
      - {name: death_date, data_type: date, description: "When the patient died."}

  - name: step_exams
    description: One row per step and later exam of the same part, for the first few of each fit.
    config: {materialized: per_patient}
    columns:
      - *follow_up_key
      - *patient_key
      - {name: exam_key, data_type: varchar, description: "The later exam's report_key."}
      - {name: exam_time, data_type: timestamp, description: "When it was done."}
      - {name: fit, data_type: varchar, description: "fits, near or no."}
      - {name: misfit, data_type: varchar, description: "Why it does not fit."}

  - name: step_successors
    description: One row per step that a later report cancels or replaces.
    config: {materialized: per_patient}
    columns:
      - *follow_up_key
      - *patient_key
      - *superseded_by
      - {name: superseded_time, data_type: timestamp, description: "When that report's exam was done."}
      - name: is_declined
        data_type: boolean
        description: "True when it calls the step off, and false when it advises anew."

  - name: adherence
    description: >
      One row per institution, modality, criticality and month.
      Only unconditional imaging and biopsy steps count, once due or done.
    config: {materialized: view, tags: [published]}
    columns:
      - {name: institution, data_type: varchar, description: "Who gave the advice."}
      - {name: modality, data_type: varchar, description: "Of the exam that gave it."}
      - {name: criticality, data_type: varchar, description: "Of the recommendation."}
      - {name: month, data_type: date, description: "The first day of that exam's month."}
      - {name: advised, data_type: bigint, description: "The sum of completed, due, overdue and closed_without_exam."}
      - {name: completed, data_type: bigint, description: "Those completed."}
      - name: timely
        data_type: bigint
        description: "Those done from 30 days before to 60 days after the due date, as the ACR's measure has it."
      - {name: due, data_type: bigint, description: "Those due."}
      - {name: overdue, data_type: bigint, description: "Those overdue."}
      - name: closed_without_exam
        data_type: bigint
        description: "Those that a person closed or dismissed once due, and that no exam has completed."
      - {name: rate, data_type: double, description: "completed as a share of advised."}
