-- The items with people's actions since the last run, as follow_ups.sql will have them after the next. Until then, a
-- step whose exam a person has rejected is judged by its dates alone.
select
    items.* replace (
        coalesce(d.decided_by, items.decided_by) as decided_by,
        coalesce(d.decided_at, items.decided_at) as decided_at,
        coalesce(d.reason, items.decision_reason) as decision_reason,
        if(list_contains(rejected, completed_by), null, coalesce(completed_by, confirmed)) as completed_by,
        if(list_contains(rejected, possibly_completed_by), null, possibly_completed_by) as possibly_completed_by,
        if(d.decided_at > items.decided_at or items.decided_at is null and d.status is not null, null, status_reason)
            as status_reason
    ),
    d.assigned_to,
    d.note,
    d.history,
    if(d.snoozed_version = items.advice_version, d.snoozed_until, null) as snoozed_until,
    case
        when decision in ('closed', 'dismissed') then decision
        when decision is null and published_status in ('closed', 'dismissed') then published_status
        when confirmed is not null then 'completed'
        when not list_contains(rejected, coalesce(completed_by, ''))
            and coalesce(status_by_reports, published_status) not in ('closed', 'dismissed')
            then coalesce(status_by_reports, published_status)
        when due_date is null then 'untracked'
        when as_of < window_start then 'pending'
        when as_of <= window_end then 'due'
        else 'overdue'
    end as status,
    concat_ws('.', items.advice_version, coalesce(d.change_count, 0), status_by_reports, possibly_completed_by) as stamp
from {items} as items
left join decisions as d on key = d.follow_up_key,
lateral (
    select
        if(d.advice_version = items.advice_version, d.status, null) as decision,
        if(decision = 'confirmed', d.exam_key, null) as confirmed,
        coalesce(split(d.rejected_exams, ' '), []) as rejected
)
