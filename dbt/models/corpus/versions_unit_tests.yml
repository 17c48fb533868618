unit_tests:
  - name: namesakes_stay_apart_and_parts_are_one_version
    model: placed_rows
    given:
      - input: source('lake', 'touched_reports')
        format: sql
        rows: select 'known' as report_key
      - input: source('lake', 'touched_versions')
        format: sql
        rows: |
          select 'known' as report_key, 'h' as institution, 'v' as version_key, 1 as revision, 0 as file_no, 0 as "row", *,
              null::varchar as parent_document_id, 'final' as status, null::varchar as exam, false as is_time_inferred,
              null::timestamp as report_time
          from (values ('A', 'A/ACC1', null), ('7.0', null, null), ('ACC9', null, 'd1'))
              as t(report_id, long_report_id, document_id)
      - input: source('lake', 'arrivals')
        format: sql
        rows: |
          select
              *, 0 as file_no, "row" as line, 'h' as institution, null::varchar as document_id, 'p' as patient_id,
              null::bigint as document_version, text as version_key, 'final' as status, null::timestamp as updated_utc,
              false as is_time_inferred, null::timestamp as report_time, null::varchar as exam
          from (values
              (0, 'A', 'A/ACC1', null, 'Chest.'),
              (1, 'A', 'A/ACC2', null, 'Abdomen.'),
              (2, '7', '7.0', null, 'Stored under its old spelling.'),
              (3, 'd1', null, 'd1', 'Replaces an earlier document.'),
              (4, 'B', null, null, 'Findings.'),
              (5, 'B', null, null, 'Impression.'),
              (6, 'C', null, null, 'By itself.')
          ) as t("row", report_id, long_report_id, parent_document_id, text)
    expect:
      rows:
        - {row: 1, report_id: A/ACC2, version_row: null}
        - {row: 2, report_id: "7.0", version_row: null}
        - {row: 3, report_id: ACC9, version_row: null}
        - {row: 4, report_id: B, version_row: 5}
        - {row: 5, report_id: B, version_row: 5}

  - name: a_repeat_counts_only_as_the_last_word_of_a_new_file
    model: version_outcomes
    given:
      - input: source('lake', 'patients')
        format: sql
        rows: select 'h' as institution, 'old' as patient_id, 'new' as surviving_id
      - input: ref('stg_versions')
        format: sql
        rows: |
          select
              *, 'h' as institution, 0 as file_no, 0 as "row", revision < 3 as is_stored, null::timestamp as updated_utc,
              null::int as first_revision, null::int as first_file_no, null::varchar as document_id,
              null::varchar as parent_document_id, null::bigint as document_version, null::varchar as outline,
              null::timestamp as repeated_hour, 'a.csv' as source_file,
              if(report_key = 'overwritten', 'a.csv', 'b.csv') as watched_file
          from (values
              ('back', 1, 'text', 'final', 'p', false), ('back', 2, 'gone', 'withdrawn', 'p', false),
              ('back', 3, 'text', 'final', 'p', false),
              ('resent', 1, 'text', 'final', 'p', false), ('resent', 2, 'gone', 'withdrawn', 'p', false),
              ('resent', 3, 'text', 'final', 'p', true),
              ('overwritten', 1, 'text', 'final', 'p', false), ('overwritten', 2, 'gone', 'withdrawn', 'p', false),
              ('overwritten', 3, 'text', 'final', 'p', true),
              ('merged', 1, 'text', 'final', 'old', false), ('merged', 3, 'more', 'final', 'new', false),
              ('misfiled', 1, 'text', 'final', 'p', false), ('misfiled', 3, 'more', 'final', 'q', false)
          ) as t(report_key, revision, version_key, status, patient_id, is_resent)
    expect:
      format: csv
      rows: |
        report_key,revision,outcome
        back,1,loaded
        back,2,loaded
        back,3,loaded
        resent,1,loaded
        resent,2,loaded
        resent,3,duplicate
        overwritten,1,loaded
        overwritten,2,loaded
        overwritten,3,loaded
        merged,1,loaded
        merged,3,loaded
        misfiled,1,loaded
        misfiled,3,rejected

  - name: a_correction_keeps_addenda_and_the_parts_that_it_leaves_out
    model: version_roles
    given:
      - input: ref('line_corrections')
        format: sql
        rows: select 'other' as report_key, 'v' as version_key
      - input: ref('version_outcomes')
        format: sql
        rows: |
          select
              *, 'loaded' as outcome, 1 as revision, 0 as file_no, arrival_no as "row", 'v' as version_key, 'p' as patient_id,
              false as is_repeat, null::timestamp as updated_utc, null::varchar as document_id,
              null::varchar as parent_document_id, null::bigint as document_version, 1 as arrival_revision,
              null::timestamp as repeated_hour
          from (values
              ('added', 1, 'final', null), ('added', 2, 'addendum', null), ('added', 3, 'corrected', null),
              ('added', 4, 'preliminary', null),
              ('part', 5, 'final', e'gdt\t1\t1\nimpression\t2\t1'), ('part', 6, 'corrected', e'impression\t1\t1'),
              ('gone', 7, 'final', null), ('gone', 8, 'addendum', null), ('gone', 9, 'withdrawn', null)
          ) as t(report_key, arrival_no, status, outline)
    expect:
      format: csv
      rows: |
        report_key,arrival_no,role,is_current
        added,1,earlier,false
        added,2,addendum,false
        added,3,whole,true
        part,5,whole,false
        part,6,update,true

  - name: an_update_replaces_its_part_and_an_addendum_gets_a_heading
    model: composed_texts
    given:
      - input: ref('version_roles')
        format: sql
        rows: |
          select *, 'r' as report_key, 1 as revision, 0 as file_no, version_no as "row", false as is_by_line,
              false as rewords_lines
          from (values (1, 'whole'), (2, 'update'), (3, 'addendum')) as t(version_no, role)
      - input: ref('stg_versions')
        format: sql
        rows: |
          select *, 1 as revision, 0 as file_no, timestamp '2026-01-06' as updated_time
          from (values
              (1, e'Mass.\nLeft.', e'gdt\t1\t1\nimpression\t2\t1'), (2, 'Right.', e'impression\t1\t1'), (3, 'Called.', null)
          ) as t("row", text, outline)
    expect:
      format: sql
      rows: select 'r' as report_key, e'Mass.\nRight.\n\nADDENDUM (2026-01-06):\nCalled.' as text
