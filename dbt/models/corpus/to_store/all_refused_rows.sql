select *
from {{ source('lake', 'earlier_refused_rows') }}
anti join {{ source('lake', 'outdated_rejects') }} using (file_key, line)
where file_key not in (select file_key from {{ ref('reread_files') }})
union all by name
select
    file_key, source_file, sender, member, line, "row", institution, patient_id, report_key,
    -- A row that only the rules on versions refuse has not kept its cells as they were sent.
    coalesce(sent, json_object('problem', null, 'cells', json_object(
        {% for column in var('extract_columns') %}'{{ column }}', "{{ column }}"::varchar{{ ', ' if not loop.last }}{% endfor %}
    ))::varchar) as sent
from {{ ref('refused_tonight') }}
where report_key is not null
