unit_tests:
  - name: one_consistent_report_makes_a_patient_consistent
    model: patient_ali
    given:
      - input: source('current', 'report_labels')
        format: csv
        rows: |
          patient_key,report_time,task,label
          ill,2026-01-01,ali,not_consistent
          ill,2026-01-02,ali,consistent
          ill,2026-01-03,ali,consistent
          ill,2026-01-04,ali,not_consistent
          well,2026-01-01,ali,not_consistent
          well,2026-01-02,another_task,consistent
          ,2026-01-01,ali,consistent
    expect:
      format: csv
      rows: |
        patient_key,label,reports,consistent_reports,first_consistent_time
        ill,consistent,4,2,2026-01-02
        well,not_consistent,1,0,

  - name: a_day_has_its_last_label_and_looks_back_two_days
    model: patient_days
    overrides:
      vars: {look_back_days: 2}
    given:
      - input: source('current', 'report_labels')
        format: csv
        rows: |
          report_key,patient_key,report_time,task,label
          b,p,2026-01-01 08:00:00,pna,suspicion
          a,p,2026-01-01 20:00:00,pna,none
          c,p,2026-01-03 08:00:00,pna,probable
          d,p,2026-01-04 08:00:00,pna,probable
          e,p,2026-01-04 08:00:00,cpis,diffuse
          f,q,2026-01-04 08:00:00,pna,none
          undated,p,,pna,none
    expect:
      format: csv
      rows: |
        patient_key,day,task,label,reports,look_back_reports,look_back_labels
        p,2026-01-01,pna,none,2,2,"none, suspicion"
        p,2026-01-03,pna,probable,1,3,"none, probable, suspicion"
        p,2026-01-04,pna,probable,1,2,probable
        p,2026-01-04,cpis,diffuse,1,1,diffuse
        q,2026-01-04,pna,none,1,1,none
