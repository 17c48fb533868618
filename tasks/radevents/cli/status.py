"""radevents status"""

import json
from argparse import Namespace
from typing import Any

import duckdb

from radevents.cli.display import show, show_rows
from radevents.errors import RadeventsError, UsageError
from radevents.ingest.file_labels import LABEL, label_of
from radevents.lake.database import open_warehouse
from radevents.lake.home import Home
from radevents.lake.manifest import read_manifest
from radevents.lake.schemas import REFUSED_ROWS
from radevents.lake.views import stored_rows
from radevents.outputs.health import health, outputs
from radevents.pipeline.deliveries import printable

LAST_RUN = "run_id = (select max_by(run_id, finished_at) from runs)"
REJECTS = "Rejects, newest first"
PARTS = {
    "Last runs": """
        select strftime(started_at, '%Y-%m-%d %H:%M') as "started (UTC)", status, files, rows_loaded as loaded,
            rows_duplicate as duplicate, rows_superseded as superseded, rows_rejected as rejected
        from runs order by finished_at desc limit 5""",
    "The last run's message": f"select message from runs where {LAST_RUN} and message is not null",
    "Reports": "select institution, sum(reports) as reports from modality_stats group by all order by all",
    REJECTS: """
        select source_file, max_by(file_key, run_id), min(institution), count("row"), reason from rejects
        group by all order by max(run_id) desc, source_file, reason limit 10""",
    "Checks of the last run": f"""
        select gate, count(*) filter (is_passed) as passed, count(*) filter (not is_passed) as failed
        from quality_checks where {LAST_RUN} group by all order by all""",
    "Failed checks and alerts": f"""
        select subject, check_name, observed, description from quality_checks where {LAST_RUN} and not is_passed""",
    "Models in use": "select extractor, fingerprint, card ->> 'options' as options from models",
    "Second reader": """
        select coalesce(
            'in use for ' || string_agg(extractor, ' and ' order by extractor) filter ((card ->> 'second_reader') > ''),
            'not in use: the linear models run alone') as state
        from models having count(*) > 0""",
}
# A query's rows have no lasting number, so only their ids can lead back to them.
REJECTED_IDS = """
    select distinct rejects.source_file, run_id, rejects."row", sent ->> '$.cells.report_id' as report_id,
        sent ->> '$.cells.patient_id' as patient_id, reason
    from rejects inner join ({refused_rows}) as refused
        on rejects.file_key = refused.file_key and rejects."row" = refused.line
        and rejects.source_file = concat_ws('/', refused.source_file, member)
    order by run_id desc, 1, 3"""
NAMES = """
    select distinct source_file from (from rejects union all by name from report_versions)
    where starts_with(file_key, ?) order by 1"""


def main(options: Namespace) -> int:
    """Print each part of the status that has rows, or all of it as JSON for a monitor."""
    home = Home.at(options.home)
    with open_warehouse(home) as connection:
        if options.file:
            print(*_names_of(connection, options.file), sep="\n")
            return 0
        if options.rejected_ids:
            refused_rows = stored_rows(REFUSED_ROWS, read_manifest(home).paths(home, "refused_rows"))
            rejected = connection.sql(REJECTED_IDS.format(refused_rows=refused_rows))
            show_rows(rejected.columns, rejected.fetchall(), "Rejected rows, newest first")
            return 0
        if options.format == "json":
            state = health(home, connection, options.max_age_hours)
            print(json.dumps(state, indent=2, default=lambda time: time.isoformat()))
            return int(not state["is_healthy"])
        filled = [title for title, query in PARTS.items() if connection.execute(query).fetchall()]
        print(home.root if filled else f"{home.root} has had no run yet.")
        for title in filled:
            part = connection.sql(PARTS[title])
            if title == REJECTS:
                show_rows(
                    ("file", "rows", "reason"), [(label_of(*row[:3]), *row[3:]) for row in part.fetchall()], title
                )
            else:
                show(part, title)
        [(last_run,)] = connection.execute("select max_by(run_id, finished_at) from runs").fetchall()
    if rows := [_output_row(name, state) for name, state in outputs(home, last_run).items() if state]:
        show_rows(("output", "last succeeded (UTC)", "state"), rows, "Outputs")
    return 0


def _names_of(connection: duckdb.DuckDBPyConnection, label: str) -> list[str]:
    if not (key := LABEL.search(label)):
        raise UsageError("--file takes a file's label from a message, such as file-3fa2c19b07")
    if not (names := connection.execute(NAMES, [key[1]]).fetchall()):
        raise RadeventsError(
            f"no version or reject in the warehouse came from {key[0]}, as when a file has only known rows or images."
            " Give your files to `radevents run --dry-run`, which shows each one's name and label"
        )
    return [printable(name) for (name,) in names]


def _output_row(name: str, state: dict[str, Any]) -> tuple[str, str, str]:
    when = f"{state['succeeded_at']:%Y-%m-%d %H:%M}" if state["succeeded_at"] else "never"
    if state["error"]:
        return name, when, f"failed: {state['error']}"
    return name, when, "no failure" if state.get("is_current", True) else "behind the warehouse"
