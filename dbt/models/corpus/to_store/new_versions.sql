select
    {% for column in var('version_columns') %}"{{ column }}"{{ ', ' if not loop.last }}{% endfor %}
from (select * exclude (source_file, file_key) from {{ ref('stg_versions') }} where not is_stored) as versions
semi join (
    select file_no, "row" from {{ ref('version_outcomes') }} where outcome = 'loaded' and not is_stored
) using (file_no, "row")
inner join {{ source('lake', 'files') }} as files using (file_no)
