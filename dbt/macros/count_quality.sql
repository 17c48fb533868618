{# The measures of radiologist_counts over the radiology reports in one source schema. #}
{% macro count_radiologists(schema) %}
    select
        institution,
        radiologist as written_name,
        modality,
        date_trunc('month', report_time)::date as month,
        count(*) as reports,
        count(recommending.report_key) as reports_with_recommendation,
        count(impressions.report_key) as reports_with_impression,
        count(*) filter (impressions.is_hedged) as hedged_impressions,
        sum(checks.checks) as guideline_checks,
        sum(checks.concordant) as concordant_checks,
        count(critical.report_key) as critical_reports,
        count(*) filter (critical.is_communicated) as communicated_reports
    from {{ source(schema, 'reports') }}
    left join (
        select distinct report_key from {{ source(schema, 'recommendations') }}
    ) as recommending using (report_key)
    left join (
        select sentences.report_key, count(uncertain.report_key) > 0 as is_hedged
        from {{ source(schema, 'sentences') }} as sentences
        left join {{ source(schema, 'is_uncertain') }} as uncertain using (report_key, sentence_no)
        where sentences.section = 'impression' and sentences.role not in ('reference', 'administrative')
        group by sentences.report_key
    ) as impressions using (report_key)
    left join (
        select report_key, count(*) as checks, count(*) filter (verdict = 'concordant') as concordant
        from {{ source(schema, 'guideline_checks') }}
        group by report_key
    ) as checks using (report_key)
    left join (
        select report_key, bool_and(is_communicated) as is_communicated
        from {{ source(schema, 'critical_findings') }}
        group by report_key
    ) as critical using (report_key)
    where report_type != 'note'
    group by 1, 2, 3, 4
{% endmacro %}

{# The measures of measure_counts over the reports in one source schema. #}
{% macro count_measures(schema) %}
    select
        reports.institution,
        reports.radiologist as written_name,
        date_trunc('month', reports.report_time)::date as month,
        cases.measure,
        cases.is_lower_better,
        count(*) filter (cases.is_in_numerator) as numerator,
        count(*) as denominator
    from {{ source(schema, 'measure_cases') }} as cases
    inner join {{ source(schema, 'reports') }} as reports using (report_key)
    group by 1, 2, 3, 4, 5
{% endmacro %}
