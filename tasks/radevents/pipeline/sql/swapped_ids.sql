-- Two record numbers of one patient that a feed has sent in both orders, so that each has come first in PID-3.
create table swapped_ids as
with listed as (
    select distinct institution, long_patient_id as long_id, other[:-4] as other_id
    from (
        select institution, long_patient_id, unnest(string_split(other_patient_ids, '~')) as other
        from (
            select institution, long_patient_id, other_patient_ids from passed where merged_patient_id is null
            union all
            select institution, long_patient_id, other_patient_ids from earlier_ids
        )
    )
    where other like '%^MR'
)

select *
from listed
semi join long_ids using (institution, long_id)
where (institution, other_id, long_id) in (select (institution, long_id, other_id) from listed)
