select site, part_of, parent, organ from {{ source('reference', 'anatomy') }}
