"""Step: the output gate. Unless all of it passes, readers keep yesterday's data."""

import pyarrow as pa

from radevents.extractors import OUTPUTS
from radevents.pipeline import dbt
from radevents.pipeline.expectations import measures_sql, stop_if_failed, validate
from radevents.pipeline.run import Run
from radevents.pipeline.state import Checks
from radevents.tables import Table


def execute(run: Run) -> None:
    with dbt.open_build(run.folder) as connection:
        tables = pa.concat_tables(connection.sql(_table_measures(table)).to_arrow_table() for table in OUTPUTS.values())
        corpus = connection.sql(measures_sql("output_corpus")).to_arrow_table()
    checks = validate("output_tables", "output", tables) + validate("output_corpus", "output", corpus)
    run.save(Checks(checks), "check_output")
    stop_if_failed(checks)


def _table_measures(table: Table) -> str:
    """What must hold of any extractor's table, as far as it has the columns."""
    has_span = "start_char" in table.columns
    outside = "not coalesce(0 <= start_char and start_char < end_char and end_char <= length(r.text), false)"
    differs = "t.text is distinct from r.text[start_char + 1 : end_char]"
    repeated = f"select count(*) - count(distinct ({', '.join(table.key)})) from added.{table.name}"
    return f"""
        select
            '{table.name}' as subject,
            ({repeated if table.key else "null"})::bigint as repeated_keys,
            count(*) filter (r.report_key is null) as rows_without_report,
            ({f"count(*) filter ({outside})" if has_span else "null"})::bigint as spans_outside_text,
            ({f"count(*) filter ({differs})" if has_span and "text" in table.columns else "null"})::bigint as misquoted
        from added.{table.name} t left join added.reports r using (report_key)
    """
