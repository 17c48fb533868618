"""Run the nightly job with progress bars, and say what came of it."""

import sys
from typing import Any

from radevents.cli.display import progress_bars
from radevents.ingest.file_labels import label_of
from radevents.lake.database import open_warehouse
from radevents.lake.home import Home
from radevents.pipeline.nightly import run_nightly
from radevents.settings import read_settings

COMMONEST_REJECTS = """
    select source_file, file_key, min(institution), reason, count(*) as rows, min("row") from rejects
    where run_id = ? and "row" is not null group by all order by rows desc, source_file, reason limit 5
"""
UNREAD = """
    select subject, observed, description from quality_checks
    where run_id = ? and check_name in ('no_prose_is_left_unread', 'unread_columns') order by is_passed, subject
"""


def run_and_summarise(home: Home, **how: Any) -> int:
    """Say what became of the rows and what was not read, and return the exit code."""
    with progress_bars() as progress:
        summary = run_nightly(home, progress=progress, **how)
    if summary.status == "failed":
        print(
            f"radevents: the run failed, and the warehouse keeps its earlier data. {summary.message}", file=sys.stderr
        )
        return 1
    if summary.files:
        counts = summary.counts
        print(
            f"Files: {summary.files:,}. Rows: {counts.rows_loaded:,} loaded, {counts.rows_duplicate:,} known already,"
            f" {counts.rows_superseded:,} superseded, {counts.rows_rejected:,} rejected."
        )
    else:
        pulled = [name for name, source in read_settings(home.settings).sources.items() if source.pulls_from]
        print(f"Nothing is new in {home.inbox}{' or at ' * bool(pulled)}{', '.join(pulled)}.")
    with open_warehouse(home) as connection:
        totals = "select (select count(*) from reports), (select count(*) from recommendations)"
        [(reports, recommendations)] = connection.execute(totals).fetchall()
        for *file, reason, count, first in connection.execute(COMMONEST_REJECTS, [summary.run_id]).fetchall():
            print(f"  {label_of(*file)}, {f'{count:,} rows from row' if count > 1 else 'row'} {first}: {reason}")
        for reason, count in connection.execute(
            "select reason, count(*) from extraction_failures group by 1"
        ).fetchall():
            print(f"  Reports with missing results, listed in extraction_failures: {count:,}. For each, {reason}")
        for name, files, description in connection.execute(UNREAD, [summary.run_id]).fetchall():
            where = f"{name} and {int(files) - 1:,} more files" if files > 1 else name
            print(f"  {where}: {description}")
    print(f"{home.warehouse} holds {reports:,} reports and {recommendations:,} recommendations.")
    if summary.waiting_files:
        print(f"Files still being written, and left for the next run: {summary.waiting_files:,}.")
    if summary.alerts:
        print(f"radevents: a feed needs a look. {summary.alerts}", file=sys.stderr)
    if summary.status == "partial":
        print(f"radevents: a check failed, and all the rest is published. {summary.message}", file=sys.stderr)
    return int(summary.status != "succeeded")
