select * from {{ source('lake', 'new_facts') }}
