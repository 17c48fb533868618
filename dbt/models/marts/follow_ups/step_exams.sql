-- Each later exam of the same part, and whether it completes the step. A wrongly closed step is the worst error, so an
-- exam completes one only when nothing speaks against it.
{% set kept = 5 %}  {# A person may reject an exam that fits, so a few are kept. #}

with steps as not materialized (
    select
        *,
        split(body_region, ' ') as parts,
        coalesce(split(protocol, ' '), []) as protocols,
        coalesce(split(closed_by, ' '), []) as modalities
    from {{ touched_rows(ref('tracked_steps')) }}
    where closed_by is not null or is_closed_by_biopsy
),

exams as not materialized (
    select * replace (
        split(modalities, ' ') as modalities,
        split(covers, ' ') as covers,
        coalesce(split(described, ' '), []) as described,
        coalesce(split(not_seen, ' '), []) as not_seen,
        coalesce(split(protocols, ' '), []) as protocols
    )
    from {{ source('touched', 'exam_scopes') }}
    where report_time::date <= (select as_of from {{ source('night', 'run') }})
),

{# `alike` must name each column of an exam that the rules below read, and `since` each time at which they change. #}
{{ shortlist(
    'steps', 'exams', key='report_key', few=kept,
    alike=[
        'kind', 'modality', 'modalities', 'covers', 'described', 'not_seen', 'protocols', 'contrast', 'exam_side', 'was_done'
    ],
    since=['window_start::timestamp', 'report_time + interval 1 microsecond', 'earliest_date::timestamp'],
) }},

judged as (
    select
        steps.follow_up_key,
        steps.patient_key,
        exams.report_key as exam_key,
        exams.report_time as exam_time,
        exams.kind = 'biopsy' or list_has_any(steps.modalities, exams.modalities) as is_advised_test,
        case
            when not exams.was_done then 'was not done'
            when exams.report_time::date < steps.earliest_date then 'came too early'
            when not is_advised_test then 'is another test'
            when not list_has_all(exams.covers, steps.parts) then 'covers only some of the parts'
            when list_bool_or([
                list_contains(steps.parts, split_part(part, ':', 1))
                and (split_part(part, ':', 2) = '' or coalesce(steps.laterality in (split_part(part, ':', 2), 'bilateral'), true))
                for part in exams.not_seen
            ]) then 'says that the part was not seen or cannot be judged'
            when not list_has_all(exams.described, steps.parts) then 'does not speak of the part'
            when exams.kind = 'biopsy' then null
            when exams.modality not in ('CT', 'MR') and steps.protocols = [] then null
            when steps.contrast is not null and exams.contrast is null then 'does not say that contrast was given'
            when steps.contrast is not null and exams.contrast = 'without' then 'lacks the advised contrast'
            when not list_has_all(exams.protocols, steps.protocols) then 'lacks the advised protocol'
            -- An MRI with contrast starts without it, and so does a protocol that calls for both.
            when
                steps.contrast = 'with_and_without' and exams.contrast = 'with'
                and exams.modality = 'CT' and steps.protocols = []
                then 'lacks the advised contrast'
        end as misfit
    from listed_steps as steps
    inner join listed_later as exams on steps.patient_key = exams.patient_key and steps.listed_as = exams.listed_as
    where
        (
            exams.report_time > steps.report_time
            -- Where an extract has dates and no times, an emergency's next exam has the same one.
            or (exams.report_time = steps.window_start and exams.modality != steps.modality)
        )
        and list_has_any(exams.covers, steps.parts)
        and coalesce(exams.exam_side = steps.exam_side, true)
        and if(
            exams.kind = 'biopsy',
            steps.is_closed_by_biopsy,
            is_advised_test or (steps.closed_by is not null and exams.modality in ('CT', 'MR', 'PT'))
        )
)

select
    follow_up_key,
    patient_key,
    exam_key,
    exam_time,
    case when misfit is null then 'fits' when misfit in ('was not done', 'came too early') then 'no' else 'near' end as fit,
    misfit
from judged
qualify row_number() over (partition by follow_up_key, fit order by exam_time, exam_key) <= {{ kept }}
