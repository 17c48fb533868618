-- Unlike a file, a query gives its rows as they stand now.

-- So a row that has changed back is the database's last word, even if an earlier night brought just the same.
update lake.file_contents set is_resent = false
where file_no in (select file_no from lake.pulled_queries where not is_afresh);

-- And a reject is over once its report is pulled again. If the row is still bad, tonight rejects it anew.
create table lake.outdated_rejects as
with pulled_reports as (
    select source_file, report_key
    from lake.tonight inner join lake.pulled_queries using (file_no)
    where report_id is not null
),

outdated_rows as (
    select file_key, line from lake.earlier_refused_rows semi join pulled_reports using (source_file, report_key)
)

select rejects.file_key, rejects."row" as line
from lake.earlier_rejects as rejects
inner join lake.pulled_queries using (source_file)
left join outdated_rows on rejects.file_key = outdated_rows.file_key and rejects."row" = outdated_rows.line
-- What was wrong with a pull as a whole, which has no row, is over too.
where is_afresh or rejects."row" is null or outdated_rows.line is not null;
