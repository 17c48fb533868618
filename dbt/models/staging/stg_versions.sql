with earlier as (
    select *, true as is_stored from {{ source('lake', 'touched_versions') }}
),

placed as (
    select
        sent.* replace (
            coalesce(placed.report_id, sent.report_id) as report_id,
            coalesce(placed.report_key, sent.report_key) as report_key
        ),
        placed.version_row,
        false as is_stored
    from {{ source('lake', 'arrivals') }} as sent
    left join {{ ref('placed_rows') }} as placed using (file_no, "row")
),

-- A part that is sent twice is read once, unless it is as short as "Normal.", which may stand under two organs.
parts as (
    select * from placed
    where version_row is not null
    qualify
        length(text) < 20
        or row_number() over (partition by file_no, version_row, regexp_replace(text, '\s', '', 'g') order by "row") = 1
),

joined as (
    select
        file_no,
        version_row as "row",
        any_value(columns(* exclude (file_no, "row", version_row, text, version_key, outline)) order by "row"),
        string_agg(text, e'\n' order by "row") as text,
        left(sha256(string_agg(version_key order by "row")), 20) as version_key
    from parts
    group by file_no, version_row
)

select * from earlier
union all by name
select * exclude (version_row) from placed where version_row is null
union all by name
select * from joined
