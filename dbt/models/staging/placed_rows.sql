{{ config(materialized='table') }}

-- Which report each of tonight's rows belongs to, and which rows are parts of one version.
with recursive sent as (
    select
        file_no, "row", line, institution, report_id, long_report_id, document_id, parent_document_id, document_version,
        version_key, patient_id, status, updated_utc, exam, hash(text) as text_hash,
        if(is_time_inferred, null, report_time::date) as exam_day
    from {{ source('lake', 'arrivals') }}
),

earlier as (
    select
        institution, report_id, long_report_id, document_id, parent_document_id, version_key, revision, file_no, "row",
        status, exam, if(is_time_inferred, null, report_time::date) as exam_day
    from {{ source('lake', 'touched_versions') }}
    where report_key in (select report_key from {{ source('lake', 'touched_reports') }})
),

-- Of namesakes, such as files of one name in two folders, the first to arrive has the short id.
first_namesakes as (
    select
        institution,
        report_id,
        min_by(long_report_id, (revision is null, revision, file_no, "row")) as long_report_id,
        list(version_key) as version_keys
    from (select * from earlier union all by name select * from sent)
    where contains(long_report_id, '/') or long_report_id = report_id
    group by all
),

-- The exams that an id has been used for. A final report of another exam on another day is no version of theirs.
known_exams as (
    select institution, report_id, list(exam_day) as days, list(lower(exam)) as exams
    from (
        select * from (select * from earlier union all by name select * from sent)
        where exam_day is not null and exam is not null and status in ('final', 'corrected')
        qualify revision is not null or row_number() over (
            partition by institution, report_id order by revision nulls last, file_no, "row"
        ) = 1
    )
    group by all
),

earlier_ids as (
    select distinct institution, report_id from earlier
),

-- A document keeps its report when its exam is renamed.
earlier_documents as (
    select institution, document_id, split_part(report_id, '/', 1) as short_id, min(report_id) as report_id
    from earlier
    where document_id is not null
    group by all
),

-- A document that comes later than its replacement or addendum joins their report.
awaited_documents as (
    select institution, parent_document_id as document_id, list(distinct report_id order by report_id) as report_ids
    from earlier
    where parent_document_id != earlier.document_id
    group by all
),

named as (
    select
        sent.* replace (
            coalesce(
                same_document.report_id,
                same_long_id.report_id,
                if(list_contains(awaited.report_ids, sent.report_id), null, awaited.report_ids[1]),
                same_day.report_id,
                case
                    when not contains(sent.long_report_id, '/') then null
                    -- An early message may lack the accession that a later one has.
                    when starts_with(sent.long_report_id || '/', namesake.long_report_id || '/')
                        and contains(namesake.long_report_id, '/') then null
                    when starts_with(namesake.long_report_id, sent.long_report_id || '/') then null
                    -- A file that is named by a number, and says the same, is a copy.
                    when regexp_matches(sent.report_id, '\d{3}') and namesake.version_keys[1] = sent.version_key then null
                    else sent.long_report_id
                end,
                if(
                    sent.status = 'final' and sent.document_id is null
                    and not list_contains(known_exams.days, sent.exam_day)
                    and not list_contains(known_exams.exams, lower(sent.exam)),
                    sent.report_id || '/' || sent.exam_day,
                    sent.report_id
                )
            ) as report_id
        ),
        sent.report_id as sent_report_id
    from sent
    left join first_namesakes as namesake using (institution, report_id)
    left join known_exams using (institution, report_id)
    left join earlier_documents as same_document
        on sent.institution = same_document.institution
        and sent.document_id = same_document.document_id
        and sent.report_id = same_document.short_id
    left join awaited_documents as awaited
        on sent.institution = awaited.institution and sent.document_id = awaited.document_id
    left join earlier_ids as same_long_id
        on sent.institution = same_long_id.institution and sent.long_report_id = same_long_id.report_id
    left join earlier_ids as same_day
        on sent.institution = same_day.institution and sent.report_id || '/' || sent.exam_day = same_day.report_id
),

known_documents as (
    select institution, document_id from earlier
    union
    select institution, document_id from sent
),

first_documents as (
    select institution, document_id, report_id from earlier where document_id is not null
    union
    select institution, document_id, report_id from named
    where
        document_id is not null
        and document_id is distinct from parent_document_id
        and not exists (
            select 1 from known_documents as parent
            where parent.institution = named.institution and parent.document_id = named.parent_document_id
        )
),

documents as (
    -- One that replaces or adds to another belongs to that one's report, however long the chain.
    select * from first_documents
    union
    select child.institution, child.document_id, documents.report_id
    from named as child
    inner join documents on child.institution = documents.institution and child.parent_document_id = documents.document_id
),

parents as (
    select institution, document_id as parent_document_id, list(report_id order by report_id) as report_ids
    from documents
    group by all
),

related as (
    select
        named.* replace (
            if(list_contains(report_ids, report_id), report_id, coalesce(report_ids[1], report_id)) as report_id
        )
    from named
    left join parents using (institution, parent_document_id)
),

repeated as (
    select * from related
    qualify count(*) over (partition by file_no, institution, report_id) > 1 or report_id != sent_report_id
),

-- Rows of one file are of one version when no status, time, version number or predecessor says that one of them is later.
grouped as (
    select
        *,
        (
            institution, report_id, status, updated_utc, document_version,
            if(status = 'final' and parent_document_id != document_id, document_id, null),
            coalesce(patient_id, first_value(patient_id ignore nulls) over in_order),
            count(*) filter (status in ('corrected', 'withdrawn')) over (
                partition by file_no, institution, report_id order by line range between unbounded preceding and 1 preceding
            )
        ) as version
    from repeated
    window in_order as (partition by file_no, institution, report_id order by "row")
),

compared as (
    select
        *,
        status in ('preliminary', 'final', 'corrected')
            and count(distinct text_hash) over (partition by file_no, version) > 1 as is_among_texts,
        first_value(exam_day ignore nulls) over (partition by file_no, version order by "row") as first_exam_day
    from grouped
),

-- Texts of two different days are two reports, and others are parts of one.
parted as (
    select
        * replace (
            if(is_among_texts and exam_day != first_exam_day, report_id || '/' || exam_day, report_id) as report_id
        )
    from compared
)

select
    file_no,
    "row",
    report_id,
    left(sha256('report' || chr(31) || institution || chr(31) || report_id), 20) as report_key,
    if(
        is_among_texts and count(*) over (partition by file_no, version, report_id) > 1,
        max("row") over (partition by file_no, version, report_id),
        null
    ) as version_row
from parted
