-- What tonight's rows say of their patients that the home did not know.
create table new_facts as
with telling as materialized (
    select * exclude (text) from usable
    where patient_id is not null and (status = 'patient_update' or death_date is not null)
),

said as (
    select *, 'merged' as fact, merged_patient_id as value from telling where merged_patient_id != patient_id
    union all
    select *, 'death_date', death_date::varchar from telling where death_date is not null
    union all
    -- Most messages say that the patient is alive, which is news only of one who was said to have died.
    select *, 'death_date', null from telling
    where is_alive and patient_key in (
        select patient_key from telling where death_date is not null
        union all
        select patient_key from earlier_facts where fact = 'death_date'
    )
    union all
    select * replace (null as updated_utc), 'sex', sex from telling where sex is not null
    union all
    select * replace (null as updated_utc), 'birth_day', birth_day::varchar from telling where birth_day is not null
)

select institution, patient_id, patient_key, fact, value, updated_utc, revision, file_no, "row"
from said
anti join earlier_facts as known
    on said.patient_key = known.patient_key
    and said.fact = known.fact
    and said.value is not distinct from known.value
    and said.updated_utc is not distinct from known.updated_utc;

create view facts as from earlier_facts union all by name from new_facts;

create table patient_updates as
select file_no, "row", (file_no, "row") in (select (file_no, "row") from new_facts) as is_news
from passed
where status = 'patient_update';
