select rows_read
from {{ source('lake', 'parameters') }}
where rows_read != (select count(*) from {{ ref('row_outcomes') }})
