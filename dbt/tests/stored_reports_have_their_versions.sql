select report_key
from {{ source('lake', 'stored_reports') }}
where
    report_key in (select report_key from {{ ref('changed_reports') }})
    and report_key not in (select report_key from {{ source('lake', 'earlier_versions') }})
