"""Run dbt in this process, on the private database in the folder of a run or a snapshot."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import chdir
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from radevents.errors import RadeventsError, describe
from radevents.lake.database import WORKING
from radevents.lake.dbt_project import DATABASE, NO_TELEMETRY, dbt_options
from radevents.pipeline.imports import collector_paused
from radevents.pipeline.state import Check

SMALL_NIGHT = 20_000  # rows or patients
QUIET = ["--log-level", "none", "--no-write-json"]  # dbt's log repeats the database's messages
# These are raised before a row is read, so they speak only of the SQL. Any other message may quote a report.
ABOUT_THE_SQL = re.compile(r"^\s*((?:Binder|Catalog|Parser|Compilation|Parsing) Error.*)", re.M | re.S)


def open_build(folder: Path) -> duckdb.DuckDBPyConnection:
    """Hold it open while dbt runs, so that dbt does not load and checkpoint the file for every model."""
    connection = duckdb.connect(folder / f"{DATABASE}.duckdb", config=WORKING)  # it spills beside the file
    connection.execute("set global parquet_metadata_cache = true")  # each model opens the same files again
    connection.execute("set global force_compression = 'uncompressed'")  # the file is soon removed
    return connection


def remove_build(folder: Path) -> None:
    """Start again from an empty database."""
    for suffix in ("", ".wal"):
        (folder / f"{DATABASE}.duckdb{suffix}").unlink(missing_ok=True)


def define(connection: duckdb.DuckDBPyConnection, schema: str, queries: Mapping[str, str], kind: str = "view") -> None:
    """Make each query a view, or a table, in the schema."""
    connection.execute(f'create schema if not exists "{schema}"')
    for name, query in queries.items():
        connection.execute(f'create or replace {kind} "{schema}"."{name}" as {query}')


def load(connection: duckdb.DuckDBPyConnection, schema: str, tables: Mapping[str, pa.Table]) -> None:
    """Copy each Arrow table into the schema, since dbt's connection cannot see what another has registered."""
    connection.execute(f'create schema if not exists "{schema}"')
    for name, table in tables.items():
        connection.from_arrow(table).create(f'"{schema}"."{name}"')


def load_library(project: Path) -> None:
    """Load dbt and the parsed project now, and not at the first build."""
    _parsed(project)
    with collector_paused():
        for module in ("dbt.cli.main", "dbt.task.build", "dbt.adapters.duckdb"):
            import_module(module)


def invoke(project: Path, folder: Path, arguments: Iterable[str], parsed: Any = None) -> Any:
    """Call dbt, and return its dbtRunnerResult."""
    os.environ.update(NO_TELEMETRY)
    with collector_paused(), chdir(folder):
        from dbt.cli.main import dbtRunner

        return dbtRunner(parsed).invoke([*arguments, *dbt_options(project, folder)])


def build(
    project: Path, folder: Path, selection: Iterable[str], *, with_tests: bool = True, is_small: bool = False
) -> list[Check]:
    """Build those models of the bundled project. Their data tests come back as checks; a failed model raises.

    A small build runs two models at once, so that one's SQL runs while the other's is rendered. In a large one, each
    model needs all the cores and memory.
    """
    if not (selection := list(selection)):
        return []
    skipped = ["unit_test"] if with_tests else ["unit_test", "test"]
    arguments = [
        "build",
        *QUIET,
        f"--threads={2 if is_small else 1}",
        "--no-populate-cache",
        "--indirect-selection",
        "buildable",
        "--select",
        *selection,
    ]
    parsed = _parsed(project)
    for node in parsed.nodes.values():  # else dbt takes the ephemeral models to be in the SQL already
        node.extra_ctes_injected, node.extra_ctes = False, []
    outcome = invoke(project, folder, [*arguments, "--exclude-resource-types", *skipped], parsed)
    if outcome.exception:
        raise outcome.exception
    for result in outcome.result:
        if result.status == "error":
            raise RadeventsError(f"dbt could not run {result.node.name}: {cause_of(result.message)}")
    tests = (result for result in outcome.result if result.node.resource_type == "test")
    return [as_check(result, "output") for result in tests if result.status != "skipped"]


def as_check(result: Any, gate: str) -> Check:
    """The result of a dbt test. One that only warns passes."""
    subject = result.node.refs[0].name if result.node.refs else result.node.name
    description = result.node.description.strip() or "A dbt test: no row may break it."
    is_passed = result.status in ("pass", "warn")
    return Check(gate, result.node.name, is_passed, description, subject, observed=result.failures)


def cause_of(message: str) -> str:
    """As much of dbt's message as cannot quote a report."""
    if about_the_sql := ABOUT_THE_SQL.search("\n".join(message.splitlines()[:3])):
        return " ".join(about_the_sql[1].split())
    return describe(RuntimeError(message))


@lru_cache(maxsize=2)
def _parsed(project: Path) -> Any:
    """The manifest that dbt saved when it compiled the project. The folder's name vouches that it is up to date."""
    os.environ.update(NO_TELEMETRY)
    with collector_paused():
        from dbt.contracts.graph.manifest import Manifest
        from dbt.parser.manifest import extended_mashumuro_decoder

        manifest = Manifest.from_msgpack((project / "partial_parse.msgpack").read_bytes(), extended_mashumuro_decoder)
        manifest.build_flat_graph()
    return manifest
