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
        finding_key,kind,exam_no
        first,lump,1
        effusion,pleural_effusion,1
        renamed,lump,2
        gone,lump,3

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
      - input: ref('finding_sightings')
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
      - input: ref('finding_sightings')
        format: csv
        rows: |
          finding_key
          a1
          a2
          in_passing
          a4
          rival
          twin1
          twin2
          either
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
        a1,a1
        a2,a1
        in_passing,a1
        a4,a1
        rival,rival
        twin1,twin1
        twin2,twin2
        either,either

  - name: a_track_has_its_growth_and_ends_only_when_a_report_says_so
    model: finding_tracks
    given:
      - input: ref('finding_track_keys')
        format: csv
        rows: |
          finding_key,track_key
          g1,grows
          g2,grows
          r1,resolves
          r2,resolves
          e1,effusion
      - input: source('touched', 'findings')
        format: csv
        rows: |
          finding_key,report_key,patient_key,report_time,modality,concept,organ,is_present,certainty,change,size_mm
          g1,a,p,2026-01-01,CT,nodule,lung,true,certainly_positive,,5
          r1,a,p,2026-01-01,CT,nodule,lung,true,certainly_positive,,4
          e1,a,p,2026-01-01,CT,pleural_effusion,pleura,true,certainly_positive,,
          g2,b,p,2026-10-28,CT,nodule,lung,true,certainly_positive,increased,10
          r2,b,p,2026-10-28,CT,nodule,lung,false,certainly_negative,resolved,
          no_effusion,b,p,2026-10-28,CT,pleural_effusion,pleura,false,certainly_negative,,
          no_nodules,c,p,2026-12-01,CT,nodule,lung,false,certainly_negative,,
    expect:
      format: csv
      rows: |
        track_key,exams,first_size_mm,last_size_mm,growth_mm,volume_doubling_days,is_gone
        grows,2,5,10,5,100,false
        resolves,1,4,4,,,true
        effusion,1,,,,,true
