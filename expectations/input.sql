-- The measures that input.json checks: a row for what one institution sent in one file.
-- Below 20 texts a share says little, so it is NULL and not checked.
with texts as (
    select
        file_no, institution, report_key, reason, report_time, updated_time, status,
        reason is null and status in ('preliminary', 'final', 'corrected', 'addendum') as is_report,
        hash(text) as text_hash,
        length(text) as characters,
        regexp_matches(left(text, 400), '\pL\pL') and regexp_matches(left(text, 400), '\S\s+\S') as has_words,
        -- A text with a byte for each character is plain ASCII, and need not be searched.
        if(characters < strlen(text), regexp_matches(text, '\x{FFFD}|Ã[\x{80}-\x{BF}]|â€'), false) as is_garbled,
        regexp_matches(text, '[.!?)]\s{0,2}$') as is_closed
    from arrivals
),

ranked as (
    select *, max(characters) filter (is_report) over (partition by file_no, institution) as longest from texts
),

counted as (
    select
        file_no,
        institution,
        -- A forgotten patient's row has no key, and most of a feed of admissions is of no use without being wrong.
        count(*) filter (reason is null or report_key is null or status = 'patient_update') as accepted_rows,
        count(*) filter (status = 'no_result') as awaited_rows,
        count(*) as all_rows,
        count(*) filter (is_report) as reports,
        count(distinct text_hash) filter (is_report) as texts,
        count(distinct report_key) filter (is_report) as ids,
        count(*) filter (is_report and has_words) as with_words,
        count(*) filter (is_report and is_garbled) as garbled,
        count(distinct text_hash) filter (is_report and characters = longest and longest >= 250 and not is_closed) as cut,
        count(*) filter (is_report and report_time > $today::date + 2) as in_future
    from ranked
    group by all
)

select
    file_no,
    institution,
    -- Where each message is a file, one bad message is only a bad row. A quiet night may bring only a booked exam.
    if(
        sum(all_rows) over (partition by file_no) >= 5
        or (
            sum(accepted_rows) over (partition by institution) = 0
            and sum(all_rows - awaited_rows) over (partition by institution) > 0
        ),
        sum(accepted_rows) over (partition by file_no),
        null
    )::bigint as accepted_rows_in_file,
    if(texts >= 20, with_words / reports, null) as share_with_words,
    if(texts >= 20, garbled / reports, null) as share_garbled,
    if(texts >= 20, if(cut >= 10, cut / texts, 0), null) as share_cut_off,
    if(texts >= 20, in_future / reports, null) as share_in_future,
    if(texts >= 20, texts / ids, null) as texts_per_report_id
from counted
order by file_no, institution
