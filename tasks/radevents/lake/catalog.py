"""Every table of a home, and the SQL that reads it from a manifest's files."""

import re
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
REPORT_VERSIONS = Table(
    "report_versions",
    "One row per version of a report that ever arrived, current or not. An addendum stands by itself.",
    {
        **REPORTS.columns,
        "patient_key": (TEXT, "The patient within the institution, before any linking."),
        "status": (TEXT, "preliminary, final, now_final, corrected, addendum or withdrawn."),
        "text": (TEXT, "The text that this version had."),
        "updated_utc": (TIME, "updated_time in UTC, where its zone is known."),
        "version_key": (TEXT, "A hash of the version."),
        "source_file": (TEXT, "The file that it came in."),
        **REVISION,
        "file_no": (INT, "The file's place in its run. With revision and row, the order of reading."),
        "first_revision": (INT, "Of a file that was read before, the revision that it first came for. Else NULL."),
        "first_file_no": (INT, "Its file_no then."),
        "row": (BIG, "The row's place in its file, from 0."),
    },
)
REJECTS = Table(
    "rejects",
    "One row per refused row or file. Reading a file again replaces its rows here.",
    {
        "source_file": (TEXT, "The file: its path within the inbox, else its name."),
        "row": (
            BIG,
            "Its row in a spreadsheet, line in a JSON file or place among HL7 messages. NULL for a whole file.",
        ),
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
        "rows_loaded": (BIG, "Rows that are now the current version of a report, or part of it."),
        "rows_superseded": (BIG, "Rows stored as a version, of which a later one is known."),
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
        "gate": (TEXT, "input, output, or monitor, which holds nothing back."),
        "check_name": (TEXT, "The check."),
        "subject": (TEXT, "The file, table or modality that was checked."),
        "institution": (TEXT, "Whose file or feed it is. NULL for a table."),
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
        "tables": (TEXT, "The tables, or flags of sentences, that it fills."),
        "card": (TEXT, "The model's card, as JSON."),
    },
    key=("extractor",),
)


MODEL_SCORES = Table(
    "model_scores",
    "Two rows per challenger: its score on the held-out labels, and that of the champion of the time.",
    {
        "task": (TEXT, "What the model does."),
        "challenger_version": (INT, "The challenger that the two were scored for."),
        "role": (TEXT, "champion or challenger."),
        "model_version": (INT, "The version scored. 0 is the starter model."),
        "measure": (TEXT, "What score is."),
        "score": (FLOAT, "From 0 to 1. NULL when no label was held out."),
        "recall": (FLOAT, "From 0 to 1, over all classes."),
        "held_out_labels": (INT, "How many labels were scored."),
        "is_promoted": (BOOL, "True for a challenger that became the champion."),
        "reason": (TEXT, "Why it did, or did not."),
        "scored_at": (TIME, "When, in UTC."),
    },
)
REFERENCE = re.compile(r"\{\{ (ref\(|var\(|source\('\w+', )'(\w+)'\) \}\}")


@cache
def dbt_tables(materialized: str = "table") -> dict[str, Table]:
    """The dbt models that are published, as their YAML describes them."""
    arrow_types = {name: kind for kind, name in SQL_TYPES.items()}
    files = (
        yaml.load(path.read_text(encoding="utf-8"), yaml.CSafeLoader) for path in sorted(DBT.glob("models/*/*.yml"))
    )
    return {
        model["name"]: Table(
            model["name"],
            model["description"].strip(),
            {c["name"]: (arrow_types[c["data_type"]], c["description"].strip()) for c in model["columns"]},
        )
        for file in files
        for model in file.get("models", [])
        if "published" in (config := model.get("config", {})).get("tags", [])
        and config.get("materialized", "table") == materialized
    }


def plain_sql(model: str, **numbers: int) -> str:
    """A model that uses no Jinja but ref, source and var, for use without dbt."""
    source = next(DBT.glob(f"models/*/{model}.sql")).read_text(encoding="utf-8")
    return REFERENCE.sub(lambda found: str(numbers.get(found[2], 0)) if found[1] == "var(" else found[2], source)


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
    rows = f"select {blank} where false" + (f" union all by name from {parquet(paths)}" if paths else "")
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
