with totals as (
    {{ incremental_counts(count_findings, ['institution', 'modality', 'month', 'concept'], ['prevalence']) }}
)

select totals.*, totals.reports_present / whole.reports as prevalence
from totals
inner join {{ ref('modality_stats') }} as whole
    on (totals.institution, totals.modality, totals.month)
    is not distinct from (whole.institution, whole.modality, whole.month)
where totals.mentions != 0
