with limits as (
    select * from {{ source('night', 'asthma_limits') }}
),

notes as (
    select patient_key, min(report_time::date) as first_day, max(report_time::date) as last_day
    from {{ source('current', 'reports') }}
    where
        report_type = 'note' and patient_key is not null
        and report_time::date <= (select as_of from {{ source('night', 'run') }})
    group by patient_key
),

evidence as (
    select patient_key, report_key, report_time::date as day, criterion, role
    from {{ source('current', 'asthma_evidence') }}
    inner join notes using (patient_key)
    left join {{ ref('births') }} using (patient_key)
    where
        report_time::date <= last_day
        and (criterion != 'non_smoker' or birth_date + to_years((select non_smoker_age from limits)) <= report_time)
),

episodes as (
    select patient_key, day, min(report_key) as report_key
    from evidence
    group by patient_key, day
    having bool_or(role = 'wheeze') and bool_or(role = 'companion')
),

recurrences as (
    select later.patient_key, min(later.day) as day, min_by(later.report_key, later.day) as report_key
    from episodes as later
    inner join episodes as earlier on later.patient_key = earlier.patient_key
    cross join limits
    where
        later.day >= earlier.day + episodes_apart_min_days
        and later.day <= earlier.day + to_years(episodes_apart_max_years)
    group by later.patient_key
),

patients as (
    select
        patient_key,
        min(day) filter (role = 'diagnosis') as diagnosed,
        min_by(report_key, day) filter (role = 'diagnosis') as diagnosed_in,
        count(distinct criterion) filter (role = 'minor') >= (select minor_criteria from limits) as has_minor,
        min(day) filter (role = 'earlier_exclusion') as other_disease,
        bool_or(role = 'exclusion') or (bool_or(role = 'low_fev1') and not bool_or(role = 'normal_fev1')) as is_excluded
    from evidence
    group by patient_key
),

indexed as (
    select
        patient_key,
        least(diagnosed, recurrences.day) as index_date,
        if(diagnosed = index_date, diagnosed_in, recurrences.report_key) as report_key,
        if(diagnosed = index_date, 'physician_diagnosis', 'recurrent_wheeze') as rule,
        if(diagnosed is not null or has_minor, 'definite', 'probable') as certainty,
        is_excluded or coalesce(other_disease <= index_date, false) as is_ruled_out
    from patients
    left join recurrences using (patient_key)
    where index_date is not null
),

activity as (
    select
        patient_key, day, min(evidence.report_key) as report_key,
        (day + to_years((select remission_years from limits)))::date as quiet_from,
        lead(day) over (partition by patient_key order by day) as next_day,
        lead(min(evidence.report_key)) over (partition by patient_key order by day) as next_report_key
    from evidence
    inner join indexed using (patient_key)
    where not is_ruled_out and day >= index_date and role in ('diagnosis', 'wheeze', 'medication')
    group by patient_key, day
),

remissions as (
    select activity.* from activity inner join notes using (patient_key)
    where quiet_from <= last_day and coalesce(next_day > quiet_from, true)
),

changes as (
    select
        patient_key, 'negative' as status, first_day as status_date, null::varchar as report_key,
        if(is_ruled_out, 'excluded', 'criteria_not_met') as rule
    from notes left join indexed using (patient_key)
    where coalesce(is_ruled_out or first_day < index_date, true)
    union all
    select patient_key, 'positive', index_date, report_key, rule from indexed where not is_ruled_out
    union all
    select patient_key, 'remission', quiet_from, report_key, if(next_day is null, 'long_term_remission', 'quiet_years')
    from remissions
    union all
    select patient_key, 'relapse', next_day, next_report_key, 'event_after_remission'
    from remissions where next_day is not null
)

select
    changes.*,
    if(is_ruled_out, null, index_date) as index_date,
    if(is_ruled_out or status = 'negative', null, certainty) as certainty,
    status_date = max(status_date) over (partition by patient_key) as is_current
from changes
left join indexed using (patient_key)
