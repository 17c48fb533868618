select
    patient_key,
    case when bool_or(label = 'consistent') then 'consistent' else 'not_consistent' end as label,
    count(*) as reports,
    count(*) filter (label = 'consistent') as consistent_reports,
    min(report_time) filter (label = 'consistent') as first_consistent_time
from {{ source('current', 'report_labels') }}
where task = 'ali' and patient_key is not null
group by patient_key
