-- Each feed against its own last eight weeks. The limits are wide, since a false alarm wakes someone.
with days as (
    select feed.* replace (coalesce(modality, 'unknown') as modality), night.day - feed.day as age, feed.models = night.models as is_comparable
    from {{ ref('feed_days') }} as feed, {{ source('night', 'run') }} as night
    where night.day - feed.day between 0 and 56
),

volumes as (
    select
        institution, modality, age, sum(total) as reports,
        age - lag(age) over (partition by institution, modality order by age) as gap
    from days where measure = 'reports'
    group by institution, modality, age
),

habits as (
    select
        institution,
        modality,
        min(age) as silent_days,
        max(gap) as longest_gap,
        median(reports) filter (age > 0) as usual,
        max(reports) filter (age = 0) as today,
        if(
            count(*) filter (age > 0 and age % 7 = 0) >= 3,
            median(reports) filter (age > 0 and age % 7 = 0),
            min(reports) filter (age > 0)
        ) as expected,
        count(*) filter (age > 0) as earlier_days
    from volumes group by institution, modality
),

sizes as (
    select
        institution,
        modality,
        sum(total) filter (age = 0) as today,
        sum(total) filter (age > 0) as earlier,
        count(distinct age) filter (age > 0) as earlier_days
    from days where measure = 'reports' and is_comparable
    group by institution, modality
),

means as (
    select
        institution,
        modality,
        measure,
        coalesce(sum(total) filter (age = 0), 0) / today as observed,
        coalesce(sum(total) filter (age > 0), 0) / earlier as expected,
        sum(squares) / (today + earlier) - pow(sum(total) / (today + earlier), 2) as variance,
        1 / today + 1 / earlier as scale,
        greatest(coalesce(sum(total) filter (age = 0), 0), coalesce(sum(total) filter (age > 0), 0) * today / earlier) as cases
    from days inner join sizes using (institution, modality)
    where measure != 'reports' and is_comparable and today >= 30 and earlier >= 100 and earlier_days >= 3
    group by institution, modality, measure, today, earlier
),

shifts as (
    select
        *,
        if(measure like 'prevalence%', 'finding_prevalence', measure) as monitor,
        abs(observed - expected) / sqrt(greatest(variance * scale, 1e-12)) as deviations,
        deviations > 4.5 and cases >= 10 and (observed > 1.5 * expected or expected > 1.5 * observed) as is_shifted
    from means
    qualify row_number() over (partition by institution, modality, monitor order by is_shifted desc, deviations desc, measure) = 1
)

select
    institution,
    modality,
    'feed_is_not_silent' as check_name,
    -- Until a week has been seen, a weekend's silence may be the habit.
    silent_days < greatest(longest_gap, if(earlier_days >= 7, 1, 3)) + if(usual >= 10, 0, 3) * longest_gap as is_passed,
    silent_days::double as observed,
    format('Days since the last report. The longest gap so far was {}.', longest_gap) as description
from habits where earlier_days >= 3 and longest_gap is not null
union all
select
    institution, modality, 'volume_holds', today >= expected / 2 or expected - today < 4 * sqrt(expected), today,
    format('Reports today. At least {:.0f} are usual.', expected)
from habits where earlier_days >= 3 and today is not null
union all
select
    institution, modality, monitor || '_holds', not is_shifted, observed,
    format('Today''s mean {}. It is usually {:.3f}.', replace(measure, '_', ' '), expected)
from shifts
