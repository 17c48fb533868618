"""The sources of the dbt models that work out which reports a night changes."""

from dataclasses import asdict
from pathlib import Path

import duckdb
import pyarrow as pa

from radevents.lake.home import Home
from radevents.lake.manifest import Manifest
from radevents.lake.schemas import CORPUS_FOLDS, REFUSED_ROWS, REJECTS, REPORT_VERSIONS, REVISION
from radevents.lake.views import current_rows, files_holding, stored_rows
from radevents.pipeline import dbt
from radevents.pipeline.arrivals import FILES_READ, NUMBERED
from radevents.pipeline.patients import SQL, define_patients
from radevents.pipeline.pulls import pulled_queries
from radevents.pipeline.run import Run
from radevents.pipeline.state import FileRead
from radevents.tables import BOOL, INT, REPORT_KEY, TEXT, Table

STORED_REPORTS = Table("reports", "", {**REPORT_KEY, **REVISION, "content_key": (TEXT, ""), "patient_key": (TEXT, "")})
FILES = pa.schema(
    {
        "file_no": INT,
        **dict.fromkeys(("source_file", "sender", "file_key", "run_id"), TEXT),
        **dict.fromkeys(("is_replay", "is_watched"), BOOL),
    }
)
FAILED_CHECKS = pa.schema({"file_no": INT, "institution": TEXT, "check_name": TEXT, "description": TEXT})
# Further reports that tonight touches, and the columns by which they are found among the stored versions.
TOUCHED_IN_HISTORY = {
    "from changed_patients": "institution, patient_id",
    "select institution, parent_document_id as document_id from arrivals where parent_document_id is not null": (
        "institution, document_id"
    ),
    "select institution, document_id as parent_document_id from arrivals where document_id is not null": (
        "institution, parent_document_id"
    ),
}


def define_sources(run: Run, connection: duckdb.DuckDBPyConnection, links: pa.Table, is_relinked: bool) -> None:
    """Fill the source `lake`, which dbt/models/staging/staging.yml declares."""
    home, parent = run.home, run.parent
    files = [
        {
            "file_no": delivery.number,
            "source_file": delivery.name,
            "sender": delivery.institution,
            "file_key": run.load(FileRead, delivery.number).key,
            "run_id": run.id,
            "is_replay": bool(delivery.replays),
            "is_watched": delivery.is_watched,
        }
        for delivery in run.deliveries
    ]
    parameters = {
        "revision": pa.array([parent.version + 1], INT),
        "is_relinked": [is_relinked],
        "uncollected": pa.array([run.settings.uncollected_modalities], pa.list_(TEXT)),
        "rows_read": [run.rows_read],
    }
    tables = {
        "files": pa.Table.from_pylist(files, FILES),
        "failed_checks": pa.Table.from_pylist([asdict(check) for check in run.failed_input_checks], FAILED_CHECKS),
        "patient_links": links,
        "pulled_queries": pulled_queries(run),
        "parameters": pa.table(parameters),
    }
    dbt.load(connection, "lake", tables)
    paths = [path for delivery in run.deliveries if (path := run.arrivals(delivery)).exists()]
    tonight = f"select *, {parent.version + 1} as revision from ({stored_rows(NUMBERED, paths)})"
    define_views(connection, home, parent, tonight, is_relinked)
    connection.execute(SQL["pulled_queries"])


def define_views(
    connection: duckdb.DuckDBPyConnection, home: Home, parent: Manifest, tonight: str, is_relinked: bool
) -> None:
    """The rest of the source, from the SQL for tonight's rows. History is narrowed to the files that those touch."""
    history = {
        "earlier_places": stored_rows({**CORPUS_FOLDS.columns, **REVISION}, parent.paths(home, "corpus_folds")),
        "earlier_rejects": current_rows(home, parent, REJECTS),
        "earlier_refused_rows": stored_rows(REFUSED_ROWS, parent.paths(home, "refused_rows")),
        "earlier_files_read": stored_rows(FILES_READ, parent.paths(home, "files_read")),
    }
    dbt.define(connection, "lake", {"tonight": tonight, **history})
    connection.execute("set schema = 'lake'")
    define_patients(connection, home, parent)
    connection.execute(SQL["arrivals"])
    for wanted, columns in TOUCHED_IN_HISTORY.items():
        if connection.execute(f"{wanted} limit 1").fetchall():
            versions = stored_rows(REPORT_VERSIONS.columns, parent.paths(home, "report_versions"))
            touched = f"select report_key from ({versions}) semi join ({wanted}) using ({columns})"
            connection.execute(f"insert into touched_reports {touched}")
    connection.execute("set schema = 'main'")

    def touched_files(table: str) -> list[Path]:
        paths = parent.paths(home, table)
        return paths if is_relinked else files_holding(connection, paths, "lake.touched_reports")

    views = {
        "earlier_versions": stored_rows(REPORT_VERSIONS.columns, touched_files("report_versions")),
        "stored_reports": current_rows(home, parent, STORED_REPORTS, touched_files("reports")),
    }
    dbt.define(connection, "lake", views)
    if is_relinked:
        dbt.define(connection, "lake", {"touched_versions": "from lake.earlier_versions"})
    else:  # copied, since a first load's versions are one large file, which each model would search again
        touched = "from lake.earlier_versions semi join lake.touched_reports using (report_key)"
        dbt.define(connection, "lake", {"touched_versions": touched}, "table")
