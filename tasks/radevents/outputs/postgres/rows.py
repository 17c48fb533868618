"""Make a part of a table in Postgres equal to the warehouse's, sending only the rows that differ."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.csv

from radevents.lake.database import identifier, literal
from radevents.outputs.postgres.layout import HASH, Layout
from radevents.outputs.postgres.published import Part
from radevents.outputs.postgres.server import Server

ROWS_AT_ONCE = 20_000
# Equal rows have one hash. If their numbers differ, all are removed and sent again.
DIFFERING = f"""
    create or replace temp table differing as
    select {HASH} from (select {HASH}, 1 as side from wanted union all select {HASH}, -1 from held)
    group by {HASH} having sum(side) != 0
"""


def send_rows(server: Server, connection: duckdb.DuckDBPyConnection, layout: Layout, hashed_rows: str) -> int:
    """Add those rows, and return how many they were."""
    count = 0
    # DuckDB's spelling of each value is one that Postgres reads, and Arrow's CSV tells NULL from empty text.
    cells = ", ".join(f"{identifier(name)}::varchar" for name in (*layout.names, HASH))

    def blocks() -> Iterator[memoryview]:
        nonlocal count
        for batch in connection.sql(f"select {cells} from ({hashed_rows})").to_arrow_reader(ROWS_AT_ONCE):
            pyarrow.csv.write_csv(
                batch, block := pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=False)
            )
            count += len(batch)
            yield memoryview(block.getvalue())

    server.write(layout.name, [*layout.names, HASH], blocks())
    return count


def send_difference(
    server: Server, connection: duckdb.DuckDBPyConnection, layout: Layout, part: Part, scratch: Path
) -> tuple[int, int]:
    """Compare the hashes of both sides' rows. Returns how many rows were added, and how many removed."""
    table, hashes = server.table(layout.name), scratch / "hashes.tsv"
    server.read(f"select ctid, {HASH} from {table} where {server.quote(part.values, part.condition)}", hashes)
    columns = f"columns = {{place: varchar, {HASH}: bigint}}, delim = '\t', header = false, auto_detect = false"
    connection.execute(f"create or replace temp table held as from read_csv({literal(hashes)}, {columns})")
    connection.execute(f"create or replace temp table wanted as {layout.hashed_rows(part.rows)}; {DIFFERING}")
    removed = 0
    for batch in connection.sql(f"select place from held semi join differing using ({HASH})").to_arrow_reader(
        ROWS_AT_ONCE
    ):
        server.execute(f"delete from {table} where ctid = any({server.quote(batch['place'].to_pylist())}::tid[])")
        removed += len(batch)
    return send_rows(server, connection, layout, f"from wanted semi join differing using ({HASH})"), removed
