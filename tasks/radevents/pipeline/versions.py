"""Find the current version of each report outside a nightly run."""

import duckdb

from radevents.lake.dbt_catalog import plain_sql
from radevents.pipeline.patients import patient_links
from radevents.settings import Settings
from radevents.tables import REPORTS

CURRENT = f"select {', '.join(REPORTS.columns)} from current_reports order by first_arrival_no"


def resolve_versions(connection: duckdb.DuckDBPyConnection, settings: Settings) -> None:
    """From the rows in `sent` to `current_reports`, by the dbt project's own SQL."""
    connection.register("patient_links", patient_links(settings))
    connection.execute("create view stg_versions as select *, 1 as revision from sent where reason is null")
    for model in ("report_versions", "current_reports"):
        connection.execute(f"create table {model} as {plain_sql(model)}")
