-- A step that a person closed once it was due stays in `advised`, so closing steps cannot raise the rate.
select
    institution,
    modality,
    criticality,
    date_trunc('month', report_time)::date as month,
    count(*) as advised,
    count(*) filter (status_by_reports = 'completed') as completed,
    count(*) filter (completed_time::date - due_date between -30 and 60) as timely,
    count(*) filter (status = 'due') as due,
    count(*) filter (status = 'overdue') as overdue,
    count(*) filter (status in ('closed', 'dismissed') and status_by_reports != 'completed') as closed_without_exam,
    completed / advised as rate
from {{ ref('follow_ups') }}
where
    kind in ('imaging', 'biopsy')
    and not is_conditional
    and (
        status_by_reports = 'completed'
        or status in ('due', 'overdue')
        or (was_decided_when_due and status_by_reports in ('due', 'overdue'))
    )
group by 1, 2, 3, 4
