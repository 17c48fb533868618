select distinct report_key, patient_key, patient_name, birth_date
from {{ ref('stg_arrivals') }}
where
    coalesce(patient_name, birth_date) is not null
    and report_key in (select report_key from {{ ref('version_outcomes') }} where outcome != 'rejected')
