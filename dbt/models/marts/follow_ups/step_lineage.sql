-- Which of last night's follow-ups each of tonight's steps is. A step keeps its key, and with it a person's decision,
-- only when each of the two is the other's best match within the report.
{% set crowded = 30 %}
{% set wording = 'row(advice, concept, laterality, site, size_mm)::varchar' %}

with steps as (
    select steps.*, reports.status as report_status
    from {{ source('touched', 'advised_steps') }} as steps
    inner join {{ source('touched', 'reports') }} as reports using (report_key)
    where not steps.is_declined and report_key in (select report_key from {{ source('published', 'follow_ups') }})
),

earlier_steps as (
    select * from {{ source('published', 'follow_ups') }} where report_key in (select report_key from steps)
),

-- Where nothing has changed, each step is its own best match, and need not be compared with all the others.
unchanged_reports as (
    select report_key, true as is_unchanged
    from steps
    left join earlier_steps as earlier using (report_key, step_key)
    group by report_key
    having bool_and(coalesce(
        steps.text_key = earlier.text_key and steps.report_time is not distinct from earlier.report_time
        and steps.patient_key is not distinct from earlier.patient_key,
        false
    ))
),

both_nights as (
    select report_key, step_key as key, sentence_no, {{ wording }} as wording, true as is_tonight from steps
    union all
    select report_key, follow_up_key, sentence_no, {{ wording }}, false from earlier_steps
),

-- Of a report's very many steps, one is compared with those of the same wording or, if that has changed, with the others
-- whose wording has. And among those only with the nearest in order, so 3,000 steps do not make nine million pairs.
grouped as (
    select
        *,
        case
            when count(*) over (partition by report_key) <= 2 * {{ crowded }} then null
            when count(distinct is_tonight) over (partition by report_key, wording) = 2 then wording
            else 'changed'
        end as among
    from both_nights
    anti join unchanged_reports using (report_key)
),

neighbourhoods as (
    select
        key, is_tonight, among,
        row_number() over (partition by report_key, is_tonight, among order by sentence_no, key) // {{ crowded }} as stretch
    from grouped
    where among is not null
),

pairs as (
    select
        steps.step_key,
        earlier.follow_up_key,
        -- A merge of two records moves a report too, but leaves it the same person's.
        steps.report_status = 'corrected' and steps.patient_key is distinct from earlier.patient_key as is_moved,
        is_moved or steps.text_key != earlier.text_key or steps.report_time is distinct from earlier.report_time
            as is_corrected,
        coalesce(lower(steps.test) = lower(earlier.test), false) as has_same_words,
        has_same_words
            or coalesce(steps.closed_by = earlier.closed_by, steps.kind = earlier.kind, steps.test is null and earlier.test is null)
            as has_same_test,
        coalesce(list_has_any(split(steps.body_region, ' '), split(earlier.body_region, ' ')), false) as has_same_part,
        coalesce(steps.laterality = earlier.laterality, true) as has_same_side,
        -- Release 0.1.0 did not keep the sentence, and numbered sentences a little otherwise.
        coalesce(steps.advice = earlier.advice, abs(steps.sentence_no - earlier.sentence_no) <= 2) as has_same_sentence,
        steps.due_date is not distinct from earlier.due_date as has_same_date,
        (
            steps.step_key is distinct from earlier.step_key or is_corrected,
            not has_same_test,
            not has_same_part,
            not has_same_side,
            abs(steps.due_date - earlier.due_date),
            steps.size_mm is distinct from earlier.size_mm,
            not has_same_sentence,
            abs(steps.sentence_no - earlier.sentence_no)
        ) as distance,
        case
            when not is_corrected then null
            when is_moved then 'the report was corrected to another patient'
            when not has_same_test or (earlier.kind is not null and steps.contrast is distinct from earlier.contrast)
                then 'the test changed'
            when
                not has_same_side or steps.concept != earlier.concept or steps.size_mm != earlier.size_mm
                or (
                    earlier.kind is not null
                    and (steps.body_region, steps.site, steps.category, steps.size_mm)
                    is distinct from (earlier.body_region, earlier.site, earlier.category, earlier.size_mm)
                )
                then 'the finding changed'
            when
                (earlier.is_conditional and not steps.is_conditional)
                or (steps.criticality = 'important' and earlier.criticality != 'important' and not has_same_sentence)
                then 'the urgency changed'
            when not has_same_date then 'the due date changed'
        end as correction,
        coalesce(earlier.advice_version, 1) + (correction is not null)::integer as advice_version,
        coalesce(correction, earlier.last_change) as last_change
    from (
        select steps.*, if(is_unchanged, step_key, coalesce(among, '')) as only_match, coalesce(stretch, 0) as stretch
        from steps
        left join unchanged_reports using (report_key)
        left join neighbourhoods on step_key = key and is_tonight
    ) as steps
    inner join (
        select
            earlier_steps.*,
            if(is_unchanged, step_key, coalesce(among, '')) as only_match,
            unnest(if(among is null, [0], [stretch - 1, stretch, stretch + 1])) as stretch
        from earlier_steps
        left join unchanged_reports using (report_key)
        left join neighbourhoods on follow_up_key = key and not is_tonight
    ) as earlier using (report_key, only_match, stretch)
    where
        if(
            is_corrected,
            has_same_test or has_same_part,
            steps.step_key = earlier.step_key
            or (
                has_same_test and has_same_side and (has_same_part or has_same_words or steps.concept = earlier.concept)
                and (has_same_sentence or has_same_date) and steps.source = coalesce(earlier.source, 'advice')
            )
        )
)

select step_key, follow_up_key, advice_version, last_change
from pairs
qualify
    row_number() over (partition by step_key order by distance, follow_up_key) = 1
    and row_number() over (partition by follow_up_key order by distance, step_key) = 1
