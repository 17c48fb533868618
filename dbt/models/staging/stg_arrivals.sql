select *
from {{ source('lake', 'tonight') }} as tonight
anti join {{ source('lake', 'failed_checks') }} as failed_checks using (file_no, institution)
where reason is null
