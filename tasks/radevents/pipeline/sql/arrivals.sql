-- A file is resent when its bytes, or all its rows, have come before.
create table file_contents as
with contents as (
    select
        file_no,
        bit_xor(distinct md5_number_lower(version_key))::varchar as rows_key,
        bool_or(first_revision is not null) as is_known
    from passed
    group by file_no
)

select
    file_no,
    rows_key,
    is_known
        or file_no > min(file_no) over (partition by rows_key)
        or rows_key in (select rows_key from earlier_files_read where rows_key is not null) as is_resent
from contents;

create view arrivals as
select usable.*, is_resent, if(is_watched, source_file, null) as watched_file
from usable
inner join file_contents using (file_no)
left join files using (file_no)
where status != 'patient_update';

-- Every key that the model placed_rows may give a row.
create table touched_reports as
with other_ids as (
    select institution, unnest([long_report_id, report_id || '/' || report_time::date]) as report_id from arrivals
)

select report_key from arrivals
union
select left(sha256('report' || chr(31) || institution || chr(31) || report_id), 20) from other_ids
where report_id is not null;
