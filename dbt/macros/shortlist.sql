{#
    Keeps a patient with thousands of reports from having each step compared with all that came later.

    Rows of `later` that agree in the columns `alike` are judged alike, so of a frequent kind only the first `few` from
    each of the times `since` can matter to a step. This gives the tables `listed_steps` and `listed_later`. Joined on
    `listed_as`, they pair each step with those few, and with every row that is not of a frequent kind.
#}
{% macro shortlist(steps, later, key, alike, since, few) %}
    frequent as materialized (
        select
            patient_key, report_time, {{ key }} as listed_as, row({{ alike | join(', ') }})::varchar as likeness,
            row_number() over (partition by patient_key, likeness order by report_time, report_key) as place
        from {{ later }}
        where patient_key in (select patient_key from {{ later }} group by patient_key having count(*) > 100)
        qualify count(*) over (partition by patient_key, likeness) > 2 * {{ few * since | length }}
    ),

    first_places as (
        select distinct wanted.follow_up_key, wanted.patient_key, wanted.likeness, times.place
        from (
            select follow_up_key, patient_key, likeness, unnest([{{ since | join(', ') }}]) as since
            from {{ steps }}
            inner join (select distinct patient_key, likeness from frequent) using (patient_key)
        ) as wanted
        asof join (select patient_key, likeness, report_time, min(place) as place from frequent group by all) as times
            on wanted.patient_key = times.patient_key
            and wanted.likeness = times.likeness
            and wanted.since <= times.report_time
    ),

    shortlisted as (
        select distinct follow_up_key, listed_as
        from (select * exclude (place), unnest(range(place, place + {{ few }})) as place from first_places)
        inner join frequent using (patient_key, likeness, place)
    ),

    listed_steps as (
        select *, '' as listed_as from {{ steps }}
        union all
        select {{ steps }}.*, listed_as from {{ steps }} inner join shortlisted using (follow_up_key)
    ),

    listed_later as (
        select {{ later }}.*, coalesce(frequent.listed_as, '') as listed_as
        from {{ later }}
        left join frequent on {{ later }}.{{ key }} = frequent.listed_as
    )
{% endmacro %}
