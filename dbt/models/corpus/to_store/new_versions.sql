select
    {% for column in var('version_columns') %}"{{ column }}"{{ ', ' if not loop.last }}{% endfor %}
from {{ ref('stg_arrivals') }} as arrivals
semi join (
    select file_no, "row" from {{ ref('row_outcomes') }} where outcome in ('loaded', 'superseded')
) using (file_no, "row")
inner join {{ source('lake', 'files') }} as files using (file_no)
