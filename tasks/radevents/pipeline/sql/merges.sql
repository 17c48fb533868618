-- Each merge's institution, survivor and retired id, in the order in which they were made.
select institution, patient_id, value
from facts
where fact = 'merged'
order by
    coalesce(updated_utc, max(updated_utc) over (order by revision, file_no, "row")) nulls first,
    revision, file_no, "row"
