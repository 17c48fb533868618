"""Read one delivery into a Parquet file of arrivals: its rows under the extract contract, numbered in order."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from radevents.errors import UnreadableFile
from radevents.ingest.contract import ARRIVALS, conform, key_of
from radevents.ingest.file_labels import naming_only
from radevents.ingest.files import read_files
from radevents.ingest.forgotten import Forgotten
from radevents.ingest.rows import Rows, Unread, as_rows
from radevents.lake.home import Home
from radevents.lake.journal import Journal
from radevents.lake.parquet import write_parts
from radevents.lake.schemas import REPORT_VERSIONS
from radevents.pipeline.deliveries import Delivery, printable
from radevents.pipeline.state import FileRead
from radevents.settings import Settings
from radevents.tables import INT, TEXT, Columns

FIRST_READ: Columns = {name: REPORT_VERSIONS.columns[name] for name in ("first_revision", "first_file_no")}
FILES_READ: Columns = {
    "file_key": (TEXT, "A hash of the file's content and sender."),
    "rows_key": (TEXT, "A hash of its accepted rows, however they were saved."),
    **FIRST_READ,
}
NUMBERS: Columns = {"file_no": (INT, "The file's place in its run's order of arrival."), **FIRST_READ}
NUMBERED: Columns = {**ARRIVALS.columns, **NUMBERS}


def forgotten_in(home: Home) -> Forgotten:
    """The patients whose rows are kept out of the home."""
    marks = [mark for record in Journal(home, "forgotten").read() for mark in record["marks"]]
    return Forgotten(home.secret() if marks else b"", marks)


def store_arrivals(
    delivery: Delivery,
    settings: Settings,
    target: Path,
    forgotten: Forgotten,
    read_before: dict[str, tuple[int, int]] | None = None,
    scratch: Path | None = None,
) -> FileRead:
    """Returns how many rows the reader found and in which columns, or why the file is refused."""
    paths, source = [*map(Path, delivery.paths)], settings.source(delivery.institution)
    outcome = FileRead(delivery.replays or _file_key(delivery))

    def read() -> Iterator[Rows]:
        if delivery.replays:
            yield from _refused_rows(delivery)
            return
        yield from read_files(paths, source, scratch or target.parent, delivery.inbox)
        if _file_key(delivery) != outcome.key:
            raise UnreadableFile("it changed while it was read")

    first_read = (read_before or {}).get(outcome.key, (None, None))
    with naming_only(target.parent):
        store_rows(read, delivery, settings, target, forgotten, outcome, first_read)
    return outcome


def store_rows(
    read: Callable[[], Iterable[Rows]],
    delivery: Delivery,
    settings: Settings,
    target: Path,
    forgotten: Forgotten,
    outcome: FileRead,
    first_read: tuple[int | None, int | None] = (None, None),
) -> None:
    """Write the rows that a reader gives, or none if it fails, and note in `outcome` what came of it."""
    unread = Unread()
    target.parent.mkdir(exist_ok=True)

    def counted() -> Iterator[Rows]:
        count = 0
        for rows in read():
            count += len(rows.numbers)
            outcome.mapping |= rows.mapping
            yield rows
            unread.add(rows.unread)
        outcome.rows, outcome.unread = count, dict(unread)

    parts = conform(counted, delivery.institution, settings, forgotten=forgotten)
    numbers = [pa.scalar(n, INT) for n in (delivery.number, *first_read)]
    schema = pa.schema([*ARRIVALS.schema, *(pa.field(name, INT) for name in NUMBERS)])
    numbered = (pa.table([*part.columns, *(pa.repeat(n, len(part)) for n in numbers)], schema=schema) for part in parts)
    try:
        write_parts(target, schema, numbered)
    except UnreadableFile as problem:
        target.unlink(missing_ok=True)  # from an earlier try of the same task
        outcome.rows, outcome.problem = 0, str(problem)


def describe_unread(unread: Mapping[str, bool]) -> tuple[str, str]:
    """A sentence on what was not read and holds prose, and one on the rest. Either may be empty."""
    prose, other = ([printable(name)[:60] for name in sorted(unread) if unread[name] == kind] for kind in (True, False))
    advice = "If it is part of the reports, name it under text_columns for this source in radevents.toml."
    return (
        f"Not read, though it holds prose: {', '.join(prose)}. {advice}" if prose else "",
        f"Not read: {', '.join(other)}." if other else "",
    )


def _refused_rows(delivery: Delivery) -> Iterator[Rows]:
    wanted = [("file_key", "==", delivery.replays)]
    kept = pq.read_table(delivery.paths[0], filters=wanted, partitioning=None).to_pylist()
    for member, group in groupby(sorted(kept, key=lambda row: row["row"]), lambda row: row["member"] or ""):
        refused = list(group)
        places, sent = (row["row"] for row in refused), ((row["line"], json.loads(row["sent"])) for row in refused)
        for rows in as_rows(((line, row["cells"], row["problem"]) for line, row in sent), {}):
            rows.member, rows.places = member, list(islice(places, len(rows.numbers)))
            yield rows


def _file_key(delivery: Delivery) -> str:
    parts = [delivery.institution]
    for path in map(Path, delivery.paths):
        parts.append(path.name * delivery.name.endswith("*"))
        with suppress(OSError), path.open("rb") as file:
            parts[-1] += hashlib.file_digest(file, "sha256").hexdigest()
    return key_of(*parts)
