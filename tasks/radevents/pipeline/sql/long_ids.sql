-- Tonight's rows that the contract and the input gate have passed, and the patient ids in them that need resolving.
create view passed as
from tonight anti join failed_checks using (file_no, institution) where reason is null;

create table long_ids as
select institution, long_id, split_part(long_id, '^^^', 1) as value, min((file_no, "row")) as arrival
from (select institution, file_no, "row", unnest([long_patient_id, merged_patient_id]) as long_id from passed)
where long_id is not null
group by all;
