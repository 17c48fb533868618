select report_key
from {{ ref('new_folds') }} as tonight
inner join {{ ref('current_reports') }} as latest using (report_key)
inner join {{ source('lake', 'stored_reports') }} as stored using (report_key)
inner join {{ source('lake', 'earlier_places') }} as earlier using (report_key)
where earlier.revision = stored.revision and latest.patient_key is not distinct from stored.patient_key and tonight.fold != earlier.fold
