"""Write Parquet files that appear whole or not at all."""

from collections.abc import Iterable
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from radevents.lake.home import replacing

ROWS_AT_ONCE = 20_000


def write_parts(path: Path, schema: pa.Schema, parts: Iterable[pa.Table | pa.RecordBatch]) -> int:
    rows = 0
    with replacing(path) as draft, pq.ParquetWriter(draft, schema, compression="zstd") as writer:
        for part in parts:
            writer.write(part)
            rows += len(part)
    return rows


def write_table(path: Path, table: pa.Table) -> int:
    return write_parts(path, table.schema, [table])


def write_query(path: Path, connection: duckdb.DuckDBPyConnection, query: str) -> int:
    reader = connection.sql(query).to_arrow_reader(ROWS_AT_ONCE)
    return write_parts(path, reader.schema, reader)


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read(columns)
