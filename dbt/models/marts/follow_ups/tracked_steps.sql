-- Every step under a key that lasts: tonight's steps, and earlier ones that a new model no longer finds.
{% set carried %}
    report_key, sentence_no, institution, report_time, modality, advice, category, criticality, is_conditional, test,
    closed_by, contrast, protocol, body_region, exam_side, reason, concept, laterality, site, size_mm, time_rule,
    earliest_date, window_start, due_date, window_end
{% endset %}

with reports as (
    select report_key, patient_key, death_date from {{ source('touched', 'reports') }}
),

earlier as (
    select * from {{ source('published', 'follow_ups') }} semi join reports using (report_key)
),

extracted as (
    select
        coalesce(
            lineage.follow_up_key,
            if(step_key in (select follow_up_key from earlier), left(md5(step_key || text_key), 20), step_key)
        ) as follow_up_key,
        coalesce(lineage.advice_version, 1) as advice_version,
        lineage.last_change,
        {{ carried }}, step_key, finding_key, kind, source, is_closed_by_biopsy, is_amended, text_key,
        true as is_still_extracted
    from {{ source('touched', 'advised_steps') }}
    left join {{ ref('step_lineage') }} as lineage using (step_key)
    where not is_declined
),

-- Set apart, so that a report's text is searched only for the few steps that are missing.
missing as materialized (
    select * from earlier where follow_up_key not in (select follow_up_key from extracted)
),

texts as materialized (
    select report_key, text, md5(text) as whole_text_key
    from {{ source('touched', 'reports') }}
    where report_key in (select report_key from missing)
),

-- A step that is open or decided outlives the model that found it. It goes when its words leave the report.
no_longer_extracted as (
    select
        follow_up_key,
        coalesce(advice_version, 1) as advice_version,
        last_change,
        {{ carried }},
        coalesce(kind, if(closed_by is null, 'other', 'imaging')) as kind,
        coalesce(source, 'advice') as source,
        coalesce(is_closed_by_biopsy, false) as is_closed_by_biopsy,
        false as is_amended,
        whole_text_key as text_key,
        false as is_still_extracted
    from missing
    inner join texts using (report_key)
    where
        (
            status in ('pending', 'due', 'overdue')
            or not is_still_extracted
            or follow_up_key in (select follow_up_key from {{ source('night', 'decisions') }})
        )
        and (whole_text_key = missing.text_key or contains(texts.text, coalesce(advice, if(not is_still_extracted, test, null))))
),

deaths as (
    select patient_key, min(death_date) as death_date from reports group by patient_key
)

select steps.*, reports.patient_key, deaths.death_date
from (select * from extracted union all by name select * from no_longer_extracted) as steps
inner join reports using (report_key)
left join deaths on reports.patient_key = deaths.patient_key
