with stored as (
    select * from {{ source('lake', 'stored_reports') }}
    where report_key in (select report_key from {{ ref('version_outcomes') }})
)

select report_key, stored.revision
from {{ ref('current_reports') }} as latest
full join stored using (report_key)
where latest.content_key is distinct from stored.content_key
