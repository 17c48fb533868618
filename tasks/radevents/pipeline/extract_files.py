"""`radevents extract`: from files to a folder of Parquet tables, with no home."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from radevents.errors import UnreadableFile, UsageError
from radevents.extractors import reference_tables
from radevents.extractors.all_tables import extract_tables
from radevents.extractors.declaration import FAILURES
from radevents.ingest.rows import CHUNK_ROWS
from radevents.lake.database import open_database
from radevents.lake.home import Home, replacing
from radevents.lake.schemas import REJECTS
from radevents.lake.views import stored_rows
from radevents.pipeline.arrivals import NUMBERED, describe_unread, forgotten_in, store_arrivals
from radevents.pipeline.deliveries import named_deliveries
from radevents.pipeline.site_models import models_of
from radevents.pipeline.versions import CURRENT, resolve_versions
from radevents.settings import read_settings
from radevents.tables import REPORTS


def extract_files(
    files: Sequence[Path],
    out: Path,
    institution: str | None,
    home: Home,
    progress: Callable[[str, int, int], None],
    warn: Callable[[str], None],
) -> dict[str, int]:
    """Write each table, and `rejects`, into a folder. Returns how many rows each has."""
    settings = read_settings(home.settings)
    deliveries = named_deliveries(home, files, institution, settings)
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".work-", dir=out)))
        for delivery in deliveries:
            progress("Reading extracts", delivery.number, len(deliveries))
            target = scratch / f"{delivery.number}.parquet"
            read = store_arrivals(delivery, settings, target, forgotten_in(home))
            label = delivery.label(read.key)
            if read.problem:
                way = "" if label == delivery.name else ". For its name, give the files to `radevents run --dry-run`"
                raise UnreadableFile(f"{label}: {read.problem}{way}")
            if prose := describe_unread(read.unread)[0]:
                warn(f"{label}: {prose}")
        progress("Reading extracts", 1, 1)
        connection = stack.enter_context(open_database(scratch))
        connection.execute(f"create view sent as {stored_rows(NUMBERED, sorted(scratch.glob('*.parquet')))}")
        resolve_versions(connection, settings)
        refused = """
            select file_no, member, line as "row", institution, outcomes.reason
            from sent join row_outcomes as outcomes using (file_no, "row")
            where outcomes.reason is not null order by file_no, sent."row"
        """
        rows = connection.sql(refused).to_arrow_table().to_pylist()
        rejects = REJECTS.from_rows([{**row, "source_file": deliveries[row["file_no"]].name} for row in rows])

        progress("Preparing models", 0, 1)
        models = models_of(home)
        progress("Preparing models", 1, 1)
        references = reference_tables({"codes": models["codes"].folder})
        first_rows = {**extract_tables(REPORTS.schema.empty_table(), models), **references, "rejects": rejects}
        targets = {name: out / f"{name}.parquet" for name in first_rows}
        if clash := next(
            (f for f in files for target in targets.values() if target.exists() and f.samefile(target)), None
        ):
            raise UsageError(f"{clash} would be overwritten: choose another folder for --out")
        writers, counts = {}, {name: len(table) for name, table in first_rows.items()}
        for name, table in first_rows.items():
            draft = stack.enter_context(replacing(targets[name]))
            draft.touch(0o600)
            writers[name] = stack.enter_context(pq.ParquetWriter(draft, table.schema, compression="zstd"))
            writers[name].write(table)
        [(total,)] = connection.execute("select count(*) from current_reports").fetchall()
        for reports in connection.sql(CURRENT).to_arrow_reader(CHUNK_ROWS):
            for name, table in extract_tables(pa.Table.from_batches([reports]), models).items():
                writers[name].write(table)
                counts[name] += len(table)
                if name == FAILURES.name:
                    writers["rejects"].write(REJECTS.from_rows(table.to_pylist()))
                    counts["rejects"] += len(table)
            progress("Extracting", counts["reports"], total)
    return counts
