with totals as (
    select
        counts.institution,
        names.radiologist,
        counts.month,
        counts.measure,
        counts.is_lower_better,
        sum(counts.numerator)::bigint as numerator,
        sum(counts.denominator)::bigint as denominator
    from {{ ref('measure_counts') }} as counts
    left join {{ ref('radiologist_names') }} as names using (institution, written_name)
    group by all
)

select *, {{ rate_with_interval('rate', 'numerator', 'denominator') }}
from totals
