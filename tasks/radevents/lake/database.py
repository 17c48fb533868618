"""Open DuckDB the same way everywhere, and quote what goes into SQL."""

import glob
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from radevents.errors import UsageError
from radevents.lake.home import Home

OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}
WORKING: dict[str, Any] = {**OFFLINE, "memory_limit": "1500MB", "preserve_insertion_order": False}
COPIED = "this home was copied or moved: read it through radevents, or mend it with `radevents run`"
VIEWS = "duckdb_views() where database_name = 'warehouse'"
COMMENTS = f"""
    select 'view "' || view_name || '"', comment from {VIEWS} and comment is not null
    union all
    select 'column "' || table_name || '"."' || column_name || '"', comment
    from duckdb_columns() where database_name = 'warehouse' and comment is not null
"""
# The home's path in a view's SQL: in a file that it reads, and in its check that it is in place.
RUNS_FILE = re.compile(r"(?<=[\[(])'((?:[^']|'')*)/published/runs/")
OWN_PATH = re.compile(r"= '((?:[^']|'')*)/warehouse\.duckdb'")


def open_database(folder: Path) -> duckdb.DuckDBPyConnection:
    """For the pipeline's own work. What does not fit in memory spills into the folder, and nowhere else."""
    config = {**WORKING, "temp_directory": str(folder / "spill")}
    return duckdb.connect(config=config)


def open_warehouse(home: Home) -> duckdb.DuckDBPyConnection:
    """A read-only connection to a snapshot, or to a home's warehouse over that home's own files."""
    if home.is_snapshot:
        return open_snapshot(home.root)
    home.require()
    # A second connect(path) in one process would be given the file that the first one opened.
    connection = duckdb.connect(config=OFFLINE)
    connection.execute(f"attach {literal(home.warehouse)} as warehouse (read_only); use warehouse")
    try:
        [(runs,)] = connection.execute(f"select coalesce(max(sql), '') from {VIEWS} and view_name = 'runs'").fetchall()
        if (written := RUNS_FILE.search(runs) or OWN_PATH.search(runs)) and written[1] not in _spellings(home.root):
            _relocate(connection, written[1], home.root)
        connection.execute("from runs limit 0")
    except duckdb.IOException:
        raise UsageError(f"the files of {home.root} cannot be read: some are missing, or not shared with you") from None
    return connection


def only_in_place(warehouse: Path, query: str) -> str:
    """A view's query, made to fail in a copy of the file, which would show the original home's data.

    DuckDB 1 does not tell a file's real path, and so is let through.
    """
    answer = f"case when count(*) > 0 or version() like 'v1.%' then true else error({literal(COPIED)}) end"
    return (
        f"select * from ({query}\n) where (select {answer} from duckdb_databases() where path = {literal(warehouse)})"
    )


def _spellings(root: Path) -> tuple[str, str]:
    """How a view writes a home's path: in the name of a Parquet file, and in that of the warehouse."""
    return literal(glob.escape(str(root)))[1:-1], literal(root)[1:-1]


def _relocate(connection: duckdb.DuckDBPyConnection, written_at: str, root: Path) -> None:
    """Make the views of a home that was copied or moved again, over its own files. Its next run does so for good."""
    waiting = connection.execute(f"select sql from {VIEWS}").fetchall()
    comments = connection.execute(COMMENTS).fetchall()
    connection.execute("use memory; detach warehouse")
    with _database_of_views(connection, "warehouse") as path:
        connection.execute("commit")  # an error would end a transaction
        while waiting:  # a view that reads another must come after it
            views, waiting = waiting, []
            for (sql,) in views:
                moved = OWN_PATH.sub(lambda _: f"= {literal(path)}", sql)
                try:
                    connection.execute(moved.replace(f"'{written_at}/", f"'{_spellings(root)[0]}/"))
                except duckdb.CatalogException:
                    waiting.append((sql,))
            if len(waiting) == len(views):
                raise UsageError(COPIED)
        connection.execute("begin")
        for subject, comment in comments:
            connection.execute(f"comment on {subject} is {literal(comment)}")


def open_snapshot(folder: Path) -> duckdb.DuckDBPyConnection:
    """A read-only connection with a view for each of a snapshot's files."""
    connection = duckdb.connect(config=OFFLINE)
    with _database_of_views(connection, "snapshot"):
        for path in sorted(folder.glob("*.parquet")):
            if path.stem.isidentifier():
                try:
                    connection.execute(f'create view "{path.stem}" as from {parquet([path])}')
                except duckdb.Error:
                    raise UsageError(f"{path} cannot be read: copy the snapshot again") from None
    return connection


@contextmanager
def _database_of_views(connection: duckdb.DuckDBPyConnection, name: str) -> Iterator[Path]:
    """A database to fill, which is then read-only, and is gone when the connection is."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch).resolve() / "views.duckdb"
        connection.execute(f"attach {literal(path)} as {name}; use {name}; begin")
        yield path
        connection.execute(f"commit; use memory; detach {name}")
        connection.execute(f"attach {literal(path)} as {name} (read_only); use {name}")


def each_row(batches: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Through Arrow, since DuckDB's own rows need pytz for times with a zone."""
    for batch in batches:
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def literal(value: object) -> str:
    """A value as a string in SQL."""
    return "'" + str(value).replace("'", "''") + "'"


def identifier(name: str) -> str:
    """A name, quoted for SQL."""
    return '"' + name.replace('"', '""') + '"'


def parquet(paths: Iterable[Path], options: str = "") -> str:
    """SQL that reads exactly these files, whatever characters their paths hold."""
    listed = ", ".join(literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{listed}], hive_partitioning = false{options})"
