"""Step: the output gate. Unless all of it passes, readers keep yesterday's data."""

from radevents.extractors import OUTPUTS
from radevents.pipeline import dbt
from radevents.pipeline.expectations import measures_sql, stop_if_failed, validate
from radevents.pipeline.run import Run
from radevents.pipeline.state import Checks, Marts
from radevents.tables import Table

OUTSIDE = "not coalesce(0 <= start_char and start_char < end_char and end_char <= characters, false)"
MISQUOTED = "quote is distinct from text[start_char - piece_start + 1 : end_char - piece_start]"
# Cutting out a quote takes as long as its text is, so a long text is first cut into pieces that overlap by half.
HALF_PIECE = 1000  # the most that a regular expression may count
LONG_TEXT = 10_000


def execute(run: Run) -> None:
    """Check the rows that tonight adds. The rest were checked on the night that added them."""
    if run.load(Marts).is_quiet:
        return
    with dbt.open_build(run.folder) as connection:
        tables = connection.sql(_table_measures()).to_arrow_table()
        corpus = connection.sql(measures_sql("output_corpus")).to_arrow_table()
    checks = validate("output_tables", "output", tables) + validate("output_corpus", "output", corpus)
    run.save(Checks(checks), "check_output")
    stop_if_failed(checks)


def _table_measures() -> str:
    """What must hold of every extractor's table, as far as it has the columns. The reports' text is read only once."""
    return f"""
        with tables as ({" union all ".join(map(_about_table, OUTPUTS.values()))}),
        spans as ({" union all ".join(map(_spans, OUTPUTS.values()))}),
        reports as (select report_key, text, length(text) as characters from added.reports),
        long_texts as (
            select report_key, regexp_extract_all(text, '(?s).{{1,{HALF_PIECE}}}') as halves
            from reports where characters > {LONG_TEXT}
        ),
        pieces as (
            select report_key, 0 as piece_start, true as is_whole, text from reports
            union all
            select
                report_key, (half_no - 1) * {HALF_PIECE}, false,
                concat(half, lead(half) over (partition by report_key order by half_no))
            from (select report_key, unnest(halves) as half, generate_subscripts(halves, 1) as half_no from long_texts)
        ),
        placed as (
            select
                spans.*,
                characters,
                not coalesce(characters > {LONG_TEXT} and end_char - start_char <= {HALF_PIECE}, false) as is_whole,
                if(is_whole, 0, start_char - start_char % {HALF_PIECE}) as piece_start
            from spans left join (select report_key, characters from reports) using (report_key)
        ),
        faults as (
            select
                subject,
                count(*) filter (characters is null) as without_report,
                count(*) filter ({OUTSIDE}) as outside,
                count(*) filter (if(has_quote, {MISQUOTED}, false)) as misquotes
            from placed left join pieces using (report_key, piece_start, is_whole)
            group by subject
        )
        select
            subject,
            repeated_keys,
            coalesce(without_report, 0) as rows_without_report,
            if(has_span, coalesce(outside, 0), null) as spans_outside_text,
            if(has_quote, coalesce(misquotes, 0), null) as misquoted
        from tables left join faults using (subject)
        order by subject
    """


def _has_quote(table: Table) -> bool:
    return {"start_char", "text"} <= table.columns.keys()


def _about_table(table: Table) -> str:
    repeated = f"select count(*) - count(distinct ({', '.join(table.key)})) from added.{table.name}"
    return f"""
        select '{table.name}' as subject, ({repeated if table.key else "null"})::bigint as repeated_keys,
            {"start_char" in table.columns} as has_span, {_has_quote(table)} as has_quote
    """


def _spans(table: Table) -> str:
    span = "start_char, end_char" if "start_char" in table.columns else "null::int as start_char, null::int as end_char"
    quote = f"{_has_quote(table)} as has_quote, {'text' if _has_quote(table) else 'null'}::varchar as quote"
    return f"select '{table.name}' as subject, report_key, {span}, {quote} from added.{table.name}"
