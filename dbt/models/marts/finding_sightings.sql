-- The findings that can be followed, each with the kind of thing that it is.
-- A lesion may be a nodule in one report and a metastasis in the next, so those are compared by their kind.
with kinds as (
    select concept, if(bool_or(kind = 'lump'), 'lump', min(kind)) as kind
    from {{ ref('concept_kinds') }}
    where kind in ('lump', 'collection', 'stone', 'widening', 'disc')
    group by concept
)

select
    finding_key, report_key, patient_key, report_time, modality, coalesce(kinds.kind, concept, 'lump') as kind, concept,
    attr, organ, site, laterality, composition, list_no, is_multiple, is_present, change, size_mm, prior_size_mm
from {{ source('touched', 'findings') }}
left join kinds using (concept)
where {{ var('can_be_followed') }}
