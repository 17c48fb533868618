models:
  - name: radiologist_counts
    description: One row per institution, radiologist's name as written, modality and month.
    config: {tags: [published]}
    columns:
      - {name: institution, data_type: varchar, description: "Who sent the reports."}
      - {name: written_name, data_type: varchar, description: "reports.radiologist, as it was written. NULL when it is not known."}
      - {name: modality, data_type: varchar, description: "The DICOM code."}
      - {name: month, data_type: date, description: "The first day of the exams' month."}
      - {name: reports, data_type: bigint, description: "Radiology reports."}
      - {name: reports_with_recommendation, data_type: bigint, description: "Those with a row in recommendations."}
      - {name: reports_with_impression, data_type: bigint, description: "Those with an impression."}
      - {name: hedged_impressions, data_type: bigint, description: "Those whose impression has a sentence that speculates."}
      - {name: guideline_checks, data_type: bigint, description: "Rows of guideline_checks."}
      - {name: concordant_checks, data_type: bigint, description: "Those that are concordant."}
      - {name: critical_reports, data_type: bigint, description: "Reports with a critical finding."}
      - {name: communicated_reports, data_type: bigint, description: "Those in which every critical finding is communicated."}

  - name: radiologist_names
    description: One row per institution and way in which a radiologist's name is written.
    config: {tags: [published]}
    columns:
      - {name: institution, data_type: varchar, description: "Who sent the reports."}
      - {name: written_name, data_type: varchar, description: "A value of reports.radiologist."}
      - {name: radiologist, data_type: varchar, description: "The person, by the commonest spelling of their fullest name."}

  - name: radiologist_stats
    description: One row per institution and radiologist, over all history. The rates are not adjusted for case mix.
    config: {tags: [published]}
    columns:
      - {name: institution, data_type: varchar, description: "Who sent the reports."}
      - {name: radiologist, data_type: varchar, description: "The person, as in radiologist_names. NULL for the reports that name nobody."}
      - {name: first_month, data_type: date, description: "The month of their first exam."}
      - {name: last_month, data_type: date, description: "The month of their last."}
      - {name: reports, data_type: bigint, description: "Radiology reports."}
      - {name: reports_with_recommendation, data_type: bigint, description: "Those with a row in recommendations."}
      - {name: reports_with_impression, data_type: bigint, description: "Those with an impression."}
      - {name: hedged_impressions, data_type: bigint, description: "Those whose impression has a sentence that speculates."}
      - {name: guideline_checks, data_type: bigint, description: "Rows of guideline_checks."}
      - {name: concordant_checks, data_type: bigint, description: "Those that are concordant."}
      - {name: critical_reports, data_type: bigint, description: "Reports with a critical finding."}
      - {name: communicated_reports, data_type: bigint, description: "Those in which every critical finding is communicated."}
      - {name: recommendation_rate, data_type: double, description: "reports_with_recommendation as a share of reports."}
      - {name: recommendation_rate_low, data_type: double, description: "The lower end of its 95% Wilson interval."}
      - {name: recommendation_rate_high, data_type: double, description: "The upper end."}
      - {name: hedging_rate, data_type: double, description: "hedged_impressions as a share of reports_with_impression."}
      - {name: hedging_rate_low, data_type: double, description: "The lower end of its 95% Wilson interval."}
      - {name: hedging_rate_high, data_type: double, description: "The upper end."}
      - {name: concordance_rate, data_type: double, description: "concordant_checks as a share of guideline_checks."}
      - {name: concordance_rate_low, data_type: double, description: "The lower end of its 95% Wilson interval."}
      - {name: concordance_rate_high, data_type: double, description: "The upper end."}
      - {name: communication_rate, data_type: double, description: "communicated_reports as a share of critical_reports."}
      - {name: communication_rate_low, data_type: double, description: "The lower end of its 95% Wilson interval."}
      - {name: communication_rate_high, data_type: double, description: "The upper end."}

  - name: measure_counts
    description: One row per institution, radiologist's name as written, month and measure.
    config: {meta: {stored: true}}
    columns:
      - {name: institution, data_type: varchar, description: "Who sent the reports."}
      - {name: written_name, data_type: varchar, description: "reports.radiologist, as it was written. NULL when it is not known."}
      - {name: month, data_type: date, description: "The first day of the exams' month."}
      - {name: measure, data_type: varchar, description: "364, 405 or 406."}
      - {name: is_lower_better, data_type: boolean, description: "True when the measure counts what should not be done."}
      - {name: numerator, data_type: bigint, description: "Reports that do what the measure counts."}
      - {name: denominator, data_type: bigint, description: "Reports that it applies to."}

  - name: quality_measures
    description: One row per institution, radiologist, month and measure. They are not certified for submission.
    config: {tags: [published]}
    columns:
      - {name: institution, data_type: varchar, description: "Who sent the reports."}
      - {name: radiologist, data_type: varchar, description: "The person, as in radiologist_names. NULL for the reports that name nobody."}
      - {name: month, data_type: date, description: "The first day of the exams' month."}
      - {name: measure, data_type: varchar, description: "364, 405 or 406."}
      - {name: is_lower_better, data_type: boolean, description: "True when the measure counts what should not be done."}
      - {name: numerator, data_type: bigint, description: "Reports that do what the measure counts."}
      - {name: denominator, data_type: bigint, description: "Reports that it applies to."}
      - {name: rate, data_type: double, description: "numerator as a share of denominator."}
      - {name: rate_low, data_type: double, description: "The lower end of its 95% Wilson interval."}
      - {name: rate_high, data_type: double, description: "The upper end."}
