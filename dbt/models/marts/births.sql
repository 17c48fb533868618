select
    patient_key,
    -- Of a date whose day and month could be either way round, the year's end is taken.
    max(coalesce(
        try_strptime(birth_date, ['%Y-%m-%d', '%Y%m%d']),
        try_strptime(regexp_extract(birth_date, '(19|20)[0-9]{2}') || '-12-31', '%Y-%m-%d')
    )) as birth_date
from {{ source('night', 'identities') }}
inner join {{ source('current', 'asthma_evidence') }} using (report_key)
group by patient_key
