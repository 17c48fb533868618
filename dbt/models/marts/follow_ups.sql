with extracted as (
    select * exclude (is_declined, change, is_minor), true as is_still_extracted
    from {{ source('current', 'advised_steps') }}
    where not is_declined
),

-- An open item that a new model no longer finds stays. One goes only when its report is withdrawn or its text changes.
dropped as (
    select earlier.* replace (reports.patient_key as patient_key, false as is_still_extracted)
    from {{ source('published', 'follow_ups') }} as earlier
    inner join {{ source('current', 'reports') }} as reports using (report_key)
    where
        earlier.follow_up_key not in (select follow_up_key from extracted)
        and (earlier.status in ('pending', 'due', 'overdue') or not earlier.is_still_extracted)
        and earlier.report_key not in (
            select report_key from {{ source('arrived', 'reports') }} as arrived
            inner join {{ source('published', 'follow_ups') }} as known using (report_key)
            where md5(arrived.text) != known.text_key
        )
),

steps as (
    select
        follow_up_key, report_key, sentence_no, institution, patient_key, report_time, modality, criticality,
        is_conditional, test, closed_by, body_region, exam_side, reason, concept, laterality, site, size_mm,
        earliest_date, window_start, due_date, window_end, text_key, is_still_extracted,
        (select as_of from {{ source('night', 'run') }}) as as_of
    from (select * from extracted union all by name select * from dropped)
),

completions as (
    select
        steps.follow_up_key,
        min_by(exams.report_key, (exams.report_time, exams.report_key)) as completed_by,
        min(exams.report_time) as completed_time
    from steps
    inner join {{ source('current', 'exam_scopes') }} as exams on steps.patient_key = exams.patient_key
    where
        (
            exams.report_time > steps.report_time
            -- Where an extract has dates and no times, an emergency's next exam has the same one.
            or (exams.report_time = steps.window_start and exams.modality != steps.modality)
        )
        and exams.report_time::date between steps.earliest_date and steps.as_of
        and list_contains(split(steps.closed_by, ' '), exams.modality)
        and list_has_all(split(exams.covers, ' '), split(steps.body_region, ' '))
        and coalesce(exams.exam_side = steps.exam_side, true)
    group by steps.follow_up_key
),

successors as (
    select
        steps.follow_up_key,
        min_by(later.report_key, (later.report_time, later.report_key)) as superseded_by,
        min(later.report_time) as superseded_time
    from steps
    inner join {{ source('current', 'advised_steps') }} as later
        on steps.patient_key = later.patient_key and steps.concept = later.concept
    where
        later.report_time > steps.report_time
        and later.report_time::date <= steps.as_of
        and later.laterality is not distinct from steps.laterality
        and later.body_region = steps.body_region
        and later.change is distinct from 'new'
        -- One of half the size is another, unless it is said to have shrunk.
        and coalesce(2 * later.size_mm > steps.size_mm or later.change is not distinct from 'decreased', true)
        -- One report may place the finding more exactly than the other, but not elsewhere.
        and coalesce(
            list_has_all(split(later.site, ' '), split(steps.site, ' '))
            or list_has_all(split(steps.site, ' '), split(later.site, ' ')),
            true
        )
        -- To decline one test is not to decline another, and a radiograph or a consultation replaces no CT.
        and (not (later.is_declined or later.is_minor) or coalesce(later.closed_by = steps.closed_by, later.is_declined))
    group by steps.follow_up_key
),

judged as (
    select
        steps.*,
        case
            when decisions.status in ('closed', 'dismissed') then decisions.status
            when steps.patient_key is null or due_date is null or closed_by is null then 'untracked'
            when completed_time <= coalesce(superseded_time, completed_time) then 'completed'
            when superseded_time is not null then 'superseded'
            when as_of < window_start then 'pending'
            when as_of <= window_end then 'due'
            else 'overdue'
        end as outcome,
        completed_by,
        completed_time,
        superseded_by,
        decisions.decided_by,
        decisions.decided_at,
        decisions.reason as decision_reason
    from steps
    left join completions using (follow_up_key)
    left join successors using (follow_up_key)
    left join {{ source('night', 'decisions') }} as decisions using (follow_up_key)
)

select
    * exclude (outcome, completed_by, completed_time, superseded_by),
    outcome as status,
    if(outcome = 'completed', completed_by, null) as completed_by,
    if(outcome = 'completed', judged.completed_time, null) as completed_time,
    case
        when outcome != 'completed' then null
        when judged.completed_time::date < window_start then 'early'
        when judged.completed_time::date <= window_end then 'in_window'
        else 'late'
    end as timing,
    if(outcome = 'superseded', superseded_by, null) as superseded_by
from judged
