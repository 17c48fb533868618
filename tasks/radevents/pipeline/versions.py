"""Find the current version of each report outside a nightly run."""

from collections.abc import Collection

import duckdb

from radevents.lake.dbt_catalog import dbt_models, with_parents
from radevents.pipeline.patients import patient_links
from radevents.settings import Settings
from radevents.tables import REPORTS

CURRENT = f"select {', '.join(REPORTS.columns)} from current_reports order by first_arrival_no"


def resolve_versions(connection: duckdb.DuckDBPyConnection, settings: Settings) -> None:
    """From the rows in `sent` to `current_reports`, by the dbt project's own SQL."""
    connection.register("patient_links", patient_links(settings))
    connection.execute("create view stg_versions as select *, 1 as revision from sent where reason is null")
    build_without_dbt(connection, "current_reports", {"stg_versions"})


def build_without_dbt(connection: duckdb.DuckDBPyConnection, name: str, given: Collection[str] = ()) -> None:
    """Run the SQL that dbt compiled for a corpus model and its parents, less those given. Sources go by bare names."""
    for model in with_parents([name], dbt_models(), lambda parent: parent.name in given):
        connection.execute(f"create {model.materialized} {model.name} as {model.sql(lambda schema, table: table)}")
