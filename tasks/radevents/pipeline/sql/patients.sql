-- A death is the person's, under every id that a merge or the settings give them. The sender's last word counts.
create table persons as
with groups as (
    select institution, person as shared from patient_links where patient_id is null
),

ids as (
    select institution, patient_id from facts
    union
    select institution, patient_id from merges
    union
    select institution, patient_id from patient_links where patient_id is not null
    union
    select other.institution, patient_id
    from facts inner join groups using (institution) inner join groups as other using (shared)
),

surviving as (
    select institution, patient_id, coalesce(surviving_id, patient_id) as surviving_id
    from ids left join merges using (institution, patient_id)
)

select
    surviving.*,
    case
        when patient_links.person is not null then ['person', patient_links.person]
        when shared is not null then ['shared', shared, surviving_id]
        else ['patient', surviving.institution, surviving_id]
    end as person
from surviving
left join groups using (institution)
left join patient_links
    on surviving.institution = patient_links.institution and surviving.surviving_id = patient_links.patient_id;

create table patients as
with dated as (
    select
        *,
        (revision, file_no, "row") as arrival,
        if(fact = 'death_date', greatest(updated_utc, try_cast(value as timestamp)), null) as said_time,
        coalesce(said_time, max(said_time) over (partition by person, fact order by arrival)) as order_time
    from facts inner join persons using (institution, patient_id)
),

known as (
    select
        person,
        arg_max_null(value, (order_time, arrival)) filter (order_time is not null)::date as death_date,
        arg_max(value, arrival) filter (fact = 'sex') as sex,
        arg_max(value, arrival) filter (fact = 'birth_day')::date as birth_day
    from dated
    group by person
)

select institution, patient_id, surviving_id, death_date, sex, birth_day from persons inner join known using (person);

create table changed_patients as
select institution, patient_id from persons
where person in (select person from persons semi join new_facts using (institution, patient_id));
