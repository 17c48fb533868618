"""Write Parquet files that appear whole or not at all."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from radevents.lake.database import literal
from radevents.lake.home import replacing

ROWS_AT_ONCE = 20_480
MOST_FILES_AT_ONCE = 4


def write_table(path: Path, table: pa.Table) -> int:
    """Write a table, and return how many rows it has."""
    with _writer(path, table.schema, "zstd") as writer:
        writer.write(table)
    return len(table)


def write_tables(tables: Iterable[tuple[Path, pa.Table]]) -> None:
    """Write each table to its own file, several at once."""
    threads = min(pa.cpu_count(), MOST_FILES_AT_ONCE)
    _in_background((partial(write_table, path, table) for path, table in tables), threads)


def write_parts(path: Path, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
    """Write the parts in order, each while the next is being made. The file is for one run, so it is packed lightly."""
    with _writer(path, schema, "lz4") as writer:
        _in_background((partial(writer.write, part) for part in parts), threads=1)


def write_query(path: Path, connection: duckdb.DuckDBPyConnection, query: str) -> int:
    """Write a query's rows in bounded memory, and return how many there were."""
    with replacing(path) as draft:
        options = f"format parquet, compression zstd, compression_level 1, row_group_size {ROWS_AT_ONCE}"
        [(rows,)] = connection.execute(f"copy ({query}\n) to {literal(draft.absolute())} ({options})").fetchall()
    return rows


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    """Read one file. Unlike pyarrow's function, this takes no columns from the names of its folders."""
    with pq.ParquetFile(path) as file:
        table = file.read(columns)
    # DuckDB marks a column with no NULL in it as NOT NULL, and such a table could not be joined to any other.
    return pa.table(table.columns, names=table.column_names)


@contextmanager
def _writer(path: Path, schema: pa.Schema, compression: str) -> Iterator[pq.ParquetWriter]:
    # The least and greatest of a column of texts or hashes take a fifth of the time, and let no query skip a file.
    ranged = [column.name for column in schema if not pa.types.is_string(column.type)]
    with (
        replacing(path) as draft,
        pq.ParquetWriter(draft, schema, compression=compression, write_statistics=ranged) as writer,
    ):
        yield writer


def _in_background(writes: Iterable[Callable[[], object]], threads: int) -> None:
    """Other threads write while this one makes what comes next. It keeps only one ahead, which bounds the memory."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[object]] = deque()
        for write in writes:
            running.append(pool.submit(write))
            if len(running) > threads:
                running.popleft().result()
        for future in running:
            future.result()
