"""Write Parquet files that appear whole or not at all."""

from collections.abc import Iterable
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from radevents.lake.database import literal
from radevents.lake.home import replacing

ROWS_AT_ONCE = 20_480


def write_parts(path: Path, schema: pa.Schema, parts: Iterable[pa.Table | pa.RecordBatch]) -> int:
    """Write the parts one after another, and return how many rows they held."""
    rows = 0
    with replacing(path) as draft, pq.ParquetWriter(draft, schema, compression="zstd") as writer:
        for part in parts:
            writer.write(part)
            rows += len(part)
    return rows


def write_table(path: Path, table: pa.Table) -> int:
    """Write a table, and return how many rows it has."""
    return write_parts(path, table.schema, [table])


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
