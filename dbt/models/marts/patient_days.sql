with days as (
    select
        patient_key,
        report_time::date as day,
        task,
        last(label order by report_time, report_key) as label,
        list(distinct label) as labels,
        count(*) as reports
    from {{ source('current', 'report_labels') }}
    where patient_key is not null and report_time is not null
    group by all
)

select
    patient_key,
    day,
    task,
    label,
    reports,
    (sum(reports) over look_back)::bigint as look_back_reports,
    array_to_string(list_sort(list_distinct(flatten(list(labels) over look_back))), ', ') as look_back_labels
from days
window look_back as (
    partition by patient_key, task order by day - date '1970-01-01'
    range between {{ var('look_back_days') }} preceding and current row
)
