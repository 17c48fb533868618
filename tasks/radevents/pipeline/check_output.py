"""Step: the output gate. Unless all of it passes, readers keep yesterday's data."""

import pyarrow as pa

from radevents.extractors import OUTPUTS
from radevents.pipeline import dbt
from radevents.pipeline.expectations import measures_sql, stop_if_failed, validate
from radevents.pipeline.run import Run
from radevents.pipeline.state import Checks, Marts
from radevents.pipeline.table_measures import count_faults
from radevents.tables import BIG, TEXT

MEASURES = ("repeated_keys", "rows_without_report", "spans_outside_text", "misquoted")


def execute(run: Run) -> None:
    """Check the rows that tonight adds. The rest were checked on the night that added them."""
    marts = run.load(Marts)
    if marts.is_quiet:
        return
    faults = count_faults(run.home, marts.draft, marts.added_shards)
    with dbt.open_build(run.folder) as connection:
        corpus = connection.sql(measures_sql("output_corpus")).to_arrow_table()
        for name, table in OUTPUTS.items():
            if table.key and "report_key" not in table.key:  # such a key could be repeated in another shard
                repeated = f"select count(*) - count(distinct ({', '.join(table.key)})) from added.{name}"
                [(faults[name]["repeated_keys"],)] = connection.execute(repeated).fetchall()
    schema = pa.schema({"subject": TEXT, **dict.fromkeys(MEASURES, BIG)})
    tables = pa.Table.from_pylist([{"subject": name, **faults[name]} for name in sorted(faults)], schema)
    checks = validate("output_tables", "output", tables) + validate("output_corpus", "output", corpus)
    run.save(Checks(checks), "check_output")
    stop_if_failed(checks)
