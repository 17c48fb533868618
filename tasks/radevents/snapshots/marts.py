"""A snapshot's marts. Each dbt model's configuration decides whether a snapshot has it, and how.

dbt builds most of them again from the snapshot's own tables, so they hold nothing that those do not. A mart that rests
on what a snapshot lacks (the true day, birth dates, people's decisions) is left out, unless it says `snapshot: carry`.
Then its rows are carried over from the home, and de-identified column by column.
"""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from radevents.extractors import ADDED_COLUMNS
from radevents.lake.database import parquet
from radevents.lake.dbt_catalog import DbtModel, dbt_models, sources_read, with_parents
from radevents.lake.dbt_project import compiled_project
from radevents.lake.dbt_sources import PER_REPORT
from radevents.lake.parquet import write_query
from radevents.lake.views import stored_rows, with_columns_of
from radevents.pipeline import dbt
from radevents.pipeline.mart_sources import PATIENTS, define_reference
from radevents.pipeline.mart_storage import declared_columns
from radevents.snapshots.pseudonyms import Key
from radevents.tables import TEXT

SOURCES = {"current", "touched", "added", "retired", "previous", "reference"}  # those that a snapshot can fill
KEYS = ("report_key", "patient_key", "institution")  # always pseudonymised
QUOTED = (
    "sentence_no",
    "step_key",
    "finding_key",
    "advice",
    "test",
    "reason",
)  # of a follow-up: taken from the step that the snapshot's own text gives


def carry_over(home: duckdb.DuckDBPyConnection, folder: Path, key: Key | None) -> None:
    """Write the cohort's rows of each mart that is carried."""
    for model in filter(_is_carried, dbt_models().values()):
        columns = [name for name in model.table.columns if model.column_meta(name).get("snapshot") != "never"]
        link = model.meta.get("cohort_by", "report_key")
        rows = home.sql(f"from {model.name} semi join cohort using ({link})").to_arrow_table().select(columns)
        home.register("carried", _deidentified(rows, model, key) if key else rows)
        query = _with_own_words(folder) if key and model.name == "follow_ups" else "from carried"
        write_query(folder / f"{model.name}.parquet", home, f"from ({query}) order by all")


def _is_carried(model: DbtModel) -> bool:
    return model.meta.get("snapshot") == "carry"


def _deidentified(table: pa.Table, model: DbtModel, key: Key) -> pa.Table:
    """Dates are shifted. A text column is left out unless it is a key, or is marked as holding only codes."""
    rules = {name: model.column_meta(name) for name in table.column_names}
    pseudonyms = {
        name: rule.get("pseudonym", name) for name, rule in rules.items() if name in KEYS or "pseudonym" in rule
    }
    kept = [
        column
        for column in table.schema
        if column.name in pseudonyms
        or rules[column.name].get("snapshot", "omit" if column.type == TEXT else "keep") == "keep"
    ]
    rows = table.select([column.name for column in kept]).to_pylist()
    for row in rows:
        shift = key.shift(row["patient_key"], row.get("report_key"))
        row |= {column: value + shift for column, value in row.items() if isinstance(value, date)}
        row |= {column: key.pseudonym(kind, row[column]) for column, kind in pseudonyms.items()}
    return pa.Table.from_pylist(rows, pa.schema(kept))


def _with_own_words(folder: Path) -> str:
    alike = "report_key, kind, closed_by, body_region, laterality, concept"
    step = f"({alike}, row_number() over (partition by {alike} order by sentence_no, due_date, kind))::varchar"
    return f"""
        select home.* exclude (sentence_no, step), {", ".join(f"own.{column}" for column in QUOTED)}
        from (select *, {step} as step from carried) as home
        left join (
            select *, {step} as step from {parquet([folder / "advised_steps.parquet"])} where not is_declined
        ) as own using (step)
    """


def compute_marts(
    connection: duckdb.DuckDBPyConnection,
    scratch: Path,
    folder: Path,
    variables: Mapping[str, Any],
    model_folders: dict[str, Path],
) -> None:
    """Have dbt build the other marts from the snapshot's folder. The connection is to dbt's database in `scratch`."""
    project, models = compiled_project(variables), dbt_models(variables)
    wanted = [model for model in models.values() if _is_computed(model, models)]
    _define_sources(connection, folder, models, project.sources)
    define_reference(connection, model_folders)
    selected = with_parents([model.name for model in wanted], models, _is_carried)
    dbt.build(project.folder, scratch, [model.name for model in selected], with_tests=False)
    for model in wanted:
        if model.is_published:
            write_query(folder / f"{model.name}.parquet", connection, f"{declared_columns(model)} order by all")
    for model in wanted:  # last, since the views above read these files
        if name := model.adds_columns_to:
            path = folder / f"{name}.parquet"
            rows = f"from {parquet([path], ', file_row_number = true')}"
            _, query = with_columns_of(model, declared_columns(model), PER_REPORT[name], rows)
            write_query(path, connection, f"select * exclude (file_row_number) from ({query}) order by file_row_number")


def _is_computed(model: DbtModel, models: Mapping[str, DbtModel]) -> bool:
    needed = with_parents([model.name], models, _is_carried)
    is_shown = model.is_published or model.adds_columns_to
    return bool(is_shown) and "snapshot" not in model.meta and sources_read(needed) <= SOURCES


def _define_sources(
    connection: duckdb.DuckDBPyConnection, folder: Path, models: Mapping[str, DbtModel], wanted: set[str]
) -> None:
    """As in a rebuild: every report counts as added, and none as counted before."""

    def rows(name: str) -> str:
        if column := ADDED_COLUMNS.get(name):
            path, has_value = folder / f"{column.table.name}.parquet", name if column.is_flag else f"{name} is not null"
            return f"select {', '.join(column.output.columns)} from {parquet([path])} where {has_value}"
        table = PER_REPORT[name] if name in PER_REPORT else models[name].table
        return stored_rows(table.columns, [folder / f"{name}.parquet"])

    for source, name in (source.split(".") for source in wanted):
        if source in SOURCES and name in PER_REPORT:
            dbt.define(connection, source, {name: rows(name) + " limit 0" * (source == "retired")})
    dbt.define(connection, "touched", {"patients": f"{PATIENTS} from ({rows('reports')})"})
    dbt.define(connection, "previous", {n: stored_rows(m.table.columns, []) for n, m in models.items() if m.is_stored})
    dbt.define(connection, "main", {name: rows(name) for name, model in models.items() if _is_carried(model)})
