unit_tests:
  - name: spellings_are_one_person_only_when_that_is_safe
    model: radiologist_names
    given:
      - input: ref('radiologist_counts')
        format: csv
        rows: |
          institution,written_name,reports
          a,"Inés Calder, MD",9
          a,"CALDER, INES",2
          a,Dr I. Calder,20
          a,Calder I,1
          a,Dr Calder,1
          a,John A. Ames,1
          a,John B. Ames,1
          a,John Ames,1
          a,Kim Do,2
          a,"Do, Kim DO",1
          a,Ray Pell,1
          a,"Ray Pell, Jr., M.D.",1
          b,I. Calder,1
          b,,5
    expect:
      format: csv
      rows: |
        institution,written_name,radiologist
        a,"Inés Calder, MD","Inés Calder, MD"
        a,"CALDER, INES","Inés Calder, MD"
        a,Dr I. Calder,"Inés Calder, MD"
        a,Calder I,"Inés Calder, MD"
        a,Dr Calder,Dr Calder
        a,John A. Ames,John A. Ames
        a,John B. Ames,John B. Ames
        a,John Ames,John Ames
        a,Kim Do,Kim Do
        a,"Do, Kim DO",Kim Do
        a,Ray Pell,Ray Pell
        a,"Ray Pell, Jr., M.D.","Ray Pell, Jr., M.D."
        b,I. Calder,I. Calder

  - name: few_reports_give_a_wide_interval_and_none_give_no_rate
    model: radiologist_stats
    given:
      - input: ref('radiologist_counts')
        format: csv
        rows: |
          institution,written_name,reports,reports_with_recommendation,critical_reports,communicated_reports
          a,I. Calder,60,6,1,1
          a,Ines Calder,40,4,0,0
          a,,10,0,0,0
      - input: ref('radiologist_names')
        format: csv
        rows: |
          institution,written_name,radiologist
          a,I. Calder,Ines Calder
          a,Ines Calder,Ines Calder
    expect:
      format: csv
      rows: |
        radiologist,reports,recommendation_rate,recommendation_rate_low,recommendation_rate_high,communication_rate_low,communication_rate_high
        Ines Calder,100,0.1,0.0552,0.1744,0.2065,1
        ,10,0,0,0.2775,,

  - name: a_measure_adds_up_the_spellings_of_a_name
    model: quality_measures
    given:
      - input: ref('measure_counts')
        format: csv
        rows: |
          institution,written_name,month,measure,numerator,denominator
          a,I. Calder,2026-01-01,364,1,3
          a,Ines Calder,2026-01-01,364,4,7
          a,Ines Calder,2026-02-01,364,1,1
      - input: ref('radiologist_names')
        format: csv
        rows: |
          institution,written_name,radiologist
          a,I. Calder,Ines Calder
          a,Ines Calder,Ines Calder
    expect:
      format: csv
      rows: |
        radiologist,month,numerator,denominator,rate,rate_low,rate_high
        Ines Calder,2026-01-01,5,10,0.5,0.2366,0.7634
        Ines Calder,2026-02-01,1,1,1,0.2065,1
