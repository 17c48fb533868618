-- Each step's status, which moves with the day and with people's decisions.
with decisions as (
    select * from {{ source('night', 'decisions') }}
),

exams as (
    select exams.*, coalesce(decisions.status = 'confirmed' and decisions.exam_key = exams.exam_key, false) as is_confirmed
    from {{ ref('step_exams') }} as exams
    left join decisions using (follow_up_key)
    where is_confirmed or not coalesce(list_contains(split(decisions.rejected_exams, ' '), exams.exam_key), false)
),

completions as (
    select exams.* from exams
    inner join {{ ref('tracked_steps') }} as steps using (follow_up_key)
    left join decisions using (follow_up_key)
    where fit = 'fits' or (is_confirmed and decisions.advice_version = steps.advice_version)
    qualify row_number() over (partition by follow_up_key order by exam_time, exams.exam_key) = 1
),

misfits as (
    select * from exams
    where fit != 'fits'
    qualify row_number() over (partition by follow_up_key order by fit = 'near' desc, exam_time desc, exam_key) = 1
),

judged as (
    select
        steps.*,
        run.as_of,
        -- A decision holds for the advice that the person saw.
        coalesce(decisions.advice_version = steps.advice_version, true) as is_decision_current,
        if(is_decision_current and decisions.status in ('closed', 'dismissed'), decisions.status, null) as decision,
        case
            when steps.is_amended then 'superseded'
            when steps.patient_key is null or due_date is null then 'untracked'
            when completions.exam_time <= coalesce(superseded_time, completions.exam_time) then 'completed'
            when superseded_time is not null then 'superseded'
            when death_date <= as_of then 'lapsed'
            when as_of < window_start then 'pending'
            when as_of <= window_end then 'due'
            else 'overdue'
        end as status_by_reports,
        status_by_reports in ('pending', 'due', 'overdue') as is_unmet,
        if(status_by_reports = 'completed', completions.exam_key, null) as completed_by,
        if(status_by_reports = 'completed', completions.exam_time, null) as completed_time,
        completions.is_confirmed,
        if(is_unmet and misfits.fit = 'near', misfits.exam_key, null) as possibly_completed_by,
        misfits.misfit,
        if(steps.is_amended, steps.report_key, successors.superseded_by) as successor,
        successors.is_declined,
        decisions.decided_by,
        decisions.decided_at,
        decisions.reason as decision_reason
    from {{ ref('tracked_steps') }} as steps
    cross join {{ source('night', 'run') }} as run
    left join completions using (follow_up_key)
    left join misfits using (follow_up_key)
    left join {{ ref('step_successors') }} as successors using (follow_up_key)
    left join decisions using (follow_up_key)
)

select
    * exclude (is_decision_current, decision, is_unmet, is_confirmed, misfit, successor, is_declined, is_amended, death_date),
    coalesce(decision, status_by_reports) as status,
    case
        when decision is not null then 'A person ' || decision || ' it.'
        when is_amended then 'An addendum cancels or replaces it.'
        when status_by_reports = 'untracked' then 'The report has no date or no patient.'
        when status_by_reports = 'completed' then if(is_confirmed, 'A person confirmed the exam.', 'A later exam fits.')
        when status_by_reports = 'superseded' then if(is_declined, 'A later report calls it off.', 'A later report advises anew.')
        when status_by_reports = 'lapsed' then 'The patient has died.'
        when not is_decision_current then 'It is open again: ' || coalesce(last_change, 'the advice changed') || '.'
        when misfit is not null then 'A later exam ' || misfit || '.'
        when closed_by is null and not is_closed_by_biopsy then 'Only a person can close it.'
        else 'No later exam fits.'
    end as status_reason,
    decision is not null and coalesce(decided_at::date >= window_start, false) as was_decided_when_due,
    case
        when completed_time::date < window_start then 'early'
        when completed_time::date <= window_end then 'in_window'
        when completed_time is not null then 'late'
    end as timing,
    if(status_by_reports = 'superseded', successor, null) as superseded_by
from judged
