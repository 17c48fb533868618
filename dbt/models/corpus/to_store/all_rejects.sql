with earlier as (
    select *
    from {{ source('lake', 'earlier_rejects') }} as stored
    anti join {{ source('lake', 'outdated_rejects') }} as outdated
        on stored.file_key = outdated.file_key and stored."row" is not distinct from outdated.line
    where
        file_key not in (select file_key from {{ ref('reread_files') }})
        -- A replay does not see again what was wrong with its file as a whole.
        or ("row" is null and file_key in (select file_key from {{ source('lake', 'files') }} where is_replay))
),

refused_rows as (
    select concat_ws('/', source_file, member) as source_file, line as "row", reason, institution, file_key, run_id
    from {{ ref('refused_tonight') }}
),

refused_files as (
    select distinct on (file_key, institution, reason)
        source_file,
        if(check_name = 'file_is_readable', description, 'set aside by ' || check_name || ': ' || description) as reason,
        institution,
        file_key,
        run_id
    from {{ source('lake', 'failed_checks') }} as failed_checks
    inner join {{ source('lake', 'files') }} as files using (file_no)
    where not is_replay
)

select * from earlier
union all by name
select * from refused_rows
union all by name
select * from refused_files
