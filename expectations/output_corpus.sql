-- The measures that output_corpus.json checks, of the rows that tonight adds.
select
    'reports' as subject,
    (select count(*) - count(distinct report_key) from added.reports) as repeated_reports,
    (
        select count(*) from added.reports anti join added.sections using (report_key)
        anti join added.extraction_failures using (report_key)
        where regexp_matches(text, '[a-zA-Z0-9]')
    ) as reports_without_sections,
    (
        select count(*) from added.recommendations anti join added.sentences using (report_key, sentence_no, start_char)
    ) as recommendations_without_sentence,
    (
        select count(*) from added.recommendations
        where
            criticality is null or interval_days is null or probability not between 0 and 1
            or (report_time is not null and not coalesce(due_date between window_start and window_end, false))
    ) as incomplete_recommendations,
    ((select count(*) from current.reports) - (select coalesce(sum(reports), 0) from main.modality_stats))::bigint
        as reports_not_in_statistics
