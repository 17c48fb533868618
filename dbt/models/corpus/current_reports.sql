with dated as (
    select
        *,
        -- A version with no time is as new as the newest that came before it.
        coalesce(
            updated_utc, max(updated_utc) over (partition by report_key order by arrival_no), timestamp '0001-01-01'
        ) as order_time,
        list_position(['preliminary', 'now_final', 'final', 'corrected', 'addendum', 'withdrawn'], status) as status_no
    from {{ ref('version_outcomes') }}
    where outcome = 'loaded'
),

ranked as (
    select
        *,
        row_number() over (partition by report_key order by order_time, status_no, arrival_no) as version_no,
        bool_or(status in ('final', 'corrected')) over (partition by report_key) as has_final,
        max(if(status = 'now_final', order_time, null)) over (partition by report_key) as finalised_time,
        min(arrival_no) over (partition by report_key) as first_arrival_no
    from dated
),

-- An addendum stands for its report only until the report itself arrives.
bases as (
    select
        * replace (
            coalesce(patient_id, max_by(patient_id, version_no) over whole) as patient_id,
            coalesce(patient_key, max_by(patient_key, version_no) over whole) as patient_key,
            coalesce(report_time, max_by(report_time, version_no) over whole) as report_time
        )
    from ranked
    window whole as (partition by report_key)
    qualify row_number() over (
        partition by report_key
        order by
            status = 'now_final',
            status = 'addendum',
            status = 'preliminary' and has_final,
            if(status = 'addendum', version_no, -version_no)
    ) = 1
),

-- A correction or a withdrawal ends what was written before it, addenda included.
addenda as (
    select added.report_key, added.version_no, added.version_key, sent.updated_time, sent.text
    from ranked as added
    inner join bases on added.report_key = bases.report_key and added.version_no != bases.version_no
    inner join {{ ref('stg_versions') }} as sent
        on added.revision = sent.revision and added.file_no = sent.file_no and added."row" = sent."row"
    where
        added.status = 'addendum'
        and sent.status = 'addendum'
        and coalesce(added.patient_id = bases.patient_id, true)
        and not exists (
            select 1 from ranked as later
            where
                later.report_key = added.report_key
                and later.status in ('corrected', 'withdrawn')
                and (
                    later.order_time > added.order_time
                    or (later.updated_utc is null and later.arrival_no > added.arrival_no)
                )
        )
),

gathered as (
    select
        report_key,
        list(text order by version_no) as texts,
        string_agg(version_key order by version_no) as version_keys,
        max_by(updated_time, version_no) as updated_time
    from addenda
    group by report_key
),

joined as (
    select
        bases.report_key,
        coalesce(
            left(sha256('person' || chr(31) || person.person), 20),
            left(sha256('shared' || chr(31) || shared.person || chr(31) || bases.patient_id), 20),
            bases.patient_key
        ) as patient_key,
        sent.institution,
        sent.report_id,
        bases.patient_id,
        bases.report_time,
        greatest(sent.updated_time, gathered.updated_time) as updated_time,
        case
            when gathered.texts is not null then 'addendum'
            when sent.status = 'preliminary' and bases.finalised_time >= bases.order_time then 'final'
            else sent.status
        end as status,
        sent.modality,
        sent.exam,
        sent.body_region,
        sent.setting,
        sent.department,
        sent.diagnosis,
        sent.report_type,
        sent.language,
        sent.radiologist,
        sent.ordering_provider,
        sent.sex,
        sent.age_years,
        sent.death_date,
        sent.kept_columns,
        -- Some systems send the report again with each addendum, so only what is new is appended.
        if(gathered.texts is null, sent.text, list_reduce(
            list_prepend(sent.text, gathered.texts),
            lambda whole, added: case
                when starts_with(added, whole) then added
                when starts_with(added, sent.text) and contains(whole, trim(added[length(sent.text) + 1 :], e' \r\n'))
                    then whole
                when starts_with(added, sent.text) then whole || e'\n\n' || ltrim(added[length(sent.text) + 1 :], e' \r\n')
                when ends_with(added, e'\n' || sent.text) then whole || e'\n\n' || rtrim(added[: -length(sent.text) - 1], e' \r\n')
                when contains(whole, added) then whole
                else whole || e'\n\n' || added
            end
        )) as text,
        concat(bases.version_key, gathered.version_keys) as version_keys,
        bases.first_arrival_no
    from bases
    inner join {{ ref('stg_versions') }} as sent
        on bases.revision = sent.revision and bases.file_no = sent.file_no and bases."row" = sent."row"
    left join gathered on bases.report_key = gathered.report_key
    left join {{ source('lake', 'patient_links') }} as person
        on sent.institution = person.institution and bases.patient_id = person.patient_id
    left join (from {{ source('lake', 'patient_links') }} where patient_id is null) as shared
        on sent.institution = shared.institution
    where bases.status not in ('withdrawn', 'now_final')
)

select *, md5(concat_ws(' ', version_keys, patient_key, report_time, status)) as content_key
from joined
