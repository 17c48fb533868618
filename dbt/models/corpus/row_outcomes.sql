select
    tonight.file_no,
    tonight."row",
    case
        when updates.is_news is not null then if(updates.is_news, 'loaded', 'duplicate')
        when coalesce(versions.outcome, 'rejected') != 'loaded' then coalesce(versions.outcome, 'rejected')
        when contains(latest.version_keys, versions.version_key) then 'loaded'
        when versions.status in ('now_final', 'part_deleted') then 'loaded'
        when versions.status = 'withdrawn' and (latest.report_key is null or versions.document_id is not null) then 'loaded'
        else 'superseded'
    end as outcome,
    coalesce(tonight.reason, versions.reason) as reason
from {{ source('lake', 'tonight') }} as tonight
left join {{ ref('placed_rows') }} as placed using (file_no, "row")
left join {{ source('lake', 'patient_updates') }} as updates using (file_no, "row")
left join {{ ref('version_outcomes') }} as versions
    on tonight.revision = versions.revision
    and tonight.file_no = versions.file_no
    and coalesce(placed.version_row, tonight."row") = versions."row"
left join {{ ref('current_reports') }} as latest on versions.report_key = latest.report_key
