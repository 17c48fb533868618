select concept, kind, is_sign from {{ source('reference', 'concept_kinds') }}
