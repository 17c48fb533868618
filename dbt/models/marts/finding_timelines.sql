-- "No new nodules" says nothing of the old ones, so it ends no timeline.
with said as (
    select
        findings.*,
        coalesce(case organ when 'lung' then 'chest' when 'brain' then 'head' else organ end, reports.body_region)
            as body_region
    from (
        from {{ source('current', 'report_findings') }} union all from {{ source('current', 'further_findings') }}
    ) as findings
    inner join {{ source('current', 'reports') }} as reports using (report_key, patient_key)
    where
        findings.patient_key is not null
        and findings.report_time is not null
        and (is_present or change is distinct from 'new')
),

timelines as (
    select patient_key, concept, body_region, laterality, min(report_time) as first_seen, max(report_time) as last_seen
    from said
    where is_present
    group by all
)

select
    timelines.patient_key,
    timelines.concept,
    timelines.body_region,
    timelines.laterality,
    said.report_key,
    said.report_time,
    said.is_present,
    said.certainty,
    said.change,
    said.size_mm,
    timelines.first_seen,
    timelines.last_seen
from timelines
inner join said
    on timelines.patient_key = said.patient_key
    and timelines.concept = said.concept
    and timelines.body_region is not distinct from said.body_region
where
    said.report_time >= timelines.first_seen
    -- "No pneumothorax" speaks of both sides.
    and (
        said.laterality is not distinct from timelines.laterality
        or (not said.is_present and coalesce(said.laterality, 'bilateral') = 'bilateral')
    )
qualify row_number() over (
    partition by timelines.patient_key, timelines.concept, timelines.body_region, timelines.laterality, said.report_key
    order by said.is_present desc, said.laterality nulls last, said.organ nulls last
) = 1
