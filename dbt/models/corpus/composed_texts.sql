-- The text of each report that is made of more than one version, or has an addendum.
with versions as (
    select roles.*, sent.text, sent.outline, sent.updated_time
    from {{ ref('version_roles') }} as roles
    inner join {{ ref('stg_versions') }} as sent using (revision, file_no, "row")
    where roles.report_key in (select report_key from {{ ref('version_roles') }} where role in ('update', 'addendum'))
),

outlined as (
    select
        report_key, version_no, role, is_by_line, text,
        string_split(coalesce(outline, e'whole text\t1\t' || length(text)), e'\n') as lines
    from versions
    where role in ('whole', 'update') and report_key in (select report_key from versions where role = 'update')
),

measured as (
    select
        report_key, version_no, role, is_by_line, place,
        split_part(line, e'\t', 1) as name,
        split_part(line, e'\t', 2)::bigint as number,
        split_part(line, e'\t', 3)::integer as characters
    from (select * exclude (text), unnest(lines) as line, generate_subscripts(lines, 1) as place from outlined)
),

parts as (
    select
        *,
        coalesce(sum(characters + 1) over (
            partition by report_key, version_no order by place rows between unbounded preceding and 1 preceding
        ), 0)::integer as start_char,
        min(number) over (partition by report_key, version_no, name) as first_number,
        min(number) over (partition by report_key, name) as first_number_ever,
        bool_or(characters >= 0) over (partition by report_key, version_no, name) as has_text,
        count(*) over (partition by report_key, name, number) > 1 as is_known_line,
        min((version_no, place)) over (partition by report_key, name) as name_order
    from measured
),

-- An update replaces the lines that it has. When it starts a part afresh, or deletes it, it replaces the whole part.
replacing as (
    select
        *,
        max(version_no) over (partition by report_key, name, number) as last_of_line,
        max(version_no) filter (
            role = 'update' and if(
                has_text, not is_by_line or (first_number <= first_number_ever and skipped_lines = 0), not is_known_line
            )
        ) over (partition by report_key, name) as last_of_part,
        -- A text with no outline is one part, which a deletion of the first line of the main text deletes.
        bool_or(characters < 0 and number = 1 and not list_contains({{ var('side_parts') }}, name))
            over (partition by report_key) as is_first_line_deleted
    from (
        select
            *,
            max(number) over part - first_number + 1 - count(*) over part as skipped_lines
        from parts
        window part as (partition by report_key, version_no, name)
    )
),

updated as (
    select
        report_key,
        string_agg(text[start_char + 1 : start_char + characters], e'\n' order by name_order, number, place) as text
    from replacing
    inner join outlined using (report_key, version_no)
    where
        characters >= 0
        and version_no = last_of_line
        and version_no >= coalesce(last_of_part, 0)
        and not (name = 'whole text' and is_first_line_deleted)
    group by report_key
),

bodies as (
    select
        report_key,
        if(bool_or(role = 'update'), any_value(updated.text), any_value(versions.text) filter (role = 'whole')) as text,
        bool_or(role = 'whole') as has_report,
        list(versions.text order by version_no) filter (role in ('whole', 'earlier') and versions.text != '') as reports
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
            list_concat(list_reverse(earlier_addenda), list_reverse(bodies.reports), earlier_addenda),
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
                when regexp_matches(addenda.text, '(?i)^[\W\d]*(addend|tillägg)[^\n:]{0,80}[:\n]') then ''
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
