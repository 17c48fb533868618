"""Every table of a home, and the SQL that reads it from a manifest's files."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import yaml

from radevents.bundled import DBT
from radevents.extractors import FLAGS, OUTPUTS
from radevents.lake.database import parquet
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest
from radevents.tables import BIG, BOOL, DATE, FLOAT, INT, REPORT_KEY, REPORTS, TEXT, TIME, Columns, Table

SQL_TYPES = {
    TEXT: "varchar",
    INT: "integer",
    BIG: "bigint",
    FLOAT: "double",
    BOOL: "boolean",
    DATE: "date",
    TIME: "timestamp",
}
REVISION: Columns = {"revision": (INT, "The version of the home that stored this version of the report.")}
RUN_ID: Columns = {"run_id": (TEXT, "The run.")}

SUPERSEDED = Table(
    "superseded", "One row per stored revision of a report that is current no longer.", {**REPORT_KEY, **REVISION}
)
REJECTS = Table(
    "rejects",
    "One row per refused row or file. Reading a file again replaces its rows here.",
    {
        "source_file": (TEXT, "The file: its path within the inbox, else its name."),
        "row": (BIG, "The row as a spreadsheet would number it, or the line of a JSON file. NULL for a whole file."),
        "reason": (TEXT, "Why it was refused."),
        "institution": (TEXT, "Who sent it."),
        "file_key": (TEXT, "A hash of the file's content and sender."),
        **RUN_ID,
    },
)
RUNS = Table(
    "runs",
    "One row per run.",
    {
        **RUN_ID,
        "run_date": (DATE, "The day that the run was for."),
        "started_at": (TIME, "When it started, in UTC."),
        "finished_at": (TIME, "When it ended, in UTC."),
        "status": (TEXT, "succeeded; partial when input was set aside and the rest published; or failed."),
        "files": (BIG, "Files read."),
        "rows_read": (BIG, "Rows in those files."),
        "rows_loaded": (BIG, "Rows stored as a version of a report."),
        "rows_duplicate": (BIG, "Rows that were known already."),
        "rows_rejected": (BIG, "Rows refused or set aside."),
        "reports_changed": (BIG, "Reports that were added, replaced or withdrawn."),
        "message": (TEXT, "What went wrong, if anything."),
    },
    key=("run_id",),
)
QUALITY_CHECKS = Table(
    "quality_checks",
    "One row per check, run and thing checked.",
    {
        **RUN_ID,
        "gate": (TEXT, "input or output."),
        "check_name": (TEXT, "The check."),
        "subject": (TEXT, "The file or table that was checked."),
        "institution": (TEXT, "Who sent the file. NULL for a table."),
        "is_passed": (BOOL, "Whether it passed."),
        "observed": (FLOAT, "The measure that was checked."),
        "description": (TEXT, "What the check expects, and what to do when it fails."),
    },
)
MODELS = Table(
    "models",
    "One row per extractor: the model that made all of its rows in this warehouse.",
    {
        "extractor": (TEXT, "The extractor."),
        "fingerprint": (TEXT, "A hash of its code, labels, lexicons, settings and upstream models."),
        "card": (TEXT, "The model's card, as JSON."),
    },
    key=("extractor",),
)


@cache
def dbt_tables() -> dict[str, Table]:
    """The dbt models that are published, as their YAML describes them."""
    arrow_types = {name: kind for kind, name in SQL_TYPES.items()}
    files = (yaml.safe_load(path.read_text(encoding="utf-8")) for path in sorted(DBT.glob("models/*/*.yml")))
    return {
        model["name"]: Table(
            model["name"],
            model["description"].strip(),
            {c["name"]: (arrow_types[c["data_type"]], c["description"].strip()) for c in model["columns"]},
        )
        for file in files
        for model in file.get("models", [])
        if "published" in model.get("config", {}).get("tags", [])
    }


def stored_tables() -> dict[str, Table]:
    return {
        "reports": REPORTS,
        **OUTPUTS,
        **dbt_tables(),
        **{t.name: t for t in (REJECTS, RUNS, QUALITY_CHECKS, MODELS)},
    }


def stored_rows(columns: Columns, paths: Sequence[Path]) -> str:
    """SQL for the files' rows. With no file, or one that lacks a newer column, it still has every column."""
    blank = ", ".join(f'null::{SQL_TYPES[kind]} as "{name}"' for name, (kind, _) in columns.items())
    rows = f"select {blank} where false" + (f" union all by name from {parquet(paths)}" if paths else "")
    names = ", ".join(f'"{name}"' for name in columns)
    return f"select {names} from ({rows})"


def current_rows(home: Home, manifest: Manifest, table: Table, paths: Sequence[Path] | None = None) -> str:
    """SQL for a table's rows, or those in some of its files, less the ones of superseded reports."""
    paths = manifest.paths(home, table.name) if paths is None else paths
    superseded = manifest.paths(home, SUPERSEDED.name)
    if "report_key" not in table.columns or not superseded:
        return stored_rows(table.columns, paths)
    rows = stored_rows({**table.columns, **REVISION}, paths)
    hidden = "" if "revision" in table.columns else " exclude (revision)"
    return f"select *{hidden} from ({rows}) anti join {parquet(superseded)} using (report_key, revision)"


def warehouse_views(home: Home, manifest: Manifest) -> dict[str, tuple[Table, str]]:
    views = {name: (table, current_rows(home, manifest, table)) for name, table in stored_tables().items()}
    sentences, query = views["sentences"]
    for flag in FLAGS:
        query = (
            f"select s.*, f.report_key is not null as {flag} from ({query}) s left join ({views.pop(flag)[1]}) f"
            " on s.report_key = f.report_key and s.sentence_no = f.sentence_no"
        )
    columns = {**sentences.columns, **{flag: (BOOL, comment) for flag, comment in FLAGS.items()}}
    return {**views, "sentences": (Table(sentences.name, sentences.comment, columns), query)}
