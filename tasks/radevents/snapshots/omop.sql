-- OMOP CDM 5.4. Concept 0 means "no match", and 32678 is UTF-8.
create temporary table numbered as
select
    *,
    (row_number() over (order by report_key))::integer as note_id,
    (dense_rank() over (order by coalesce(patient_key, report_key)))::integer as person_id
from reports
where report_time is not null;

create temporary view person_keys as select distinct person_id, patient_key from numbered;

create temporary view note as
select
    note_id,
    person_id,
    report_time::date as note_date,
    report_time as note_datetime,
    0 as note_type_concept_id,
    0 as note_class_concept_id,
    left(exam, 250) as note_title,
    text as note_text,
    32678 as encoding_concept_id,
    0 as language_concept_id,
    null::integer as provider_id,
    null::integer as visit_occurrence_id,
    null::integer as visit_detail_id,
    report_key as note_source_value,
    null::integer as note_event_id,
    null::integer as note_event_field_concept_id
from numbered;

create temporary view note_nlp as
select
    (row_number() over (order by note_id, sentence_no, event_no))::integer as note_nlp_id,
    note_id,
    0 as section_concept_id,
    substring(numbered.text, greatest(sentences.start_char, attr_start - 100) + 1,
        least(250, sentences.end_char - greatest(sentences.start_char, attr_start - 100))) as snippet,
    attr_start::varchar as "offset",
    substring(numbered.text, attr_start + 1, least(250, attr_end - attr_start)) as lexical_variant,
    0 as note_nlp_concept_id,
    0 as note_nlp_source_concept_id,
    getvariable('system') as nlp_system,
    getvariable('made')::timestamp::date as nlp_date,
    getvariable('made')::timestamp as nlp_datetime,
    if(
        certainty like '%positive' and experiencer = 'patient' and temporality != 'hypothetical'
        and (is_present or temporality = 'historical'), 'Y', 'N'
    ) as term_exists,
    temporality as term_temporal,
    left(concat_ws(
        ';', 'concept=' || regexp_replace(concept, '[;=]', ' ', 'g'), 'certainty=' || certainty,
        'experiencer=' || experiencer, 'laterality=' || laterality, 'change=' || change, 'size_mm=' || size_mm,
        'section=' || events.section
    ), 2000) as term_modifiers
from events
inner join numbered using (report_key)
inner join sentences using (report_key, sentence_no)
where attr_start is not null;
