select report_key, revision from {{ ref('changed_reports') }} where revision is not null
