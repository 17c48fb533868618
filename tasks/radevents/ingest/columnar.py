"""Parquet files and Arrow tables."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pyarrow as pa

from radevents.errors import UnreadableFile
from radevents.ingest.headers import Header
from radevents.ingest.rows import CHUNK_ROWS, Rows, as_text
from radevents.settings import Source


def read_parquet(path: Path, source: Source) -> Iterator[Rows]:
    """The rows of a Parquet file."""
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file, closing(_read_ahead(file.iter_batches(CHUNK_ROWS))) as batches:
            yield from read_batches(file.schema_arrow, batches, source)
    except pa.ArrowException:
        raise UnreadableFile("it is not a whole Parquet file") from None


def read_batches(schema: pa.Schema, batches: Iterable[pa.RecordBatch], source: Source) -> Iterator[Rows]:
    """The rows of an Arrow table."""
    header = Header(schema.names, source).checked()
    nested = [place for place, kind in enumerate(schema.types) if pa.types.is_nested(kind)]
    for column, place in header.places.items():
        if place in nested:
            raise UnreadableFile(f"{column} holds lists or records, not text")
    header.leave_unread(nested)
    first = 1
    for batch in batches:
        rows = Rows(list(range(first, first + len(batch))), mapping=header.mapping)
        rows.columns = header.read(partial(_cells, batch), rows.problems, rows.unread)
        yield rows
        first += len(batch)


def _read_ahead(batches: Iterator[pa.RecordBatch]) -> Generator[pa.RecordBatch, None, None]:
    """Another thread unpacks each batch while this one works on the batch before."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def _cells(batch: pa.RecordBatch, place: int) -> list[str | None]:
    column = batch.column(place)
    if pa.types.is_timestamp(column.type) and not column.type.tz:
        with suppress(pa.ArrowInvalid):  # Arrow spells whole seconds just as Python does, and far more quickly
            column = column.cast(pa.timestamp("s")).cast(pa.string())
    return as_text(column.to_pylist())
