"""Step: read each institution's files into Parquet under the extract contract."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from radevents.errors import UnreadableFile
from radevents.ingest.contract import ARRIVALS, conform, key_of
from radevents.ingest.files import read_files
from radevents.ingest.forgotten import Forgotten
from radevents.ingest.rows import Rows, as_rows
from radevents.lake.catalog import REPORT_VERSIONS
from radevents.lake.home import Home
from radevents.lake.journal import Journal
from radevents.lake.parquet import read_table, write_parts
from radevents.pipeline.deliveries import Delivery
from radevents.pipeline.run import Run
from radevents.settings import Settings
from radevents.tables import INT, Columns

FIRST_READ: Columns = {name: REPORT_VERSIONS.columns[name] for name in ("first_revision", "first_file_no")}
NUMBERS: Columns = {"file_no": (INT, "The file's place in its run's order of arrival."), **FIRST_READ}
NUMBERED: Columns = {**ARRIVALS.columns, **NUMBERS}


def plan(run: Run) -> list[str]:
    return sorted({delivery.institution for delivery in run.deliveries})


def execute(run: Run, institution: str) -> None:
    settings, forgotten = run.settings, forgotten_in(run.home)
    read_before = {
        key: (revision, file_no)
        for path in run.parent.paths(run.home, "files_read")
        for key, revision, file_no in map(dict.values, read_table(path, ["file_key", *FIRST_READ]).to_pylist())
    }
    for delivery in run.deliveries:
        if delivery.institution == institution:
            found = store_arrivals(delivery, settings, run.arrivals(delivery), forgotten, read_before)
            run.save(f"file-{delivery.number}", found)


def forgotten_in(home: Home) -> Forgotten:
    marks = [mark for record in Journal(home, "forgotten").read() for mark in record["marks"]]
    return Forgotten(home.secret() if marks else b"", marks)


def store_arrivals(
    delivery: Delivery,
    settings: Settings,
    target: Path,
    forgotten: Forgotten,
    read_before: dict[str, tuple[int, int]] | None = None,
) -> dict[str, Any]:
    """Returns how many rows the reader found and in which columns, or why the file is refused."""
    paths, source = [*map(Path, delivery.paths)], settings.source(delivery.institution)
    found: dict[str, Any] = {"rows": 0, "mapping": {}, "problem": None, "key": delivery.replays or _file_key(delivery)}
    target.parent.mkdir(exist_ok=True)

    def read() -> Iterator[Rows]:
        count = 0
        for rows in _refused_rows(delivery) if delivery.replays else read_files(paths, source, target.parent):
            count += len(rows.numbers)
            found["mapping"] |= rows.mapping
            yield rows
        found["rows"] = count

    parts = conform(read, delivery.institution, settings, forgotten=forgotten)
    numbers = [pa.scalar(n, INT) for n in (delivery.number, *(read_before or {}).get(found["key"], (None, None)))]
    schema = pa.schema([*ARRIVALS.schema, *(pa.field(name, INT) for name in NUMBERS)])
    numbered = (pa.table([*part.columns, *(pa.repeat(n, len(part)) for n in numbers)], schema=schema) for part in parts)
    try:
        write_parts(target, schema, numbered)
        if not delivery.replays and _file_key(delivery) != found["key"]:
            target.unlink()
            raise UnreadableFile("it changed while it was read")
    except UnreadableFile as problem:
        found |= {"rows": 0, "problem": str(problem)}
    return found


def _refused_rows(delivery: Delivery) -> Iterator[Rows]:
    wanted = [("file_key", "==", delivery.replays)]
    kept = pq.read_table(delivery.paths[0], filters=wanted, partitioning=None).to_pylist()
    for member, group in groupby(sorted(kept, key=lambda row: row["row"]), lambda row: row["member"] or ""):
        refused = list(group)
        places, sent = (row["row"] for row in refused), ((row["line"], json.loads(row["sent"])) for row in refused)
        for rows in as_rows(((line, own["cells"], own["problem"]) for line, own in sent), {}):
            rows.member, rows.places = member, list(islice(places, len(rows.numbers)))
            yield rows


def _file_key(delivery: Delivery) -> str:
    parts = [delivery.institution]
    for path in map(Path, delivery.paths):
        parts.append(path.name * delivery.name.endswith("*"))
        with suppress(OSError), path.open("rb") as file:
            parts[-1] += hashlib.file_digest(file, "sha256").hexdigest()
    return key_of(*parts)
