"""Choose a file's reader, and give its rows under the contract."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from radevents.errors import UnreadableFile
from radevents.ingest.columnar import read_parquet
from radevents.ingest.contract import conform
from radevents.ingest.delimited import read_delimited
from radevents.ingest.json_lines import read_json_lines
from radevents.ingest.rows import Rows
from radevents.settings import Settings, Source

READERS: dict[str, Callable[[Path, Source], Iterator[Rows]]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt"), read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
}


def read_file(path: Path, institution: str, settings: Settings) -> Iterator[pa.Table]:
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise UnreadableFile(f"its name does not end in one of {', '.join(READERS)}")
    try:
        yield from conform(lambda: reader(path, settings.source(institution)), institution, settings)
    except OSError as error:
        raise UnreadableFile(f"it cannot be read ({error.strerror or 'damaged data'})") from None
