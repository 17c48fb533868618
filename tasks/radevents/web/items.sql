-- Everything that a coordinator may have to act on, with whom to contact. It is made once for each published version.
with items as (
    select
        'steps' as list, follow_up_key as key, coalesce(advice_version, 1) as advice_version, status as published_status,
        follow_up_key, report_key, sentence_no, advice as text, kind, test, category, criticality, is_conditional,
        body_region, concept, laterality, size_mm, window_start, due_date, window_end, as_of, is_still_extracted,
        status_by_reports, status_reason, completed_by, completed_time, timing, possibly_completed_by,
        decided_by, decided_at, decision_reason
    from follow_ups
    union all by name
    select
        'advice' as list, concat_ws('-', report_key, guideline, left(md5(expected), 6)) as key, 1 as advice_version,
        'open' as status_by_reports, report_key, sentence_no, text, guideline as kind, expected as test, size_mm
    from guideline_checks
    where verdict = 'missing'
    union all by name
    select
        'calls' as list, report_key || '-' || category as key, 1 as advice_version,
        'open' as status_by_reports, report_key, sentence_no, text, category as kind
    from critical_findings
    where not is_communicated
),

contacts as (
    select
        report_key, patient_key, institution, modality, report_time, patient_id, report_id, exam, ordering_provider,
        department, death_date
    from reports semi join items using (report_key)
),

names as (
    select report_key, max(patient_name) as patient_name from identities group by report_key
),

patient_names as (
    select patient_key, max(patient_name) as patient_name from identities group by patient_key
)

select
    row_number() over (order by window_end, report_time desc, key)::int as number,
    items.* replace (
        if(list != 'steps' and death_date is not null, 'lapsed', status_by_reports) as status_by_reports
    ),
    contacts.* exclude (report_key),
    coalesce(names.patient_name, patient_names.patient_name) as patient_name
from items
inner join contacts using (report_key)
left join names using (report_key)
left join patient_names on contacts.patient_key = patient_names.patient_key
