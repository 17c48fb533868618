-- Yesterday's counts moved on by tonight's changes, so that a night does not read history.
with changes as (
    select * from {{ source('previous', 'modality_stats') }}
    union all by name ({{ count_reports('added', 1) }})
    union all by name ({{ count_reports('retired', -1) }})
),

totals as (
    select institution, modality, month, coalesce(sum(columns(* exclude (institution, modality, month))), 0)::bigint as '\0'
    from changes
    group by institution, modality, month
)

select * from totals
where reports != 0
