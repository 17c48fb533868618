-- Pairs of an earlier and a later finding that could be one thing, with points for each thing that speaks for it.
{% set crowded = 30 %}

-- Among many lesions of one organ, only those of the same size or number are compared. So 500 do not make 250,000 pairs.
with keyed as not materialized (
    select *, 'few' as shared from {{ ref('repeated_sightings') }} where alike_in_exam <= {{ crowded }}
    union all
    select
        *,
        unnest([
            'number ' || list_no,
            'size ' || size_mm || coalesce(laterality, ''),
            'size ' || prior_size_mm || coalesce(laterality, '')
        ])
    from {{ ref('repeated_sightings') }}
    where patient_key in (select patient_key from {{ ref('repeated_sightings') }} where alike_in_exam > {{ crowded }})
),

looking_back as (
    select *, unnest(range(1, least(exam_no, {{ var('track_exams_back') }} + 1))) as exams_back
    from keyed
    where shared is not null and change is distinct from 'new'
),

pairs as (
    select distinct
        earlier.finding_key as earlier_key,
        later.finding_key as later_key,
        later.report_key,
        later.patient_key,
        later.exams_back,
        earlier.site as earlier_site,
        later.site as later_site,
        later.change,
        later.prior_size_mm is not null as quotes_a_size,
        abs(later.prior_size_mm - earlier.size_mm) <= 1 as quotes_its_size,
        -- The smaller size over the larger. NULL unless both have one.
        exp(-abs(ln(nullif(coalesce(later.prior_size_mm, later.size_mm), 0) / nullif(earlier.size_mm, 0)))) as size_ratio,
        earlier.laterality = later.laterality as same_side,
        (earlier.laterality is null) != (later.laterality is null) as one_lacks_side,
        earlier.list_no = later.list_no as same_number,
        coalesce(earlier.concept, earlier.attr) is not distinct from coalesce(later.concept, later.attr) as same_concept,
        -- A nodule may gain or lose a solid part.
        case
            when earlier.composition = later.composition then true
            when 'part_solid' not in (earlier.composition, later.composition) then false
        end as same_composition,
        earlier.size_mm is not null as earlier_is_measured,
        coalesce(later.size_mm, later.prior_size_mm) is not null as later_is_measured,
        later.alike_in_exam = 1 as later_is_alone,
        (earlier.is_multiple and earlier.size_mm is null and later.size_mm is not null and not later.is_multiple)
        or (later.is_multiple and later.size_mm is null and earlier.size_mm is not null and not earlier.is_multiple)
            as is_group_and_single
    from looking_back as later
    inner join keyed as earlier
        on later.patient_key = earlier.patient_key
        and later.kind = earlier.kind
        and later.organ is not distinct from earlier.organ
        and later.exam_no - later.exams_back = earlier.exam_no
        and later.shared = earlier.shared
    where earlier.is_present and coalesce(earlier.laterality = later.laterality, true)
),

placed as (
    select
        pairs.*,
        case
            when earlier_site is null or later_site is null then null
            when inward.site is not null or outward.site is not null then true
            -- A mammogram names a quadrant, and an ultrasound a clock position.
            when starts_with(earlier_site, 'clock') != starts_with(later_site, 'clock') then null
            else false
        end as same_site
    from pairs
    left join {{ ref('anatomy') }} as inward on later_site = inward.site and earlier_site = inward.part_of
    left join {{ ref('anatomy') }} as outward on earlier_site = outward.site and later_site = outward.part_of
)

select
    earlier_key,
    later_key,
    report_key,
    patient_key,
    exams_back,
    case
        when earlier_is_measured and later_is_measured then 'measured'
        -- A passing mention, such as "the nodule is not visible here", must not join two lesions that differ.
        when not one_lacks_side and (same_site or not later_is_measured or later_site is null) then 'described'
    end as basis,
    not later_is_measured and later_is_alone as may_hang_on,
    case quotes_its_size when true then 4 else 0 end
    + case same_number when true then 3 when false then -1 else 0 end
    + case same_site when true then 2 else 0 end
    + case same_side when true then 1 else 0 end
    + case same_composition when true then 1 else 0 end
    + case same_concept when true then 0.5 else 0 end
    + 2 * coalesce(round(size_ratio, 1), 0) as points
from placed
where
    same_site is not false
    and not is_group_and_single
    -- The earlier size that a report quotes settles it. Without that, nothing may speak against the match.
    and (
        quotes_its_size
        or (
            same_composition is not false
            and (same_concept or size_ratio >= 0.6)
            and (not one_lacks_side or size_ratio is null or size_ratio >= 0.8)
            and coalesce(size_ratio, 1) >= case
                when quotes_a_size or change = 'stable' then 0.7
                when change in ('increased', 'decreased') or same_site then 0.2
                else 0.4
            end
        )
    )
