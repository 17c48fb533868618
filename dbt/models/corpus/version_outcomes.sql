with numbered as (
    select
        report_key, version_key, revision, file_no, "row", patient_id, patient_key, report_time, status, updated_utc,
        row_number() over (order by revision, file_no, "row") as read_no,
        -- A row that is read again arrived when its file first did.
        row_number() over (
            order by coalesce(first_revision, revision), coalesce(first_file_no, file_no), "row", revision, file_no
        ) as arrival_no
    from (
        select * from {{ ref('stg_versions') }}
        -- A table given in Python has no files.
        union all by name
        select null::integer as first_revision, null::integer as first_file_no where false
    )
),

-- Repeats and owners go by the order of reading, so that a replay never changes the fate of a stored row.
marked as (
    select *, read_no > min(read_no) over (partition by report_key, version_key) as is_repeat
    from numbered
),

owned as (
    select
        *,
        coalesce(
            last_value(if(status = 'corrected' and not is_repeat, patient_id, null) ignore nulls) over so_far,
            first_value(patient_id ignore nulls) over so_far
        ) as owner_id
    from marked
    window so_far as (partition by report_key order by read_no)
),

judged as (
    select
        *,
        -- A repeat shares the fate of the row that it repeats.
        first_value(coalesce(patient_id != owner_id, false))
            over (partition by report_key, version_key order by read_no) as is_misfiled
    from owned
)

select
    * exclude (read_no, is_repeat, owner_id, is_misfiled),
    case when is_misfiled then 'rejected' when is_repeat then 'duplicate' else 'loaded' end as outcome,
    if(is_misfiled, 'report_id is known under another patient, and this row is not marked corrected', null) as reason
from judged
