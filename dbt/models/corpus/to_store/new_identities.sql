with named as (
    select report_key, patient_key, patient_name, birth_date
    from {{ ref('stg_versions') }}
    where
        not is_stored
        and report_key in (select report_key from {{ ref('version_outcomes') }} where outcome != 'rejected')
    union all
    select null, patient_key, patient_name, birth_date
    from {{ source('lake', 'usable') }}
    semi join {{ source('lake', 'new_facts') }} using (file_no, "row")
)

select distinct * from named where coalesce(patient_name, birth_date) is not null
