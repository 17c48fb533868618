-- Most findings are the patient's only one of their kind in that organ, and have nothing to be compared with.
-- The hash only picks rows quickly: one that it lets through by chance finds no match.
with repeated as (
    select hash(patient_key, kind, organ) as series from {{ ref('finding_sightings') }} group by series having count(*) > 1
)

select
    *,
    dense_rank() over (partition by patient_key, kind, organ order by report_time, report_key) as exam_no,
    count(*) over (
        partition by patient_key, kind, organ order by report_time, report_key range between current row and current row
    ) as alike_in_exam
from {{ ref('finding_sightings') }}
where hash(patient_key, kind, organ) in (select series from repeated)
