with readings as (
    select file_key, rows_key, first_revision, first_file_no from {{ source('lake', 'earlier_files_read') }}
    union all
    select file_key, rows_key, (select revision from {{ source('lake', 'parameters') }}), file_no
    from {{ source('lake', 'files') }}
    left join {{ source('lake', 'file_contents') }} using (file_no)
)

select distinct on (file_key) * from readings order by file_key, first_revision, first_file_no
