unit_tests:
  - name: an_exam_completes_a_step_only_when_nothing_speaks_against_it
    model: step_exams
    given:
      - input: source('night', 'run')
        format: csv
        rows: |
          as_of
          2026-07-01
      - input: ref('tracked_steps')
        format: csv
        rows: |
          follow_up_key,patient_key,report_time,modality,closed_by,is_closed_by_biopsy,body_region,laterality,contrast,earliest_date
          ct,p,2026-01-01,US,CT,false,kidney,left,with,2026-02-01
          biopsy,p,2026-01-01,US,,true,kidney,left,,2026-01-01
          referral,p,2026-01-01,US,,false,kidney,left,,2026-01-01
      - input: source('touched', 'exam_scopes')
        format: csv
        rows: |
          report_key,patient_key,report_time,kind,modality,modalities,covers,described,not_seen,contrast,was_done
          good,p,2026-04-01,imaging,CT,CT,kidney liver,kidney,kidney:right,with,true
          early,p,2026-01-10,imaging,CT,CT,kidney,kidney,,with,true
          missed,p,2026-04-02,imaging,CT,CT,kidney,,,with,false
          plain,p,2026-04-03,imaging,CT,CT,kidney,kidney,,without,true
          silent,p,2026-04-04,imaging,CT,CT,kidney liver,liver,,with,true
          hidden,p,2026-04-05,imaging,CT,CT,kidney,kidney,kidney:left,with,true
          mri,p,2026-04-06,imaging,MR,MR,kidney,kidney,,with,true
          film,p,2026-04-07,imaging,CR,CR,kidney,kidney,,,true
          future,p,2026-08-01,imaging,CT,CT,kidney,kidney,,with,true
          other_patient,q,2026-04-01,imaging,CT,CT,kidney,kidney,,with,true
          needle,p,2026-04-08,biopsy,US,US,kidney,kidney,,,true
    expect:
      format: csv
      rows: |
        follow_up_key,exam_key,fit,misfit
        ct,good,fits,
        ct,early,no,came too early
        ct,missed,no,was not done
        ct,plain,near,lacks the advised contrast
        ct,silent,near,does not speak of the part
        ct,hidden,near,says that the part was not seen or cannot be judged
        ct,mri,near,is another test
        biopsy,needle,fits,

  - name: only_advice_on_the_same_finding_supersedes
    model: step_successors
    given:
      - input: source('night', 'run')
        format: csv
        rows: |
          as_of
          2026-07-01
      - input: ref('tracked_steps')
        format: csv
        rows: |
          follow_up_key,patient_key,report_time,kind,closed_by,body_region,concept,laterality,size_mm,is_conditional
          left,p,2026-01-01,imaging,CT,chest,nodule,left,8,false
          right,p,2026-01-01,imaging,CT,chest,nodule,right,8,false
          biopsy,p,2026-01-01,biopsy,,chest,nodule,left,8,false
      - input: source('touched', 'advised_steps')
        format: csv
        rows: |
          report_key,patient_key,report_time,kind,closed_by,body_region,concept,laterality,size_mm,is_declined,is_minor,is_amended,is_cancelling,is_conditional
          anew,p,2026-02-01,imaging,CT,chest,nodule,left,9,false,false,false,false,false
          film,p,2026-02-01,imaging,CR DX CT,chest,nodule,right,8,false,true,false,false,false
          smaller,p,2026-02-02,,,chest,nodule,right,2,true,true,false,false,false
    expect:
      format: csv
      rows: |
        follow_up_key,superseded_by
        left,anew

  - name: a_status_follows_the_day_the_exams_and_the_decision_that_still_holds
    model: follow_ups
    given:
      - input: source('night', 'run')
        format: csv
        rows: |
          as_of
          2026-07-01
      - input: ref('tracked_steps')
        format: csv
        rows: |
          follow_up_key,patient_key,window_start,due_date,window_end,advice_version,is_amended,death_date
          pending,p,2026-07-02,2026-08-01,2026-09-01,1,false,
          due,p,2026-06-01,2026-06-20,2026-07-01,1,false,
          overdue,p,2026-05-01,2026-06-01,2026-06-30,1,false,
          undated,p,,,,1,false,
          died,q,2026-05-01,2026-06-01,2026-06-30,1,false,2026-04-01
          done,p,2026-05-01,2026-06-01,2026-06-30,1,false,
          wrong_exam,p,2026-05-01,2026-06-01,2026-06-30,1,false,
          dismissed,p,2026-05-01,2026-06-01,2026-06-30,1,false,
          corrected,p,2026-05-01,2026-06-01,2026-06-30,2,false,
      - input: ref('step_exams')
        format: csv
        rows: |
          follow_up_key,exam_key,exam_time,fit
          done,a,2026-06-01,fits
          wrong_exam,a,2026-06-01,fits
          overdue,a,2026-06-01,near
      - input: ref('step_successors')
        format: csv
        rows: |
          follow_up_key,superseded_by,superseded_time
          done,b,2026-06-02
      - input: source('night', 'decisions')
        format: csv
        rows: |
          follow_up_key,status,advice_version,rejected_exams
          dismissed,dismissed,1,
          corrected,dismissed,1,
          wrong_exam,reopened,1,a
    expect:
      format: csv
      rows: |
        follow_up_key,status,completed_by,possibly_completed_by
        pending,pending,,
        due,due,,
        overdue,overdue,,a
        undated,untracked,,
        died,lapsed,,
        done,completed,a,
        wrong_exam,overdue,,
        dismissed,dismissed,,
        corrected,overdue,,
