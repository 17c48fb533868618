select
    institution,
    modality,
    criticality,
    date_trunc('month', report_time)::date as month,
    count(*) as advised,
    count(*) filter (status = 'completed') as completed,
    count(*) filter (completed_time::date - due_date between -30 and 60) as timely,
    count(*) filter (status = 'due') as due,
    count(*) filter (status = 'overdue') as overdue,
    completed / advised as rate
from {{ ref('follow_ups') }}
where status in ('completed', 'due', 'overdue') and not is_conditional
group by 1, 2, 3, 4
