-- The text of each report that is made of more than one version, or has an addendum.
with versions as (
    select roles.*, sent.text, sent.outline, sent.updated_time
    from {{ ref('version_roles') }} as roles
    inner join {{ ref('stg_versions') }} as sent using (revision, file_no, "row")
    where roles.report_key in (select report_key from {{ ref('version_roles') }} where role in ('update', 'addendum'))
),

outlined as (
    select
        report_key, version_no, role, is_by_line, rewords_lines,
        string_split(text, e'\n') as lines,
        string_split(coalesce(outline, e'whole text\t1\t' || len(lines)), e'\n') as entries
    from versions
    where role in ('whole', 'update') and report_key in (select report_key from versions where role = 'update')
),

entries as (
    select
        report_key, version_no, role, is_by_line, rewords_lines, place,
        split_part(entry, e'\t', 1) as name,
        split_part(entry, e'\t', 2)::bigint as number,
        split_part(entry, e'\t', 3)::integer as line_count
    from (
        select * exclude (lines, entries), unnest(entries) as entry, generate_subscripts(entries, 1) as place
        from outlined
    )
),

parts as (
    select
        *,
        (sum(line_count) over (partition by report_key, version_no order by place))::bigint as last_line_no,
        min(number) over part as first_number,
        max(number) over part - first_number + 1 - count(*) over part as skipped_numbers,
        bool_or(line_count > 0) over part as has_text,
        min(number) over (partition by report_key, name) as first_number_ever,
        count(*) over (partition by report_key, name, number) > 1 as is_known_number,
        min((version_no, place)) over (partition by report_key, name) as name_order
    from entries
    window part as (partition by report_key, version_no, name)
),

-- An update replaces the numbers that it has. When it starts a part afresh, or deletes it, it replaces the whole part.
standing_parts as (
    select
        *,
        role = 'update' and not rewords_lines and if(
            has_text, not is_by_line or (first_number <= first_number_ever and skipped_numbers = 0), not is_known_number
        ) as replaces_part,
        line_count = 0 and number = 1 and not list_contains({{ var('side_parts') }}, name) as deletes_first_line
    from parts
    qualify
        version_no = max(version_no) over (partition by report_key, name, number)
        and version_no >= max(if(replaces_part, version_no, 0)) over (partition by report_key, name)
        -- A text with no outline is one part, which goes with the first line of the main text.
        and not (name = 'whole text' and bool_or(deletes_first_line) over (partition by report_key))
),

updated as (
    select report_key, string_agg(line, e'\n' order by name_order, number, line_no) as text
    from (select *, unnest(generate_series(last_line_no - line_count + 1, last_line_no)) as line_no from standing_parts)
    inner join (
        select report_key, version_no, unnest(lines) as line, generate_subscripts(lines, 1) as line_no from outlined
    ) using (report_key, version_no, line_no)
    group by report_key
),

bodies as (
    select
        report_key,
        if(bool_or(role = 'update'), any_value(updated.text), any_value(versions.text) filter (role = 'whole')) as text,
        bool_or(role = 'whole') as has_report,
        (list(versions.text order by version_no desc) filter (role in ('whole', 'earlier') and versions.text != ''))[:20]
            as reports
    from versions
    left join updated using (report_key)
    group by report_key
),

-- Some systems send the report and its earlier addenda again with each addendum, so only what is new is kept.
addenda as (
    select
        report_key,
        version_no,
        updated_time,
        list(versions.text) over (
            partition by report_key order by version_no rows between 50 preceding and 1 preceding
        ) as earlier_addenda,
        list_reduce(
            list_concat(list_reverse(earlier_addenda), bodies.reports, earlier_addenda),
            lambda added, known: trim(
                case
                    when added = known then ''
                    when starts_with(added, known)
                        and regexp_matches(added[length(known) : length(known) + 1], '^([.!?)]\s|.[\r\n]|\s.)')
                        then added[length(known) + 1 :]
                    else replace(added || e'\n', e'\n' || known || e'\n', e'\n')
                end,
                e' \r\n'
            ),
            versions.text
        ) as text
    from versions
    inner join bodies using (report_key)
    where role = 'addendum'
),

marked as (
    select
        report_key,
        string_agg(
            case
                when regexp_matches(addenda.text, '{{ var("addendum_heading") }}') then ''
                -- With no report before it, this is the whole report, which has had an addendum.
                when not has_report and version_no = first_no
                    and regexp_matches(addenda.text, '(?im)(^|\. )\W*(findings|impression|addendum)\s*:') then ''
                else concat('ADDENDUM', ' (' || updated_time::date || ')', e':\n')
            end || addenda.text,
            e'\n\n' order by version_no
        ) as text
    from (select *, min(version_no) over (partition by report_key) as first_no from addenda) as addenda
    inner join bodies using (report_key)
    where not contains(coalesce(bodies.text, ''), addenda.text)
    group by report_key
)

-- The text is NULL when every part of the report has been deleted.
select
    report_key,
    if(has_report and trim(coalesce(bodies.text, ''), e' \r\n') = '', null, concat_ws(e'\n\n', bodies.text, marked.text))
        as text
from bodies
left join marked using (report_key)
