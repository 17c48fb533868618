select distinct on (files.file_key, tonight."row")
    tonight.* replace (outcomes.reason as reason), files.source_file, files.sender, files.file_key, files.run_id
from {{ source('lake', 'tonight') }} as tonight
inner join {{ ref('row_outcomes') }} as outcomes using (file_no, "row")
inner join {{ ref('reread_files') }} as files using (file_no)
anti join {{ source('lake', 'outdated_rejects') }} as outdated
    on files.is_replay and files.file_key = outdated.file_key and tonight.line = outdated.line
where outcomes.reason is not null
