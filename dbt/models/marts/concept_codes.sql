select concept, site, system, code, name, is_broader from {{ source('reference', 'concept_codes') }}
