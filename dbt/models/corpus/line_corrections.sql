-- Corrections that carry only the lines that changed. By its numbers, OBX 1 alone could as well be a whole, shorter
-- report, so the words decide: each line is close to the one whose number it has, and none merely repeats it.
with versions as (
    select report_key, version_key, any_value(status) as status, any_value(text) as text, any_value(outline) as outline
    from {{ ref('stg_versions') }}
    where outline is not null and report_key in (select report_key from {{ ref('stg_versions') }} where status = 'corrected')
    group by report_key, version_key
),

entries as (
    select
        report_key, version_key, status, place,
        split_part(entry, e'\t', 1) as name,
        split_part(entry, e'\t', 2) as number,
        split_part(entry, e'\t', 3)::integer as line_count
    from (
        select * exclude (entries), unnest(entries) as entry, generate_subscripts(entries, 1) as place
        from (select report_key, version_key, status, string_split(outline, e'\n') as entries from versions)
    )
),

lines as (
    select report_key, version_key, unnest(lines) as line, generate_subscripts(lines, 1) as line_no
    from (select report_key, version_key, string_split(text, e'\n') as lines from versions)
),

parts as (
    select
        report_key, version_key, status, name, number,
        regexp_extract_all(lower(string_agg(line, ' ' order by line_no)), '[\pL\d]+') as words,
        count(*) over (partition by report_key, version_key) as parts_sent
    from (
        select *, unnest(generate_series(last_line_no - line_count + 1, last_line_no)) as line_no
        from (
            select *, (sum(line_count) over (partition by report_key, version_key order by place))::bigint as last_line_no
            from entries
        )
    )
    inner join lines using (report_key, version_key, line_no)
    where name != 'comment'
    group by report_key, version_key, status, name, number
),

-- Two lines are close when they share at least half of their words.
reworded as (
    select new.report_key, new.version_key, new.parts_sent, old.version_key as old_version_key
    from parts as new
    inner join parts as old using (report_key, name, number)
    where
        new.status = 'corrected'
        and new.parts_sent < old.parts_sent
        and new.words != old.words
        and 2 * len(list_intersect(new.words, old.words)) >= len(list_distinct(new.words || old.words))
)

select distinct report_key, version_key
from reworded
group by report_key, version_key, parts_sent, old_version_key
having count(*) = parts_sent
