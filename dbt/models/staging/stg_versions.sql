with earlier as (
    select *
    from {{ source('lake', 'earlier_versions') }}
    where
        report_key in (select report_key from {{ ref('stg_arrivals') }})
        or (select is_relinked from {{ source('lake', 'parameters') }})
)

select * from earlier
union all by name
select * from {{ ref('stg_arrivals') }}
