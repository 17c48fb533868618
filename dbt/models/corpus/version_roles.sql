-- What each version is to its report: the current one, the whole text, an update of some parts, or an addendum.
with loaded as (
    select
        *,
        status in ('preliminary', 'final', 'corrected') as is_report,
        count(*) over (partition by report_key) as versions
    from {{ ref('version_outcomes') }}
    where outcome = 'loaded'
),

-- Most reports have one version, and need none of what follows.
several as (
    select loaded.*, corrections.version_key is not null as rewords_lines
    from loaded
    left join {{ ref('line_corrections') }} as corrections using (report_key, version_key)
    where versions > 1
),

replaced_documents as (
    select distinct report_key, parent_document_id as document_id, true as is_replaced
    from several
    where status in ('final', 'corrected') and parent_document_id != document_id
),

-- Withdrawing an addendum, or a document that another has replaced, leaves the report standing.
withdrawn_documents as (
    select report_key, document_id
    from several
    left join replaced_documents using (report_key, document_id)
    where document_id is not null
    group by all
    having
        bool_or(status = 'withdrawn')
        and (bool_or(is_replaced) or (bool_or(status = 'addendum') and not bool_or(is_report)))
),

dated as (
    select
        *,
        -- A version with no time is as new as the newest that came before it.
        -- In the hour that comes twice in autumn, the minutes do not tell which version is later.
        coalesce(repeated_hour, updated_utc, max(updated_utc) over arrived, timestamp '0001-01-01') as order_time,
        list_position(
            ['preliminary', 'now_final', 'final', 'corrected', 'part_deleted', 'addendum', 'withdrawn'], status
        ) as status_no,
        status = 'withdrawn' and bool_or(is_report) over arrived as ends_report
    from several
    left join replaced_documents using (report_key, document_id)
    anti join withdrawn_documents using (report_key, document_id)
    window arrived as (partition by report_key order by arrival_no)
),

-- What is sent after a withdrawal is later than it, unless a time says otherwise.
counted as (
    select
        *,
        if(
            status != 'preliminary' and (updated_utc is null or repeated_hour is not null or is_repeat or status = 'withdrawn'),
            count(*) filter (ends_report) over (partition by report_key order by arrival_no) - ends_report::int,
            0
        ) as withdrawals_before,
        coalesce(
            document_version, max(document_version) over (partition by report_key, document_id order by arrival_no), 0
        ) as document_order
    from dated
),

ranked as (
    select
        *,
        row_number() over (
            partition by report_key
            order by
                is_replaced is null, order_time, withdrawals_before, document_order, status_no, arrival_revision,
                if(repeated_hour is null, null, updated_utc), arrival_no
        ) as version_no,
        list_transform(string_split(outline, e'\n'), lambda line: string_split(line, e'\t')) as parts,
        list_distinct(list_transform(parts, lambda part: part[1])) as part_names,
        list_transform(list_filter(parts, lambda part: part[1] != 'comment'), lambda part: part[2]::bigint) as part_numbers
    from counted
),

standing as (
    select
        *,
        max(if(status = 'withdrawn', version_no, 0)) over report as withdrawn_no,
        bool_or(status in ('final', 'corrected')) over report as has_final
    from ranked
    window report as (partition by report_key)
    -- A preliminary version never replaces a final one, nor brings one back that was withdrawn.
    qualify version_no > withdrawn_no and not (status = 'preliminary' and has_final)
),

compared as (
    select
        *,
        flatten(list(part_names) filter (is_report and outline is not null) over earlier) as earlier_names,
        min(list_min(part_numbers)) filter (is_report) over earlier as earlier_first_number,
        last_value(if(is_report, len(part_numbers), null) ignore nulls) over earlier as earlier_parts,
        count(*) filter (is_report) over earlier > 0 as follows_report
    from standing
    window earlier as (partition by report_key, patient_id order by version_no rows between 100 preceding and 1 preceding)
),

-- A signed version updates some parts when it leaves out others, and has no main text that is new to the report.
updates as (
    select
        *,
        list_filter(part_names, lambda name: not list_contains({{ var('side_parts') }}, name)) as main_names,
        -- It starts below the report's first line, or skips lines, and so means only those that it has.
        coalesce(
            len(part_numbers) < greatest(earlier_parts, 2) and (
                list_min(part_numbers) > earlier_first_number
                or list_max(part_numbers) - list_min(part_numbers) >= 2 * len(part_numbers) - 1 and len(part_numbers) > 1
            ),
            false
        ) as is_by_line,
        status = 'part_deleted' or coalesce(
            status in ('final', 'corrected') and follows_report and outline is not null and (
                rewords_lines
                or len(main_names) = 0 and earlier_names is null
                -- The impression has come before the findings.
                or status = 'final' and list_has_all({{ var('side_parts') }}, earlier_names)
                    and not list_has_any(part_names, earlier_names)
                or list_has_all(earlier_names, main_names) and (is_by_line or not list_has_all(part_names, earlier_names))
            ),
            false
        ) as is_update
    from compared
),

roles as (
    select
        *,
        max(if(is_report and not is_update, version_no, null)) over report as whole_no,
        -- An addendum stands for its report only until the report itself arrives.
        coalesce(
            max(if(is_report, version_no, null)) over report, min(if(status = 'addendum', version_no, null)) over report
        ) as current_no,
        max_by(patient_id, if(is_report, version_no, -version_no)) over report as owner_id
    from updates
    window report as (partition by report_key)
)

select
    report_key, version_key, revision, file_no, "row", status, arrival_no, order_time, version_no, is_by_line,
    rewords_lines,
    owner_id as patient_id,
    version_no = current_no as is_current,
    case
        when patient_id != owner_id then 'misfiled'
        when version_no = whole_no then 'whole'
        when is_update and version_no > whole_no then 'update'
        when status = 'addendum' then 'addendum'
        else 'earlier'
    end as role
from roles
where current_no is not null

union all

select
    report_key, version_key, revision, file_no, "row", status, arrival_no, updated_utc, 1, false, false, patient_id,
    true, if(is_report, 'whole', 'addendum')
from loaded
where versions = 1 and (is_report or status = 'addendum')
