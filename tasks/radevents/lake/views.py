"""The SQL that reads each table from the files of a manifest, and the views of the warehouse."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from radevents.errors import RadeventsError
from radevents.extractors import ADDED_COLUMNS
from radevents.extractors.declaration import FAILURES, AddedColumn
from radevents.lake.database import parquet
from radevents.lake.dbt_catalog import DbtModel, dbt_models
from radevents.lake.dbt_sources import PER_REPORT
from radevents.lake.home import Home
from radevents.lake.manifest import RECENT_PATIENTS, Manifest, is_result_path, recent
from radevents.lake.schemas import (
    CORPUS_FOLDS,
    PLATFORM_TABLES,
    REJECTS,
    REPORT_VERSIONS,
    REVISION,
    SQL_TYPES,
    SUPERSEDED,
)
from radevents.tables import TEXT, Columns, Table


def stored_rows(columns: Columns, paths: Sequence[Path]) -> str:
    """SQL for the files' rows. With no file, or one that lacks a newer column, it still has every column."""
    blank = ", ".join(f'null::{SQL_TYPES[kind]} as "{name}"' for name, (kind, _) in columns.items())
    # The files that one model wrote are alike, which spares opening each of them to plan a query.
    options = "" if all(map(is_result_path, paths)) else ", union_by_name = true"
    rows = f"select {blank} where false" + (f" union all by name from {parquet(paths, options)}" if paths else "")
    names = ", ".join(f'"{name}"' for name in columns)
    return f"select {names} from ({rows})"


def current_rows(home: Home, manifest: Manifest, table: Table, paths: Sequence[Path] | None = None) -> str:
    """SQL for a table's rows, or those in some of its files, less the ones that later rows have replaced."""
    paths = manifest.paths(home, table.name) if paths is None else paths
    if recent_paths := manifest.paths(home, recent(table.name)):
        earlier = of_other_patients(stored_rows(table.columns, paths), table, recent_patients(home, manifest))
        return f"{earlier} union all {stored_rows(table.columns, recent_paths)}"
    superseded = manifest.paths(home, SUPERSEDED.name)
    if table.name not in (*PER_REPORT, CORPUS_FOLDS.name) or not superseded:
        return stored_rows(table.columns, paths)
    rows = stored_rows({**table.columns, **REVISION}, paths)
    hidden = "" if "revision" in table.columns else " exclude (revision)"
    return f"select *{hidden} from ({rows}) anti join {parquet(superseded)} using (report_key, revision)"


def recent_patients(home: Home, manifest: Manifest) -> str:
    """SQL for the patients whose rows of the per_patient marts lie in those marts' recent files."""
    return stored_rows(RECENT_PATIENTS.columns, manifest.paths(home, RECENT_PATIENTS.name))


def of_other_patients(rows: str, table: Table, patients: str) -> str:
    """SQL for the rows of a per_patient mart that are not those patients'. A report with none counts as a patient."""
    key = "coalesce(mart.patient_key, mart.report_key)" if "report_key" in table.columns else "mart.patient_key"
    matches = f"{key} = coalesce(patients.patient_key, patients.report_key)"
    return f"select * from ({rows}) as mart anti join ({patients}) as patients on {matches}"


def with_columns_of(mart: DbtModel, mart_rows: str, table: Table, rows: str) -> tuple[Table, str]:
    """An extractor's table with the columns that a mart adds to it, and the SQL that joins them on by its key."""
    added = {name: column for name, column in mart.table.columns.items() if name not in table.columns}
    defaults = "".join(f', {mart.column_meta(name).get("default", "null")} as "{name}"' for name in added)
    values = ", ".join(f'coalesce(mart."{name}", extracted."{name}") as "{name}"' for name in added)
    matches = " and ".join(f'extracted."{name}" = mart."{name}"' for name in table.key)
    joined = f"(select *{defaults} from ({rows})) as extracted left join ({mart_rows}) as mart on {matches}"
    query = f"select extracted.* replace ({values}) from {joined}"
    return replace(table, columns={**table.columns, **added}), query


