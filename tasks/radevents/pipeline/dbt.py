"""Run the dbt project in a run's private database."""

import json
import os
from typing import Any

import duckdb

from radevents.bundled import DBT
from radevents.errors import RadeventsError, describe
from radevents.lake.database import WORKING, open_database
from radevents.pipeline.run import Run
from radevents.pipeline.state import Check

DATABASE = "build.duckdb"
PARSED: list[Any] = []  # the project, once this process has parsed it


def open_build(run: Run) -> duckdb.DuckDBPyConnection:
    return open_database(run.folder, DATABASE)


def define(connection: duckdb.DuckDBPyConnection, schema: str, views: dict[str, str]) -> None:
    connection.execute(f"create schema if not exists {schema}")
    for name, query in views.items():
        connection.execute(f"create or replace view {schema}.{name} as {query}")


def build(run: Run, *selection: str) -> list[Check]:
    """Build the models and run their tests, which come back as checks."""
    os.environ["DBT_SEND_ANONYMOUS_USAGE_STATS"] = "false"
    from dbt.cli.main import dbtRunner

    output = {
        "type": "duckdb",
        "path": "{{ env_var('RADEVENTS_BUILD') }}/" + DATABASE,
        "keep_open": False,
        "config_options": {**WORKING, "temp_directory": "{{ env_var('RADEVENTS_BUILD') }}/spill"},
    }
    os.environ["RADEVENTS_BUILD"] = str(run.folder)  # dbt would read a path in the file itself as Jinja
    (run.folder / "profiles.yml").write_text(json.dumps({"radevents": {"target": "run", "outputs": {"run": output}}}))
    places = {"project-dir": DBT, "profiles-dir": run.folder, "target-path": run.folder / "dbt", "log-path": run.folder}
    options = [part for name, path in places.items() for part in (f"--{name}", str(path))]
    # dbt's logs repeat the database's messages, which may quote a report.
    quiet = ["--log-level", "none", "--log-level-file", "none", "--no-write-json", "--no-populate-cache"]
    options += ["--profile", "radevents", "--target", "run", *quiet]
    if not PARSED:
        PARSED.append(dbtRunner().invoke(["parse", *options]).result)
    with open_build(run):  # held open, so that dbt does not load and checkpoint the file for every model
        outcome: Any = dbtRunner(PARSED[0]).invoke(["build", *options, "--select", *selection])
    if outcome.exception:
        raise outcome.exception
    checks = []
    for result in outcome.result:
        if result.status == "error":
            raise RadeventsError(f"dbt could not build {result.node.name}: {describe(RuntimeError(result.message))}")
        if result.node.resource_type == "test" and result.status != "skipped":
            subject, description = (
                result.node.depends_on.nodes[0].rsplit(".", 1)[-1],
                "A dbt test: no row may break it.",
            )
            checks.append(
                Check(
                    "output", result.node.name, result.status == "pass", description, subject, observed=result.failures
                )
            )
    return checks
