select
    tonight.file_no,
    tonight."row",
    case
        when coalesce(versions.outcome, 'rejected') != 'loaded' then coalesce(versions.outcome, 'rejected')
        when contains(latest.version_keys, versions.version_key) or versions.status = 'now_final' then 'loaded'
        when latest.report_key is null and versions.status = 'withdrawn' then 'loaded'
        else 'superseded'
    end as outcome,
    coalesce(tonight.reason, versions.reason) as reason
from {{ source('lake', 'tonight') }} as tonight
left join {{ ref('version_outcomes') }} as versions
    on tonight.revision = versions.revision and tonight.file_no = versions.file_no and tonight."row" = versions."row"
left join {{ ref('current_reports') }} as latest on versions.report_key = latest.report_key
