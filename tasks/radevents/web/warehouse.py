"""The published warehouse or snapshot, opened again whenever a run has replaced it."""

import os
from contextlib import suppress
from threading import Lock
from typing import Any

import pyarrow as pa

import radevents
from radevents.lake.home import Home
from radevents.lake.views import published_tables, stored_rows
from radevents.web.items import Items

Row = dict[str, Any]


class Warehouse:
    """One published version."""

    def __init__(self, home: Home) -> None:
        self.home, self.is_read_only = home, not os.access(home.private, os.W_OK)
        self._connection, self._querying, self._extracting = radevents.connect(home.root), Lock(), Lock()
        self._models: dict[str, Any] = {}
        self._items: Items | None = None
        self._gathering = Lock()
        self._kept: dict[str, list[Row]] = {}
        self._connection.execute("set parquet_metadata_cache = true")
        self._fill_gaps()

    def _fill_gaps(self) -> None:
        """What a snapshot or an older home lacks reads as empty, so that no page has to ask."""
        [(database,)] = self._connection.execute("select current_database()").fetchall()
        listed = "select table_name, list(column_name) from duckdb_columns() where database_name = ? group by all"
        present = dict(self._connection.execute(listed, [database]).fetchall())
        for name, table in published_tables().items():
            if set(table.columns) - set(present.get(name, ())):
                own = f' union all by name from "{database}".main.{name}' if name in present else ""
                self._connection.execute(f"create temp view {name} as {stored_rows(table.columns, [])}{own}")

    def rows(self, query: str, **given: Any) -> list[Row]:
        """Each value given is a $parameter, or if it is an Arrow table, a table."""
        with self._querying:
            for name in [name for name, value in given.items() if isinstance(value, pa.Table)]:
                self._connection.register(name, given.pop(name))
            return self._connection.sql(query, params=given).to_arrow_table().to_pylist()

    def kept(self, query: str) -> list[Row]:
        """A version never changes, so a query with no parameters needs to run only once."""
        if query not in self._kept:
            self._kept[query] = self.rows(query)
        return self._kept[query]

    def execute(self, statement: str) -> None:
        """Make a temporary table or view."""
        with self._querying:
            self._connection.execute(statement)

    @property
    def items(self) -> Items:
        """The worklist's items, which are gathered at first use."""
        with self._gathering:
            self._items = self._items or Items(self)
        return self._items

    def choices(self, table: str, column: str) -> list[Any]:
        return [row[column] for row in self.kept(f"select distinct {column} from {table} order by 1") if row[column]]

    def extract(self, reports: Any) -> dict[str, list[Row]]:
        """In memory, with the home's own models. A read-only copy has none, and gets the starter models."""
        from radevents.api import extract_reports
        from radevents.pipeline.site_models import models_of

        with self._extracting:
            if not self._models and not self.is_read_only:
                self._models = models_of(self.home)
            return {name: table.to_pylist() for name, table in extract_reports(reports, {}, self._models).items()}

    def prepare_models(self) -> None:
        with suppress(Exception):  # the page that needs them will say what is wrong
            self.items.rows("false", {})
            self.extract(["Small left effusion. Recommend CT in 3 months."])


class Reader:
    def __init__(self, home: Home) -> None:
        self.home, self._lock = home, Lock()
        self._opened: tuple[object, Warehouse] | None = None

    def current(self) -> Warehouse:
        with self._lock:
            found = self.home.warehouse.stat() if self.home.warehouse.exists() else None
            version = found and (found.st_ino, found.st_mtime_ns)
            if not self._opened or self._opened[0] != version:
                self._opened = version, Warehouse(self.home)
            return self._opened[1]
