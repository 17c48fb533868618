"""Publish why rows were refused, and keep the rows themselves in private so that they can be replayed."""

from typing import Any

import duckdb
import pyarrow as pa

from radevents.ingest.contract import ARRIVALS
from radevents.lake.manifest import Manifest
from radevents.lake.parquet import write_query
from radevents.lake.schemas import REFUSED_ROWS, REJECTS
from radevents.lake.views import current_rows, stored_rows
from radevents.pipeline.arrivals import FIRST_READ
from radevents.pipeline.run import Run
from radevents.pipeline.state import Check, FileRead
from radevents.tables import TEXT
from radevents.vocabulary import COLUMNS

REFUSED = """
    select tonight.* replace (row_outcomes.reason as reason), files.* exclude (file_no)
    from tonight join row_outcomes using (file_no, "row") join files using (file_no) semi join reread using (file_key)
    where row_outcomes.reason is not null
"""
# A row that only the rules on versions refuse has not kept its cells as they were sent.
CELLS = ", ".join(f"'{name}', {name}" for name in COLUMNS if name in ARRIVALS.columns)


def define_files(run: Run, connection: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    files = [
        {
            "file_no": d.number,
            "source_file": d.name,
            "sender": d.institution,
            "file_key": run.load(FileRead, d.number).key,
            "run_id": run.id,
        }
        for d in run.deliveries
    ]
    schema = pa.schema(
        {"file_no": pa.int32(), **dict.fromkeys(("source_file", "sender", "file_key", "run_id"), pa.string())}
    )
    connection.register("files", pa.Table.from_pylist(files, schema))
    return files


def store_rejects(run: Run, connection: duckdb.DuckDBPyConnection, draft: Manifest) -> None:
    """Reading a file again replaces its rows. A replay that fails as a whole leaves them as they were."""
    home, files, deliveries = run.home, define_files(run, connection), run.deliveries
    failed = run.failed_input_checks
    unreplayed = {
        check.file_no or 0
        for check in failed
        if deliveries[check.file_no or 0].replays and check.check_name != "some_row_is_usable"
    }
    connection.execute(
        "create or replace table reread as select file_key from files where file_no not in (select unnest(?::int[]))",
        [sorted(unreplayed)],
    )
    for delivery in deliveries:
        if not delivery.replays:
            draft.quarantined.pop(files[delivery.number]["file_key"], None)
    whole_files = []
    for check in failed:
        delivery, file = deliveries[check.file_no or 0], files[check.file_no or 0]
        if not delivery.replays:
            whole_files.append({**file, "institution": check.institution, "reason": _reason(check)})
            draft.quarantined[file["file_key"]] = [delivery.paths, delivery.name, delivery.institution]
    connection.register("whole_files", REJECTS.from_rows(whole_files))
    replayed = [key for delivery in deliveries if (key := delivery.replays)]
    # A replay does not see again what was wrong with its file as a whole.
    published = f"""
        from ({current_rows(home, draft, REJECTS)})
        where file_key not in (from reread) or ("row" is null and list_contains({replayed}::varchar[], file_key))
        union all by name
        select distinct on (file_key, refused."row")
            concat_ws('/', source_file, member) as source_file, line as "row", reason, institution, file_key, run_id
        from ({REFUSED}) as refused
        union all by name
        select distinct on (file_key, institution, reason) * from whole_files
    """
    kept = f"""
        from ({stored_rows(REFUSED_ROWS, draft.paths(home, "refused_rows"))}) anti join reread using (file_key)
        union all by name
        select distinct on (file_key, "row")
            file_key, source_file, sender, member, line, "row", institution, patient_id, report_key,
            coalesce(sent, json_object('problem', null, 'cells', json_object({CELLS}))::varchar) as sent
        from ({REFUSED}) where report_key is not null
    """
    # Kept so that a file that is read again, under a mended mapping, still counts as arriving when it first did.
    files_read = f"""
        from ({stored_rows({"file_key": (TEXT, ""), **FIRST_READ}, draft.paths(home, "files_read"))})
        union all by name
        select file_key, {draft.version} as first_revision, file_no as first_file_no from files
    """
    firsts = f"select distinct on (file_key) * from ({files_read}) order by file_key, first_revision, first_file_no"
    for table, path, query in (
        ("files_read", run.published("files_read"), firsts),
        ("rejects", run.published("rejects"), published),
        ("refused_rows", run.private("refused_rows"), kept),
    ):
        write_query(path, connection, query)
        draft.files[table] = [home.relative(path)]


def _reason(check: Check) -> str:
    is_unreadable = check.check_name == "file_is_readable"
    return check.description if is_unreadable else f"set aside by {check.check_name}: {check.description}"
