-- The passed rows, under the ids that the home knows their patients by.
create view usable as
select
    passed.* replace (
        coalesce(patient.patient_id, passed.patient_id) as patient_id,
        if(
            patient.patient_id != passed.patient_id,
            left(sha256('patient' || chr(31) || passed.institution || chr(31) || patient.patient_id), 20),
            patient_key
        ) as patient_key,
        merged.patient_id as merged_patient_id
    )
from passed
left join resolved_ids as patient
    on passed.institution = patient.institution and passed.long_patient_id = patient.long_id
left join resolved_ids as merged
    on passed.institution = merged.institution and passed.merged_patient_id = merged.long_id;
