with current_versions as (
    select sent.* replace (roles.patient_id as patient_id), roles.order_time, roles.arrival_no
    from {{ ref('version_roles') }} as roles
    inner join {{ ref('stg_versions') }} as sent using (revision, file_no, "row")
    where roles.is_current
),

-- What the current version leaves out is taken from the latest version that has it.
other_versions as (
    select
        roles.report_key,
        -- The latest time that was sent, else the first that was inferred.
        max_by(
            sent.report_time, (not coalesce(is_time_inferred, false), if(is_time_inferred, -version_no, version_no))
        ) as report_time,
        max_by(
            columns([
                'modality', 'exam', 'body_region', 'setting', 'department', 'diagnosis', 'radiologist',
                'ordering_provider', 'sex', 'age_years', 'kept_columns'
            ]),
            if(role = 'addendum', -version_no, version_no)
        ),
        max(updated_time) filter (role in ('addendum', 'update')) as updated_time,
        max((order_time, arrival_no)) filter (role = 'addendum') as last_addendum,
        max(order_time) filter (roles.status = 'now_final') as finalised_time,
        string_agg(roles.version_key order by version_no) filter (role in ('whole', 'update', 'addendum') and not is_current)
            as version_keys
    from {{ ref('version_roles') }} as roles
    inner join {{ ref('stg_versions') }} as sent using (revision, file_no, "row")
    where
        role != 'misfiled'
        and roles.report_key in (select report_key from {{ ref('version_roles') }} where not is_current)
    group by roles.report_key
),

first_arrivals as (
    select report_key, min(arrival_no) as first_arrival_no from {{ ref('version_outcomes') }} group by report_key
),

joined as (
    select
        sent.report_key,
        left(sha256(coalesce(
            'person' || chr(31) || person.person,
            'shared' || chr(31) || shared.person || chr(31) || sent.patient_id,
            'patient' || chr(31) || sent.institution || chr(31) || sent.patient_id
        )), 20) as patient_key,
        sent.institution,
        sent.report_id,
        sent.patient_id,
        if(sent.is_time_inferred, other.report_time, null) as time_of_other_version,
        coalesce(time_of_other_version, sent.report_time, other.report_time) as exam_time,
        greatest(sent.updated_time, other.updated_time) as updated_time,
        case
            when other.last_addendum > (sent.order_time, sent.arrival_no) then 'addendum'
            when other.last_addendum is not null and sent.status != 'corrected' then 'addendum'
            when sent.status = 'preliminary' and other.finalised_time >= sent.order_time then 'final'
            else sent.status
        end as status,
        {%- for column in [
            'modality', 'exam', 'body_region', 'setting', 'department', 'diagnosis', 'radiologist', 'ordering_provider',
            'kept_columns'
        ] %}
        coalesce(sent.{{ column }}, other.{{ column }}) as {{ column }},
        {%- endfor %}
        sent.report_type,
        sent.language,
        coalesce(sent.sex, other.sex, patients.sex) as sex,
        coalesce(
            sent.age_years,
            other.age_years,
            if(patients.birth_day <= exam_time, date_sub('year', patients.birth_day, exam_time::date), null)
        )::integer as age_years,
        patients.death_date,
        if(composed.report_key is null, sent.text, composed.text) as text,
        concat(sent.version_key, other.version_keys) as version_keys,
        first_arrival_no,
        (sent.modality, sent.exam, sent.setting, sent.department, sent.diagnosis, sent.radiologist, sent.sex, sent.age_years)
            as as_sent
    from current_versions as sent
    inner join first_arrivals using (report_key)
    left join other_versions as other using (report_key)
    left join {{ ref('composed_texts') }} as composed using (report_key)
    left join {{ source('lake', 'patients') }} as patients
        on sent.institution = patients.institution and sent.patient_id = patients.patient_id
    left join {{ source('lake', 'patient_links') }} as person
        on sent.institution = person.institution and sent.patient_id = person.patient_id
    left join (from {{ source('lake', 'patient_links') }} where patient_id is null) as shared
        on sent.institution = shared.institution
    where composed.report_key is null or composed.text is not null
)

select
    * exclude (time_of_other_version, exam_time, as_sent),
    exam_time as report_time,
    -- version_keys covers what the current version itself says.
    md5(concat_ws(
        ' ', version_keys, patient_key, exam_time, status, death_date,
        nullif((modality, exam, setting, department, diagnosis, radiologist, sex, age_years)::varchar, as_sent::varchar)
    )) as content_key
from joined
