with sent as (
    select institution, patient_id, long_patient_id, other_patient_ids, file_no, true as is_accepted
    from {{ source('lake', 'usable') }}
    union all
    select institution, patient_id, long_id, null, arrival[1], true
    from {{ source('lake', 'resolved_ids') }}
    inner join {{ source('lake', 'long_ids') }} using (institution, long_id)
    where long_id in (select merged_patient_id from {{ source('lake', 'tonight') }})
    union all
    select institution, patient_id, long_patient_id, other_patient_ids, file_no, false
    from {{ source('lake', 'tonight') }}
    anti join {{ source('lake', 'usable') }} using (file_no, "row")
)

select distinct
    institution,
    patient_id,
    left(sha256('patient' || chr(31) || institution || chr(31) || patient_id), 20) as patient_key,
    source_file,
    long_patient_id,
    other_patient_ids,
    is_accepted
from sent
inner join {{ source('lake', 'files') }} using (file_no)
where patient_id is not null
