"""Write the marts that dbt has built into the home.

Most marts are one file, written anew each night. A per_patient mart may be large, so it is two: a base, and a recent
file with the rows of the patients who were touched since the base was written. Only the recent file is written each
night, until it holds so many patients that it is worth writing the base again.
"""

from collections.abc import Iterable

import duckdb

from radevents.lake.dbt_catalog import DbtModel
from radevents.lake.manifest import RECENT_PATIENTS, Manifest, recent
from radevents.lake.parquet import write_query
from radevents.lake.schemas import SQL_TYPES
from radevents.lake.views import of_other_patients, recent_patients, stored_rows
from radevents.pipeline.mart_sources import Night
from radevents.pipeline.run import Run

MOST_RECENT_SHARE = 0.05  # recent patients for each report in the home
MOST_SORTED_ROWS = 20_000  # sorting a larger mart would take longer than making it


def store_marts(run: Run, connection: duckdb.DuckDBPyConnection, night: Night, built: Iterable[DbtModel]) -> None:
    """Write those of the built models that are stored, and list their files in the night's draft."""
    draft, stored = night.draft, [model for model in built if model.is_stored]
    per_patient = [model for model in stored if model.materialized == "per_patient"]
    patients = f"from ({recent_patients(run.home, night.before)}) union from touched.patients"
    [(count,)] = connection.execute(f"select count(*) from ({patients})").fetchall()
    if night.is_rebuild or (per_patient and count > MOST_RECENT_SHARE * sum(draft.shards.values())):
        draft.files = {name: paths for name, paths in draft.files.items() if not name.startswith(recent(""))}
    elif per_patient:
        _store(run, connection, draft, RECENT_PATIENTS.name, patients)
        for model in per_patient:
            earlier = stored_rows(model.table.columns, draft.paths(run.home, recent(model.name)))
            kept = of_other_patients(earlier, model.table, "from touched.patients")
            _store(run, connection, draft, recent(model.name), f"{kept} union all from recomputed.{model.name}")
            stored.remove(model)
    for model in stored:
        _store(run, connection, draft, model.name, declared_columns(model))


def declared_columns(model: DbtModel) -> str:
    """SQL for a built model's rows, with just the columns and types that its YAML declares."""
    columns = (f'"{name}"::{SQL_TYPES[kind]} as "{name}"' for name, (kind, _) in model.table.columns.items())
    return f"select {', '.join(columns)} from main.{model.name}"


def _store(run: Run, connection: duckdb.DuckDBPyConnection, draft: Manifest, table: str, query: str) -> None:
    is_large = connection.execute(f"select 1 from ({query}) limit 1 offset {MOST_SORTED_ROWS}").fetchall()
    write_query(run.published(table), connection, query if is_large else f"from ({query}) order by all")
    draft.files[table] = [run.home.relative(run.published(table))]
