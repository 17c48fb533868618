unit_tests:
  - name: a_denial_and_an_undated_exam_are_not_followed
    model: finding_sightings
    given:
      - input: ref('concept_kinds')
        format: csv
        rows: |
          concept,kind
          nodule,lump
          metastasis,lump
      - input: source('touched', 'findings')
        format: csv
        rows: |
          finding_key,report_key,patient_key,report_time,concept,organ,is_present,change
          first,a,p,2026-01-01,nodule,lung,true,
          effusion,b,p,2026-02-01,pleural_effusion,pleura,true,
          denied,b,p,2026-02-01,nodule,lung,false,
          renamed,c,p,2026-03-01,metastasis,lung,true,
          gone,d,p,2026-04-01,nodule,lung,false,resolved
          undated,e,p,,nodule,lung,true,
    expect:
      format: csv
      rows: |
        finding_key,kind
        first,lump
        effusion,pleural_effusion
        renamed,lump
        gone,lump

  - name: exams_are_numbered_for_each_kind_that_is_seen_again
    model: repeated_sightings
    given:
      - input: ref('finding_sightings')
        format: csv
        rows: |
          finding_key,report_key,patient_key,report_time,kind,organ
          first,a,p,2026-01-01,lump,lung
          alone,b,p,2026-02-01,pleural_effusion,pleura
          one_of_two,c,p,2026-03-01,lump,lung
          other_of_two,c,p,2026-03-01,lump,lung
          same_day,d,p,2026-03-01,lump,lung
          other_patient,e,q,2026-03-01,lump,lung
    expect:
      format: csv
      rows: |
        finding_key,exam_no,alike_in_exam
        first,1,1
        one_of_two,2,2
        other_of_two,2,2
        same_day,3,1

  - name: nothing_may_speak_against_a_match
    model: finding_matches
    given:
      - input: ref('anatomy')
        format: csv
        rows: |
          site,part_of
          lingula,lingula
          lingula,left_upper_lobe
          left_upper_lobe,left_upper_lobe
          left_lower_lobe,left_lower_lobe
      - input: ref('repeated_sightings')
        format: csv
        rows: |
          finding_key,patient_key,kind,concept,organ,exam_no,alike_in_exam,is_present,is_multiple,laterality,site,composition,size_mm,prior_size_mm,change
          before,p,lump,nodule,lung,1,1,true,false,left,lingula,solid,6,,
          in_its_lobe,p,lump,nodule,lung,2,7,true,false,left,left_upper_lobe,,7,,
          quotes_its_size,p,lump,mass,lung,2,7,true,false,left,,,31,6,increased
          other_lobe,p,lump,nodule,lung,2,7,true,false,left,left_lower_lobe,solid,6,,
          other_side,p,lump,nodule,lung,2,7,true,false,right,,solid,6,,
          ground_glass,p,lump,nodule,lung,2,7,true,false,left,lingula,ground_glass,6,,
          is_new,p,lump,nodule,lung,2,7,true,false,left,lingula,solid,6,,new
          stable_at_twice_the_size,p,lump,nodule,lung,2,7,true,false,left,lingula,solid,12,,stable
          other_patient,q,lump,nodule,lung,2,1,true,false,left,lingula,solid,6,,
    expect:
      format: csv
      rows: |
        earlier_key,later_key
        before,in_its_lobe
        before,quotes_its_size

  - name: a_track_skips_an_exam_and_never_forks_or_guesses
    model: finding_track_keys
    given:
      - input: ref('finding_matches')
        format: csv
        rows: |
          earlier_key,later_key,exams_back,points,basis,may_hang_on
          a1,a2,1,7,measured,false
          a1,rival,1,3,measured,false
          a2,in_passing,1,2,described,true
          in_passing,a4,1,2,,false
          a2,a4,2,5,measured,false
          a1,a4,3,9,measured,false
          twin1,either,1,4,measured,false
          twin2,either,1,4,measured,false
    expect:
      format: csv
      rows: |
        finding_key,track_key
        a2,a1
        in_passing,a1
        a4,a1

  - name: a_track_has_its_growth_and_ends_only_when_a_report_says_so
    model: finding_tracks
    given:
      - input: ref('finding_track_keys')
        format: csv
        rows: |
          finding_key,track_key
          g2,g1
          r2,r1
      - input: ref('finding_sightings')
        format: csv
        rows: |
          finding_key,report_key,patient_key,report_time,modality,concept,organ,is_present,size_mm
          g1,a,p,2026-01-01,CT,nodule,lung,true,5
          r1,a,p,2026-01-01,CT,nodule,lung,true,4
          e1,a,p,2026-01-01,CT,pleural_effusion,pleura,true,
          g2,b,p,2026-10-28,CT,nodule,lung,true,10
          r2,b,p,2026-10-28,CT,nodule,lung,false,
      - input: source('touched', 'findings')
        format: csv
        rows: |
          patient_key,report_time,modality,concept,organ,certainty
          p,2026-10-28,CT,pleural_effusion,pleura,certainly_negative
          p,2026-12-01,CT,nodule,lung,certainly_negative
    expect:
      format: csv
      rows: |
        track_key,exams,first_size_mm,last_size_mm,growth_mm,volume_doubling_days,is_gone
        g1,2,5,10,5,100,false
        r1,1,4,4,,,true
        e1,1,,,,,true
