"""One published version of a warehouse or snapshot, and the queries that pages make of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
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
        self._gathering: dict[type, Lock] = {}
        self.is_replaced = False  # by a newer version, which is still being prepared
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
        self._search_path = f"set search_path = 'memory.filled,{database}.main'"
        self._connection.execute(self._search_path)
        self.has_findings = "findings" in present
        if not self.has_findings:
            blank = stored_rows(published_tables()["findings"].columns, [])
            self._connection.execute(FINDINGS_OF_EVENTS.format(blank=blank))

    def table(self, query: str, **given: Any) -> pa.Table:
        """The answer to a query. Each value given is a $parameter."""
        with self._querying:
            return self._connection.sql(query, params=given).to_arrow_table()

    def rows(self, query: str, **given: Any) -> list[Row]:
        """As `table`, with a dictionary for each row."""
        return self.table(query, **given).to_pylist()

    def batches(self, query: str, size: int) -> Iterator[pa.RecordBatch]:
        """A long answer in parts, which holds up no other query. It cannot read temporary tables."""
        with self._connection.cursor() as cursor:
            cursor.execute(self._search_path)
            yield from cursor.sql(query).to_arrow_reader(size)

    def execute(self, statements: str, **tables: pa.Table) -> None:
        """Make or change temporary tables. The statements can read the Arrow tables that are given."""
        with self._querying:
            for name, table in tables.items():
                self._connection.register(name, table)
            self._connection.execute(statements)

    @contextmanager
    def leaving_a_core(self) -> Iterator[None]:
        """Within this, queries leave one core to the pages that another version answers."""
        self.execute("set threads = greatest(current_setting('threads') - 1, 1)")
        try:
            yield
        finally:
            self.execute("reset threads")

    def gathered(self, kind: type[Gathered]) -> Gathered:
        """This version's one object of a class that is built from a warehouse. It is built at first use."""
        with self._gathering.setdefault(kind, Lock()):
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
