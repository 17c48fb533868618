with numbered as (
    select
        versions.report_key, version_key, revision, file_no, "row", status, updated_utc, document_id, document_version,
        parent_document_id, outline, repeated_hour, is_stored, is_resent, source_file, watched_file, first_revision,
        first_file_no,
        -- After a merge, a patient's versions are all the survivor's.
        coalesce(patients.surviving_id, versions.patient_id) as patient_id,
        row_number() over (order by revision, file_no, "row") as read_no
    from {{ ref('stg_versions') }} as versions
    left join {{ source('lake', 'patients') }} as patients using (institution, patient_id)
),

-- Repeats and owners go by the order of reading, so that a replay never changes the fate of a stored row.
marked as (
    select
        *,
        read_no > min(read_no) over (partition by report_key, version_key) as is_repeat,
        status in ('preliminary', 'final', 'corrected', 'withdrawn') as is_statement,
        "row" = max("row") filter (is_statement) over (partition by report_key, revision, file_no) as is_last_in_file,
        max_by(source_file, read_no) filter (is_statement and is_stored) over (partition by report_key) as last_file
    from numbered
),

-- A repeat counts when it is the sender's last word in a new file, and takes back what they said in between.
-- A file that is overwritten with what it held earlier is not new, so it takes back only what it has said itself.
restated as (
    select read_no, true as is_restated
    from marked
    where is_statement and (is_stored or not is_repeat or (is_last_in_file and (not is_resent or watched_file = last_file)))
    window so_far as (partition by report_key order by read_no)
    qualify
        is_repeat
        and version_key != lag(version_key) over so_far
        and (status = lag(status) over so_far or 'withdrawn' in (status, lag(status) over so_far))
        and (updated_utc is null or updated_utc = lag(updated_utc) over so_far)
),

owned as (
    select
        *,
        is_repeat and not is_stored and is_restated is null as is_duplicate,
        -- A row that is read again arrived when its file first did, unless it repeats one and so may restate it.
        if(is_repeat, revision, coalesce(first_revision, revision)) as arrival_revision,
        if(is_repeat, file_no, coalesce(first_file_no, file_no)) as arrival_file_no,
        coalesce(
            last_value(if(status = 'corrected' and not is_duplicate, patient_id, null) ignore nulls) over so_far,
            first_value(patient_id ignore nulls) over so_far
        ) as owner_id
    from marked
    left join restated using (read_no)
    window so_far as (partition by report_key order by read_no)
),

judged as (
    select
        *,
        -- A repeat shares the fate of the row that it repeats.
        not is_stored and first_value(not is_stored and coalesce(patient_id != owner_id, false))
            over (partition by report_key, version_key order by read_no) as is_misfiled
    from owned
)

select
    report_key, version_key, revision, file_no, "row", status, updated_utc, repeated_hour, document_id, document_version,
    parent_document_id, outline, is_stored, patient_id, is_repeat, arrival_revision,
    row_number() over (order by arrival_revision, arrival_file_no, "row", revision, file_no) as arrival_no,
    case when is_misfiled then 'rejected' when is_duplicate then 'duplicate' else 'loaded' end as outcome,
    if(is_misfiled, 'report_id is known under another patient, and this row is not marked corrected', null) as reason
from judged
