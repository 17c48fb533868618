with linked as (
    select finding_key, track_key from {{ touched_rows(ref('finding_track_keys')) }}
    union
    select track_key, track_key from {{ touched_rows(ref('finding_track_keys')) }}
),

seen_again as materialized (
    select
        track_key,
        any_value(patient_key) as patient_key,
        last(concept order by report_time, report_key) filter (concept is not null) as concept,
        any_value(organ) as organ,
        last(site order by report_time, report_key) filter (site is not null) as site,
        last(laterality order by report_time, report_key) filter (laterality is not null) as laterality,
        last(composition order by report_time, report_key) filter (composition is not null) as composition,
        count(*) filter (is_present) as exams,
        min(report_time) filter (is_present) as first_seen,
        max(report_time) filter (is_present) as last_seen,
        last(finding_key order by report_time, report_key) filter (is_present) as last_finding_key,
        last(modality order by report_time, report_key) filter (is_present) as last_modality,
        first(size_mm order by report_time, report_key) filter (size_mm is not null) as first_size_mm,
        last(size_mm order by report_time, report_key) filter (size_mm is not null) as last_size_mm,
        count(size_mm) as sizes,
        date_diff('day', min(report_time) filter (size_mm is not null), max(report_time) filter (size_mm is not null))
            as days_measured,
        bool_or(not is_present) as has_resolved
    from {{ ref('finding_sightings') }}
    inner join linked using (finding_key)
    group by track_key
    having bool_or(is_present)
),

-- Most things are seen once. Their tracks need no grouping, which would take far more memory than they do.
tracks as not materialized (
    select * from seen_again
    union all by name
    select
        finding_key as track_key, patient_key, concept, organ, site, laterality, composition, 1 as exams,
        report_time as first_seen, report_time as last_seen, finding_key as last_finding_key, modality as last_modality,
        size_mm as first_size_mm, size_mm as last_size_mm, (size_mm is not null)::integer as sizes, false as has_resolved
    from {{ ref('finding_sightings') }}
    anti join linked using (finding_key)
    where is_present
),

-- "No new effusion" and "no acute fracture" say nothing of the old one.
denials as (
    select patient_key, concept, organ, site, laterality, modality, max(report_time) as last_denied
    from {{ source('touched', 'findings') }}
    where certainty = 'certainly_negative' and change is distinct from 'new' and acuity is null
    group by all
),

-- A measured lesion is gone only when a report says so, since "no nodules" is often a template's line, or a radiograph's.
denied_tracks as (
    select tracks.track_key
    from tracks
    semi join denials
        on tracks.patient_key = denials.patient_key
        and tracks.concept = denials.concept
        and denials.last_denied > tracks.last_seen
        and denials.modality is not distinct from tracks.last_modality
        and denials.organ is not distinct from tracks.organ
        and (denials.site is null or denials.site = tracks.site)
        and (coalesce(denials.laterality, 'bilateral') = 'bilateral' or denials.laterality = tracks.laterality)
    where tracks.sizes = 0
)

select
    track_key, patient_key, concept, organ, site, laterality, composition, exams, first_seen, last_seen, last_finding_key,
    first_size_mm, last_size_mm,
    case when sizes > 1 then round(last_size_mm - first_size_mm, 3) end as growth_mm,
    -- Schwartz 1961, for a sphere: its volume goes with the cube of its diameter.
    case
        when last_size_mm > first_size_mm and first_size_mm > 0 and days_measured > 0
            then round(days_measured * ln(2) / (3 * ln(last_size_mm / first_size_mm)), 1)
    end as volume_doubling_days,
    has_resolved or track_key in (select track_key from denied_tracks) as is_gone
from tracks
