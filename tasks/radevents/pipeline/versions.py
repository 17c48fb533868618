"""Find the current version of each report outside a nightly run."""

from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from radevents.lake.dbt_catalog import dbt_models, with_parents
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest
from radevents.lake.views import stored_rows
from radevents.pipeline import dbt
from radevents.pipeline.arrivals import NUMBERED
from radevents.pipeline.corpus_sources import FAILED_CHECKS, FILES, define_views
from radevents.pipeline.patients import patient_links
from radevents.settings import Settings
from radevents.tables import REPORTS
from radevents.vocabulary import VOCABULARY

CURRENT = f"select {', '.join(REPORTS.columns)} from current_reports order by first_arrival_no"


def needs_no_resolving(arrivals: pa.Table) -> bool:
    """Whether each row is a report as it stands, which spares the fifth of a second that planning the SQL takes."""
    addenda = arrivals["text"].filter(pc.equal(arrivals["status"], "addendum"))
    return (
        len(arrivals["report_key"].unique()) == len(arrivals) == arrivals["death_date"].null_count
        and {"preliminary", "final", "corrected", "addendum"}.issuperset(arrivals["status"].unique().to_pylist())
        and all(pc.match_substring_regex(addenda, VOCABULARY["addenda"]["heading"]).to_pylist())
    )


def resolve_versions(connection: duckdb.DuckDBPyConnection, settings: Settings) -> None:
    """From the rows in `sent` to `current_reports`, by the dbt project's own SQL."""
    tables = {
        "files": FILES.empty_table(),
        "failed_checks": FAILED_CHECKS.empty_table(),
        "patient_links": patient_links(settings),
        "parameters": pa.table({"is_relinked": [False]}),
    }
    dbt.load(connection, "lake", tables)
    tonight = f"select *, 1 as revision from (from main.sent union all by name {stored_rows(NUMBERED, [])})"
    define_views(connection, Home(Path()), Manifest(), tonight, is_relinked=False)
    build_without_dbt(connection)


def build_without_dbt(connection: duckdb.DuckDBPyConnection) -> None:
    """Run the SQL that dbt compiled for `row_outcomes` and its parents."""
    for model in with_parents(["row_outcomes"], dbt_models()):
        sql = model.sql(lambda schema, table: f"lake.{table}" if schema == "lake" else table)
        connection.execute(f"create {model.materialized} {model.name} as {sql}")
