with reports as (
    select report_key, institution, modality, length(text) as characters from {{ source('arrived', 'reports') }}
),

measured as (
    select institution, modality, 'text_length' as measure, characters as value from reports
    union all
    select institution, modality, 'recommendation_rate', 1
    from reports where report_key in (select report_key from {{ source('arrived', 'recommendations') }})
    union all
    select institution, modality, 'prevalence of ' || concept, 1
    from (select distinct report_key, institution, modality, concept from {{ source('arrived', 'report_findings') }} where is_present)
    union all
    select institution, modality, 'reports', 1 from reports
),

days as (
    select * from {{ source('published', 'feed_days') }}
    union all by name
    select night.day, night.models, institution, modality, measure, sum(value) as total, sum(value * value) as squares
    from measured, {{ source('night', 'run') }} as night
    group by all
)

select day, models, institution, modality, measure, sum(total)::double as total, sum(squares)::double as squares
from days
where
    day >= (select day - 120 from {{ source('night', 'run') }})
    and day <= (select as_of from {{ source('night', 'run') }})
group by all
