-- A replay that fails as a whole tells nothing new about its rows, so their earlier rejects stand.
select *
from {{ source('lake', 'files') }}
where not (is_replay and file_no in (
    select file_no from {{ source('lake', 'failed_checks') }} where check_name != 'some_row_is_usable'
))
