"""The SQL that reads each table from the files of a manifest."""

from collections.abc import Sequence
from pathlib import Path

import duckdb

from radevents.extractors import FLAGS, OUTPUTS
from radevents.extractors.declaration import FAILURES
from radevents.lake.database import parquet
from radevents.lake.dbt_catalog import dbt_tables, plain_sql
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest
from radevents.lake.schemas import (
    MODEL_SCORES,
    MODELS,
    QUALITY_CHECKS,
    REJECTS,
    REPORT_VERSIONS,
    REVISION,
    RUNS,
    SQL_TYPES,
    SUPERSEDED,
)
from radevents.tables import BOOL, REPORTS, Columns, Table


def stored_tables() -> dict[str, Table]:
    return {
        "reports": REPORTS,
        **OUTPUTS,
        **dbt_tables(),
        **{t.name: t for t in (REPORT_VERSIONS, REJECTS, RUNS, QUALITY_CHECKS, MODELS, MODEL_SCORES)},
    }


def stored_rows(columns: Columns, paths: Sequence[Path]) -> str:
    """SQL for the files' rows. With no file, or one that lacks a newer column, it still has every column."""
    blank = ", ".join(f'null::{SQL_TYPES[kind]} as "{name}"' for name, (kind, _) in columns.items())
    rows = f"select {blank} where false" + (
        f" union all by name from {parquet(paths, ', union_by_name = true')}" if paths else ""
    )
    names = ", ".join(f'"{name}"' for name in columns)
    return f"select {names} from ({rows})"


def current_rows(home: Home, manifest: Manifest, table: Table, paths: Sequence[Path] | None = None) -> str:
    """SQL for a table's rows, or those in some of its files, less the ones of superseded reports."""
    paths = manifest.paths(home, table.name) if paths is None else paths
    superseded = manifest.paths(home, SUPERSEDED.name)
    if table.name not in ("reports", "corpus_folds", *OUTPUTS) or not superseded:
        return stored_rows(table.columns, paths)
    rows = stored_rows({**table.columns, **REVISION}, paths)
    hidden = "" if "revision" in table.columns else " exclude (revision)"
    return f"select *{hidden} from ({rows}) anti join {parquet(superseded)} using (report_key, revision)"


def warehouse_views(home: Home, manifest: Manifest) -> dict[str, tuple[Table, str]]:
    views = {name: (table, current_rows(home, manifest, table)) for name, table in stored_tables().items()}
    if manifest.files.get(FAILURES.name):
        views[REJECTS.name] = REJECTS, _with_failures(*(views[t.name][1] for t in (REJECTS, FAILURES, REPORT_VERSIONS)))
    sentences, query = views["sentences"]
    for flag in FLAGS:
        query = (
            f"select s.*, f.report_key is not null as {flag} from ({query}) s left join ({views.pop(flag)[1]}) f"
            " on s.report_key = f.report_key and s.sentence_no = f.sentence_no"
        )
    columns = {**sentences.columns, **{flag: (BOOL, comment) for flag, comment in FLAGS.items()}}
    views["sentences"] = Table(sentences.name, sentences.comment, columns), query
    return views | {
        name: (table, plain_sql(name, **manifest.view_settings)) for name, table in dbt_tables("view").items()
    }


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
