# The step build_corpus writes these into the home. `appends_to` names a table that gets a further file, and `replaces`
# one that is written anew. A private table lies where only the home's owner can read it.
models:
  - name: new_reports
    description: One row per report that tonight adds or replaces. They are stored as shards, for the extractors.

  - name: newly_superseded
    description: One row per stored revision of a report that tonight replaces or withdraws.
    config: {meta: {appends_to: superseded}}

  - name: new_versions
    description: One row per version of a report that arrived tonight and was not known.
    config: {meta: {appends_to: report_versions}}

  - name: new_identities
    description: The names and birth dates that came with tonight's reports.
    config: {meta: {appends_to: identities, private: true}}

  - name: new_patient_ids
    description: >
      One row per patient id and file of tonight, so that `forget` can name the files, and later nights know which
      authority an id belongs to.
    config: {meta: {appends_to: patient_ids, private: true}}

  - name: new_patient_facts
    description: One row per merge, death, sex or day of birth that tonight tells of, and that was not known.
    config: {meta: {appends_to: patient_facts, private: true}}

  - name: new_folds
    description: One row per report that tonight adds or replaces, with the columns of corpus_folds and its revision.
    config: {materialized: table, meta: {appends_to: corpus_folds}}
    columns:
      - name: place_no
        description: Its place in the order of drawing, from 1.
        data_tests: [unique]

  - name: all_rejects
    description: One row per refused row or file, of any night. Reading a file again replaces its rows.
    config: {meta: {replaces: rejects}}

  - name: all_refused_rows
    description: The refused rows themselves, as they were sent, so that they can be replayed.
    config: {meta: {replaces: refused_rows, private: true}}

  - name: all_files_read
    description: One row per file ever read. One that is read again still counts as arriving when it first did.
    config: {meta: {replaces: files_read}}

unit_tests:
  - name: a_patient_has_one_fold_and_a_report_keeps_its_place
    model: new_folds
    given:
      - input: source('lake', 'parameters')
        format: sql
        rows: select 7 as revision, ['MG'] as uncollected
      - input: source('lake', 'earlier_places')
        rows: [{report_key: 0000000a, place_no: 12}, {report_key: ffffffff, place_no: 999}]
      - input: ref('changed_reports')
        rows: [{report_key: 0000000a}, {report_key: 0000000b}, {report_key: 0000000c}, {report_key: 0000000d}]
      - input: ref('current_reports')
        format: csv
        rows: |
          report_key,patient_key,modality
          0000000a,0000000e,CT
          0000000b,0000000e,MG
          0000000c,0000000e,
          0000000d,,CT
          ffffffff,0000000f,CT
    expect:
      format: csv
      rows: |
        report_key,fold,place_no,collection,revision
        0000000a,5,12,1,7
        0000000b,5,,,7
        0000000c,5,1000,1,7
        0000000d,4,1001,2,7
