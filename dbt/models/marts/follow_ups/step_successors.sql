-- The first later report that cancels a step, or advises anew on the same finding.
with steps as not materialized (
    select * from {{ touched_rows(ref('tracked_steps')) }}
),

later as not materialized (
    select * from {{ source('touched', 'advised_steps') }}
    where not is_amended and report_time::date <= (select as_of from {{ source('night', 'run') }})
),

{# `alike` must name each column of a later step that the rules below read. #}
{{ shortlist(
    'steps', 'later', key='step_key', few=1,
    alike=[
        'body_region', 'kind', 'closed_by', 'is_minor', 'concept', 'laterality', 'exam_side', 'site', 'size_mm', 'change',
        'is_cancelling', 'is_declined', 'is_conditional'
    ],
    since=['report_time + interval 1 microsecond'],
) }},

pairs as (
    select
        steps.follow_up_key,
        steps.patient_key,
        later.report_key,
        later.report_time,
        later.is_declined,
        if(
            later.closed_by is null,
            later.kind = steps.kind,
            list_has_any(split(later.closed_by, ' '), split(steps.closed_by, ' '))
            and (not later.is_minor or later.closed_by = steps.closed_by)
        ) as is_same_test,
        later.concept = steps.concept
            and later.laterality is not distinct from steps.laterality
            and later.change is distinct from 'new'
            -- One of half the size is another, unless it is said to have shrunk.
            and coalesce(2 * later.size_mm > steps.size_mm or later.change is not distinct from 'decreased', true)
            -- One report may place the finding more exactly than the other, but not elsewhere.
            and coalesce(
                list_has_all(split(later.site, ' '), split(steps.site, ' '))
                or list_has_all(split(steps.site, ' '), split(later.site, ' ')),
                true
            ) as is_same_finding
    from listed_steps as steps
    inner join listed_later as later
        on steps.patient_key = later.patient_key and steps.body_region = later.body_region and steps.listed_as = later.listed_as
    where
        later.report_time > steps.report_time
        and case
            -- "The CT that was advised is no longer needed" need not name the finding.
            when later.is_cancelling and is_same_test
                then coalesce(coalesce(later.exam_side, later.laterality) = steps.laterality, true)
            when not coalesce(is_same_finding, false) then false
            -- To decline one test is not to decline another.
            when later.is_declined then coalesce(is_same_test, later.kind is null and steps.kind = 'imaging')
            -- Advice on a condition, a radiograph or a consultation replaces no CT, and a CT no biopsy.
            when later.is_conditional and not steps.is_conditional then false
            when steps.kind = 'imaging' then is_same_test or not later.is_minor
            else steps.kind = 'biopsy' and later.kind = 'biopsy'
        end
)

select
    follow_up_key,
    any_value(patient_key) as patient_key,
    min_by(report_key, (report_time, report_key)) as superseded_by,
    min(report_time) as superseded_time,
    min_by(is_declined, (report_time, report_key, is_declined)) as is_declined
from pairs
group by follow_up_key
