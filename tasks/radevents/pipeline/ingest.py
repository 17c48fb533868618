"""Step: read each institution's files into Parquet under the extract contract."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from radevents.errors import UnreadableFile
from radevents.ingest.contract import ARRIVALS, key_of
from radevents.ingest.files import read_file
from radevents.lake.parquet import write_parts
from radevents.pipeline.run import Delivery, Run
from radevents.settings import Settings
from radevents.tables import INT, Columns

FILE_NO: Columns = {"file_no": (INT, "The file's place in its run's order of arrival.")}
NUMBERED: Columns = {**ARRIVALS.columns, **FILE_NO}


def plan(run: Run) -> list[str]:
    return sorted({delivery.institution for delivery in run.deliveries})


def execute(run: Run, institution: str) -> None:
    settings = run.settings
    for delivery in run.deliveries:
        if delivery.institution == institution:
            rows, problem = store_arrivals(delivery, settings, run.arrivals(delivery))
            run.save(f"file-{delivery.number}", {"rows": rows, "problem": problem, "key": _file_key(delivery)})


def store_arrivals(delivery: Delivery, settings: Settings, target: Path) -> tuple[int, str | None]:
    """How many rows the file has, or why it is refused."""
    schema = ARRIVALS.schema.append(pa.field("file_no", INT))

    def parts() -> Iterator[pa.Table]:
        for part in read_file(Path(delivery.path), delivery.institution, settings):
            yield part.append_column("file_no", pa.repeat(pa.scalar(delivery.number, INT), len(part)))

    try:
        return write_parts(target, schema, parts()), None
    except UnreadableFile as problem:
        return 0, str(problem)


def _file_key(delivery: Delivery) -> str:
    try:
        with Path(delivery.path).open("rb") as file:
            return key_of(delivery.institution, hashlib.file_digest(file, "sha256").hexdigest())
    except OSError:
        return key_of(delivery.institution, delivery.name)
