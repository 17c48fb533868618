-- OMOP CDM 5.4. Concept 0 means "no match", and 32678 is UTF-8. Every other id is looked up in the site's vocabulary.

-- OMOP writes ICD-10-CM as ICD10CM, and may write HP:0002202 as HP_0002202.
create temporary macro plain_system(name) as regexp_replace(lower(name), '[^a-z0-9]', '', 'g');
create temporary macro plain_code(code) as replace(code, '_', ':');

create temporary table coded as
select codes.concept, codes.is_broader, omop_concept.concept_id, omop_concept.standard_concept
from concept_codes as codes
inner join omop_concept
    on plain_code(codes.code) = plain_code(concept_code) and plain_system(codes.system) = plain_system(vocabulary_id)
where codes.concept is not null;

-- A code that maps to several standard concepts means all of them together, so no single one stands for it.
create temporary table standard_ids as
select concept_id_1 as concept_id, min(concept_id_2) as standard_id
from omop_concept_relationship
where relationship_id = 'Maps to' and invalid_reason is null and concept_id_1 in (select concept_id from coded)
group by concept_id_1
having count(distinct concept_id_2) = 1;

-- A broader code holds only for a term that exists: with no hiatal hernia, there may still be a diaphragmatic one.
create temporary table concept_ids as
select
    concept,
    term_exists,
    concept_id::integer as source_concept_id,
    if(standard_concept = 'S', concept_id, standard_id)::integer as standard_concept_id
from coded
left join standard_ids using (concept_id)
inner join (values ('Y'), ('N')) as answers (term_exists) on term_exists = 'Y' or not is_broader
qualify row_number() over (
    partition by concept, term_exists
    order by standard_concept_id is null, is_broader, standard_concept is distinct from 'S', source_concept_id
) = 1;

-- The concepts that describe a note, by their names.
create temporary table note_concept_ids as
select field, value, min(concept_id::integer) as concept_id
from (values
    ('type', 'radiology', 'Type Concept', 'EHR radiology report'),
    ('type', 'note', 'Type Concept', 'EHR note'),
    ('class', 'radiology', 'LOINC', 'Diagnostic imaging study'),
    ('class', 'note', 'LOINC', 'Note'),
    ('language', 'en', 'SNOMED', 'English language'),
    ('language', 'sv', 'SNOMED', 'Swedish language')
) as wanted (field, value, vocabulary_id, concept_name)
inner join omop_concept using (vocabulary_id, concept_name)
where standard_concept = 'S'
group by field, value;

create temporary macro note_concept_id(wanted_field, wanted_value) as coalesce(
    (select min(concept_id) from note_concept_ids where field = wanted_field and value = wanted_value), 0
);

create temporary table numbered as
select
    *,
    (row_number() over (order by report_key))::integer as note_id,
    (dense_rank() over (order by coalesce(patient_key, report_key)))::integer as person_id
from reports
where report_time is not null;

create temporary view person_keys as select distinct person_id, patient_key from numbered;

create temporary view note_keys as select note_id, report_key from numbered;

create temporary view note as
select
    note_id,
    person_id,
    report_time::date as note_date,
    report_time as note_datetime,
    note_concept_id('type', report_type) as note_type_concept_id,
    note_concept_id('class', report_type) as note_class_concept_id,
    left(exam, 250) as note_title,
    text as note_text,
    32678 as encoding_concept_id,
    note_concept_id('language', language) as language_concept_id,
    null::integer as provider_id,
    null::integer as visit_occurrence_id,
    null::integer as visit_detail_id,
    report_type as note_source_value,
    null::integer as note_event_id,
    null::integer as note_event_field_concept_id
from numbered;

create temporary view terms as
select
    events.*,
    note_id,
    sentences.text as sentence,  -- cutting a snippet out of the whole report would take as long as that is
    sentences.start_char as sentence_start,
    -- "The heart is enlarged" has no word for its finding, so the sentence stands for it.
    coalesce(attr_start, sentences.start_char) as term_start,
    coalesce(attr_end, sentences.end_char) as term_end,
    -- OMOP: the patient "has or had" it. What has resolved, they had.
    if(
        experiencer = 'patient' and temporality != 'hypothetical' and (
            is_present
            or change = 'resolved'
            or (temporality = 'historical' and certainty like '%positive')
            or (concept is not null and certainty = 'certainly_positive')  -- such as the cough of an indication
        ), 'Y', 'N'
    ) as term_exists
from events
inner join numbered using (report_key)
inner join sentences using (report_key, sentence_no)
where attr_start is not null or concept is not null;

create temporary view note_nlp as
select
    (row_number() over (order by note_id, sentence_no, event_no))::integer as note_nlp_id,
    note_id,
    0 as section_concept_id,
    substring(sentence, greatest(0, term_start - sentence_start - 100) + 1, 250) as snippet,
    term_start::varchar as "offset",
    substring(sentence, term_start - sentence_start + 1, least(250, term_end - term_start)) as lexical_variant,
    coalesce(standard_concept_id, 0) as note_nlp_concept_id,
    coalesce(source_concept_id, 0) as note_nlp_source_concept_id,
    getvariable('system') as nlp_system,
    getvariable('made')::timestamp::date as nlp_date,
    getvariable('made')::timestamp as nlp_datetime,
    term_exists,
    temporality as term_temporal,
    left(concat_ws(
        ';', 'concept=' || regexp_replace(concept, '[;=]', ' ', 'g'), 'certainty=' || certainty,
        'experiencer=' || experiencer, 'laterality=' || laterality, 'change=' || change, 'size_mm=' || size_mm,
        'section=' || section
    ), 2000) as term_modifiers
from terms
left join concept_ids using (concept, term_exists);
