"""Parquet files and Arrow tables."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from radevents.errors import UnreadableFile
from radevents.ingest.rows import CHUNK_ROWS, Rows, as_text, find_columns
from radevents.settings import Source


def read_parquet(path: Path, source: Source) -> Iterator[Rows]:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            yield from read_batches(file.schema_arrow, file.iter_batches(CHUNK_ROWS), source)
    except pa.ArrowException:
        raise UnreadableFile("it is not a whole Parquet file") from None


def read_batches(schema: pa.Schema, batches: Iterable[pa.RecordBatch], source: Source) -> Iterator[Rows]:
    places = find_columns(schema.names, source)
    for column, place in places.items():
        if pa.types.is_nested(schema.types[place]):
            raise UnreadableFile(f"{column} holds lists or records, not text")
    first = 1
    for batch in batches:
        columns = {column: as_text(batch.column(place).to_pylist()) for column, place in places.items()}
        yield Rows(
            list(range(first, first + len(batch))), columns, mapping={c: schema.names[at] for c, at in places.items()}
        )
        first += len(batch)
