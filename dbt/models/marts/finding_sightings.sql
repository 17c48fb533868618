-- The findings that can be followed: present or resolved, in a dated exam of a known patient.
-- A lesion may be a nodule in one report and a metastasis in the next, so those are compared by their kind.
with kinds as (
    select concept, min(kind) as kind
    from {{ ref('concept_kinds') }}
    where kind in ('lump', 'collection', 'stone', 'widening', 'disc')
    group by concept
),

sightings as (
    select
        findings.*,
        coalesce(
            case when findings.concept in (select concept from {{ ref('concept_kinds') }} where kind = 'lump') then 'lump' end,
            kinds.kind,
            findings.concept,
            'lump'
        ) as kind
    from {{ source('touched', 'findings') }} as findings
    left join kinds on findings.concept = kinds.concept
    where
        findings.patient_key is not null
        and findings.report_time is not null
        and (findings.is_present or findings.change = 'resolved')
)

select
    finding_key, report_key, patient_key, kind, concept, attr, organ, site, laterality, composition, list_no, is_multiple,
    is_present, change, size_mm, prior_size_mm,
    dense_rank() over (partition by patient_key, kind, organ order by report_time, report_key) as exam_no,
    count(*) over (partition by report_key, kind, organ) as alike_in_exam
from sightings
