unit_tests:
  - name: the_asthma_criteria
    model: asthma_status
    description: Each patient's key says what their notes show.
    given:
      - input: source('night', 'run')
        rows: [{as_of: 2026-01-01}]
      - input: source('night', 'asthma_limits')
        rows:
          - {episodes_apart_min_days: 21, episodes_apart_max_years: 3, minor_criteria: 2, non_smoker_age: 14, remission_years: 3}
      - input: ref('births')
        rows: [{patient_key: child, birth_date: 2015-01-01}, {patient_key: adult, birth_date: 1990-01-01}]
      - input: source('current', 'reports')
        format: sql
        rows: |
          select patient_key, report_time, 'note' as report_type
          from unnest(['adult', 'child', 'too_close', 'no_cough', 'excluded', 'relapses']) as patients (patient_key),
              unnest([timestamp '2020-01-01', timestamp '2021-01-01']) as notes (report_time)
          union all
          select 'relapses', timestamp '2024-06-01', 'note'
      - input: source('current', 'asthma_evidence')
        format: csv
        rows: |
          patient_key,report_time,criterion,role
          adult,2020-01-01,wheeze,wheeze
          adult,2020-01-01,cough,companion
          adult,2020-01-22,wheeze,wheeze
          adult,2020-01-22,cough,companion
          adult,2020-01-22,non_smoker,minor
          adult,2020-01-22,nasal_polyps,minor
          child,2020-01-01,wheeze,wheeze
          child,2020-01-01,cough,companion
          child,2020-01-22,wheeze,wheeze
          child,2020-01-22,cough,companion
          child,2020-01-22,non_smoker,minor
          child,2020-01-22,nasal_polyps,minor
          too_close,2020-01-01,wheeze,wheeze
          too_close,2020-01-01,cough,companion
          too_close,2020-01-21,wheeze,wheeze
          too_close,2020-01-21,cough,companion
          no_cough,2020-01-01,wheeze,wheeze
          no_cough,2020-06-01,wheeze,wheeze
          excluded,2020-01-01,asthma,diagnosis
          excluded,2021-01-01,cystic_fibrosis,exclusion
          relapses,2020-01-01,asthma,diagnosis
          relapses,2021-01-01,inhaler,medication
          relapses,2024-06-01,wheeze,wheeze
    expect:
      format: csv
      rows: |
        patient_key,status,status_date,rule,certainty,is_current
        adult,negative,2020-01-01,criteria_not_met,,false
        adult,positive,2020-01-22,recurrent_wheeze,definite,true
        child,negative,2020-01-01,criteria_not_met,,false
        child,positive,2020-01-22,recurrent_wheeze,probable,true
        too_close,negative,2020-01-01,criteria_not_met,,true
        no_cough,negative,2020-01-01,criteria_not_met,,true
        excluded,negative,2020-01-01,excluded,,true
        relapses,positive,2020-01-01,physician_diagnosis,definite,false
        relapses,remission,2024-01-01,quiet_years,definite,false
        relapses,relapse,2024-06-01,event_after_remission,definite,true
