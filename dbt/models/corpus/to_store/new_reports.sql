select *, (select revision from {{ source('lake', 'parameters') }}) as revision
from {{ ref('current_reports') }} as latest
semi join {{ ref('changed_reports') }} as changed using (report_key)
