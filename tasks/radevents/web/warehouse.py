"""The published warehouse or snapshot, opened again whenever a run has replaced it."""

import os
from functools import lru_cache
from threading import Lock, RLock
from typing import Any, TypeVar

import pyarrow as pa

import radevents
from radevents.lake.home import Home
from radevents.lake.views import published_tables, stored_rows
from radevents.web.items import Items
from radevents.web.report_index import ReportIndex

Row = dict[str, Any]
Gathered = TypeVar("Gathered")
KEPT_QUERIES = 256
# Release 0.1.0 wrote no table of findings, so there its mentions stand in.
FINDINGS_OF_EVENTS = """
    create or replace view memory.filled.findings as {blank} union all by name
    select
        concat_ws('-', report_key, sentence_no, event_no) as finding_key, report_key, patient_key, report_time,
        sentence_no, attr, concept, laterality, size_mm, certainty, change, is_present
    from events where concept is not null
    qualify row_number() over (
        partition by report_key, concept, laterality, size_mm order by not is_present, sentence_no, event_no
    ) = 1
"""


class Warehouse:
    """One published version."""

    def __init__(self, home: Home) -> None:
        self.home, self.is_read_only = home, not os.access(home.private, os.W_OK)
        self._connection, self._querying, self._extracting = radevents.connect(home.root), Lock(), Lock()
        self._models: dict[str, Any] = {}
        self._gathered: dict[type, Any] = {}
        self._gathering = RLock()
        self.kept = lru_cache(KEPT_QUERIES)(self.rows)  # a version never changes, so a query needs to run only once
        self._connection.execute("set parquet_metadata_cache = true")
        self._fill_gaps()

    def _fill_gaps(self) -> None:
        """What a snapshot or an older home lacks reads as empty, so that no page has to ask."""
        [(database,)] = self._connection.execute("select current_database()").fetchall()
        listed = "select table_name, list(column_name) from duckdb_columns() where database_name = ? group by all"
        present = dict(self._connection.execute(listed, [database]).fetchall())
        # In a schema of their own, since the warehouse's views must still read each other as they were written.
        self._connection.execute("create schema memory.filled")
        for name, table in published_tables().items():
            if set(table.columns) - set(present.get(name, ())):
                stored = f' union all by name from "{database}".main.{name}' if name in present else ""
                self._connection.execute(
                    f"create view memory.filled.{name} as {stored_rows(table.columns, [])}{stored}"
                )
        self._connection.execute(f"set search_path = 'memory.filled,{database}.main'")
        self.has_findings = "findings" in present
        if not self.has_findings:
            blank = stored_rows(published_tables()["findings"].columns, [])
            self._connection.execute(FINDINGS_OF_EVENTS.format(blank=blank))

    def table(self, query: str, **given: Any) -> pa.Table:
        """Each value given is a $parameter, or if it is an Arrow table, a table."""
        with self._querying:
            for name in [name for name, value in given.items() if isinstance(value, pa.Table)]:
                self._connection.register(name, given.pop(name))
            return self._connection.sql(query, params=given).to_arrow_table()

    def rows(self, query: str, **given: Any) -> list[Row]:
        """As `table`, with a dictionary for each row."""
        return self.table(query, **given).to_pylist()

    def execute(self, statement: str) -> None:
        """Make a temporary table or view."""
        with self._querying:
            self._connection.execute(statement)

    def gathered(self, kind: type[Gathered]) -> Gathered:
        """This version's one object of a class that is built from a warehouse. It is built at first use."""
        with self._gathering:
            if kind not in self._gathered:
                self._gathered[kind] = kind(self)  # type: ignore[call-arg]
            return self._gathered[kind]

    @property
    def items(self) -> Items:
        """The worklist's items."""
        return self.gathered(Items)

    @property
    def index(self) -> ReportIndex:
        """The way to a few reports' rows."""
        return self.gathered(ReportIndex)

    def choices(self, table: str, column: str) -> list[Any]:
        """The values that a filter offers."""
        return [row[column] for row in self.kept(f"select distinct {column} from {table} order by 1") if row[column]]

    def extract(self, reports: Any) -> dict[str, list[Row]]:
        """In memory, with the home's own models. A read-only copy has none, and gets the starter models."""
        from radevents.api import extract_reports
        from radevents.pipeline.site_models import models_of

        with self._extracting:
            if not self._models and not self.is_read_only:
                self._models = models_of(self.home)
            return {name: table.to_pylist() for name, table in extract_reports(reports, {}, self._models).items()}


class Reader:
    """Keeps a home's newest version open."""

    def __init__(self, home: Home) -> None:
        self.home, self._lock = home, Lock()
        self._opened: tuple[object, Warehouse] | None = None

    def current(self) -> Warehouse:
        """The version that is published now."""
        with self._lock:
            file = self.home.warehouse.stat() if self.home.warehouse.exists() else None
            version = file and (file.st_ino, file.st_mtime_ns)
            if not self._opened or self._opened[0] != version:
                self._opened = version, Warehouse(self.home)
            return self._opened[1]