def _with_added_column(column: AddedColumn, values: str, table: Table, rows: str) -> tuple[Table, str]:
    value = "added.report_key is not null" if column.is_flag else f"added.{column.name}"
    matches = " and ".join(f"extracted.{name} = added.{name}" for name in column.table.key)
    joined = f"({rows}) as extracted left join ({values}) as added on {matches}"
    query = f"select extracted.*, {value} as {column.name} from {joined}"
    return replace(table, columns={**table.columns, column.name: (column.kind, column.comment)}), query


def _with_kept_columns(table: Table, query: str, names: list[str]) -> tuple[Table, str]:
    kept = dict.fromkeys(names, (TEXT, "A column of the extract that keep_columns names."))
    cells = "".join(f""", kept_columns ->> '$."{name}"' as "{name}\"""" for name in names)
    return replace(table, columns={**table.columns, **kept}), f"select *{cells} from ({query})" if names else query


def warehouse_views(home: Home, manifest: Manifest) -> dict[str, tuple[Table, str]]:
    """Each table that radevents publishes, with its SQL. A view may read those before it."""
    models = dbt_models(manifest.view_settings)
    stored = [*PER_REPORT.values(), *PLATFORM_TABLES, *(m.table for m in models.values() if m.is_stored)]
    rows = {table.name: current_rows(home, manifest, table) for table in stored}
    views = {table.name: (table, rows[table.name]) for table in stored}
    views["reports"] = _with_kept_columns(*views["reports"], manifest.kept_columns)
    if manifest.files.get(FAILURES.name):
        views[REJECTS.name] = REJECTS, _with_failures(*(rows[t.name] for t in (REJECTS, FAILURES, REPORT_VERSIONS)))
    for column in ADDED_COLUMNS.values():
        views[column.table.name] = _with_added_column(column, views.pop(column.name)[1], *views[column.table.name])
    for model in models.values():
        if model.adds_columns_to:
            extended = with_columns_of(model, rows[model.name], *views[model.adds_columns_to])
            views[model.adds_columns_to] = extended
        if model.is_stored and not model.is_published:
            del views[model.name]
    for model in models.values():
        if model.is_published and not model.is_stored:
            views[model.name] = model.table, _view_sql(model, models, rows, views)
    return views


def _view_sql(
    view: DbtModel, models: Mapping[str, DbtModel], rows: Mapping[str, str], views: Mapping[str, tuple[Table, str]]
) -> str:
    """A dbt view's SQL, reading the warehouse's tables where they are just what it read in dbt."""

    def relation(schema: str, name: str) -> str:
        is_stored = schema in ("current", "main") and name in rows
        if is_stored:
            return f"main.{name}" if name in views and views[name][1] == rows[name] else f"({rows[name]})"
        if schema == "main" and models[name].materialized == "view":
            return f"main.{name}" if name in views else f"({models[name].sql(relation)})"
        raise RadeventsError(f"the published view {view.name} reads {schema}.{name}, which is not stored")

    return view.sql(relation)


def published_tables() -> dict[str, Table]:
    """The columns of each table that radevents publishes."""
    return {name: table for name, (table, _) in warehouse_views(Home(Path()), Manifest()).items()}


def _with_failures(rejects: str, failures: str, versions: str) -> str:
    """A report on which an extractor failed is a reject for as long as that version and that model are current."""
    return f"""
        {rejects} union all by name
        select arg_max(source_file, revision) as source_file, any_value(institution) as institution, reason
        from ({failures}) join ({versions}) using (report_key) group by report_key, reason
    """


def files_holding(connection: duckdb.DuckDBPyConnection, paths: list[Path], keys: str) -> list[Path]:
    """Those with any of a table's report keys. Only that column is read, so history's text is left alone."""
    if not paths:
        return []
    query = f"select distinct filename from {parquet(paths, ', filename = true')} semi join {keys} using (report_key)"
    return sorted(Path(name) for (name,) in connection.execute(query).fetchall())
