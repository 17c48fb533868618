with totals as (
    select
        counts.institution,
        names.radiologist,
        min(counts.month) as first_month,
        max(counts.month) as last_month,
        {% for measure in [
            'reports', 'reports_with_recommendation', 'reports_with_impression', 'hedged_impressions',
            'guideline_checks', 'concordant_checks', 'critical_reports', 'communicated_reports',
        ] %}
            sum(counts.{{ measure }})::bigint as {{ measure }},
        {% endfor %}
    from {{ ref('radiologist_counts') }} as counts
    left join {{ ref('radiologist_names') }} as names using (institution, written_name)
    group by counts.institution, names.radiologist
)

select
    *,
    {{ rate_with_interval('recommendation_rate', 'reports_with_recommendation', 'reports') }},
    {{ rate_with_interval('hedging_rate', 'hedged_impressions', 'reports_with_impression') }},
    {{ rate_with_interval('concordance_rate', 'concordant_checks', 'guideline_checks') }},
    {{ rate_with_interval('communication_rate', 'communicated_reports', 'critical_reports') }}
from totals
