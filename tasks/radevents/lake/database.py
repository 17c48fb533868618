"""Open DuckDB the same way everywhere, and quote what goes into SQL."""

import glob
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import duckdb

from radevents.errors import UsageError
from radevents.lake.home import Home

OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}
WORKING: dict[str, Any] = {**OFFLINE, "memory_limit": "1500MB", "preserve_insertion_order": False}


def open_database(folder: Path, name: str | None = None) -> duckdb.DuckDBPyConnection:
    """For the pipeline's own work. What does not fit in memory spills into the folder, and nowhere else."""
    config = {**WORKING, "temp_directory": str(folder / "spill")}
    return duckdb.connect(folder / name if name else ":memory:", config=config)


def open_warehouse(home: Home) -> duckdb.DuckDBPyConnection:
    if home.is_snapshot:
        return open_snapshot(home.root)
    home.require()
    # A second connect(path) in one process would be given the file that the first one opened.
    connection = duckdb.connect(config=OFFLINE)
    connection.execute(f"attach {literal(home.warehouse)} as warehouse (read_only); use warehouse")
    try:
        connection.execute("from runs limit 0")
    except duckdb.IOException:
        raise UsageError(
            f"the files of {home.root} cannot be read. If it was moved, `radevents run` mends it"
        ) from None
    return connection


def open_snapshot(folder: Path) -> duckdb.DuckDBPyConnection:
    """A view for each of its files, in a database that is gone when the connection is."""
    connection = duckdb.connect(config=OFFLINE)
    with tempfile.TemporaryDirectory() as scratch:
        views = literal(Path(scratch) / "views.duckdb")
        connection.execute(f"attach {views} as snapshot; begin")
        for path in sorted(folder.glob("*.parquet")):
            if path.stem.isidentifier():
                try:
                    connection.execute(f'create view snapshot."{path.stem}" as from {parquet([path])}')
                except duckdb.Error:
                    raise UsageError(f"{path} cannot be read: copy the snapshot again") from None
        connection.execute(f"commit; detach snapshot; attach {views} as snapshot (read_only); use snapshot")
    return connection


def each_row(batches: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Through Arrow, since DuckDB's own rows need pytz for times with a zone."""
    for batch in batches:
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def parquet(paths: Iterable[Path], options: str = "") -> str:
    listed = ", ".join(literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{listed}], hive_partitioning = false{options})"
