-- Every thing, and every diagnosis that is offered for one.
with named as (
    select finding_key, report_key, patient_key, report_time, concept, organ, laterality, is_present, certainty, change, size_mm
    from {{ source('current', 'findings') }}
    union
    select finding_key, report_key, patient_key, report_time, concept, organ, laterality, is_present, certainty, change, size_mm
    from {{ source('current', 'report_findings') }}
),

-- "No new nodules" says nothing of the old ones, so it ends no timeline.
said as (
    select
        named.*,
        case
            when named.organ in ('lung', 'pleura', 'mediastinum', 'heart') then 'chest'
            when named.organ = 'brain' then 'head'
            else coalesce(named.organ, reports.body_region)
        end as body_region,
        -- A thing that was ever measured has a timeline to itself.
        tracks.track_key
    from named
    inner join {{ source('current', 'reports') }} as reports using (report_key, patient_key)
    left join {{ ref('finding_track_keys') }} as keys using (finding_key, patient_key)
    left join (select track_key, patient_key from {{ ref('finding_tracks') }} where last_size_mm is not null) as tracks
        on coalesce(keys.track_key, named.finding_key) = tracks.track_key and named.patient_key = tracks.patient_key
    where
        named.concept is not null
        and named.patient_key is not null
        and named.report_time is not null
        and (named.is_present or named.change is distinct from 'new')
),

timelines as (
    select patient_key, concept, body_region, laterality, track_key, min(report_time) as first_seen, max(report_time) as last_seen
    from said
    where is_present
    group by all
),

exams as (
    select timelines.*, said.* exclude (patient_key, concept, body_region, laterality, track_key)
    from timelines
    inner join said
        on timelines.patient_key = said.patient_key
        and timelines.concept = said.concept
        and timelines.body_region is not distinct from said.body_region
        and timelines.laterality is not distinct from said.laterality
        and timelines.track_key is not distinct from said.track_key
    union all
    -- A denial speaks of every thing on its side, and "no pneumothorax" of both sides.
    select timelines.*, said.* exclude (patient_key, concept, body_region, laterality, track_key)
    from timelines
    inner join said
        on timelines.patient_key = said.patient_key
        and timelines.concept = said.concept
        and timelines.body_region is not distinct from said.body_region
    where
        not said.is_present
        and said.track_key is null
        and (coalesce(said.laterality, 'bilateral') = 'bilateral' or said.laterality = timelines.laterality)
)

select
    patient_key, concept, body_region, laterality, report_key, report_time, is_present, certainty, change, size_mm,
    first_seen, last_seen, track_key
from exams
where report_time >= first_seen
qualify row_number() over (
    partition by patient_key, concept, body_region, laterality, track_key, report_key
    order by is_present desc, change in ('new', 'increased') desc nulls last, finding_key
) = 1
