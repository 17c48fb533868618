with reports as (
    select
        report_key,
        patient_key,
        coalesce(list_contains((select uncollected from {{ source('lake', 'parameters') }}), modality), false)
            as is_uncollected
    from {{ ref('current_reports') }}
    where report_key in (select report_key from {{ ref('changed_reports') }})
),

earlier as (
    select report_key, max(place_no) as place_no
    from {{ source('lake', 'earlier_places') }}
    where report_key in (select report_key from reports) and place_no is not null
    group by report_key
),

-- A key is a hash, so its order is a random draw that comes out the same each time.
drawn as (
    select
        report_key,
        (select coalesce(max(place_no), 0) from {{ source('lake', 'earlier_places') }})
            + row_number() over (order by report_key) as place_no
    from reports
    where not is_uncollected and report_key not in (select report_key from earlier)
),

places as (
    select * from earlier
    union all
    select * from drawn
)

select
    report_key,
    ((place_no + 999) // 1000)::integer as collection,
    (('0x' || left(coalesce(patient_key, report_key), 8))::bigint % 5 + 1)::integer as fold,
    place_no,
    (select revision from {{ source('lake', 'parameters') }}) as revision
from reports
left join places using (report_key)
