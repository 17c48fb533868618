"""The items of the worklist as they stand now: as the last run published them, with what people have done since."""

from collections import defaultdict
from datetime import date
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from radevents.extractors.recommendations import CRITICALITIES
from radevents.lake.decisions import SCHEMA, item_states
from radevents.lake.journal import Journal, Record
from radevents.lake.manifest import read_manifest
from radevents.lake.views import stored_rows
from radevents.tables import TEXT

if TYPE_CHECKING:
    from radevents.web.warehouse import Row, Warehouse

IDENTITIES = dict.fromkeys(("report_key", "patient_key", "patient_name"), (TEXT, ""))
CURRENT = f"({Path(__file__).with_name('current_items.sql').read_text(encoding='utf-8')})"
URGENCY = f"""
    list_position({list(CRITICALITIES)}, criticality), status != 'overdue', window_end, report_time desc, key
"""


class Items:
    """The items of one published version."""

    def __init__(self, warehouse: "Warehouse") -> None:
        self.warehouse, self._lock = warehouse, Lock()
        self._journal = None if warehouse.is_read_only else Journal(warehouse.home, "decisions")
        self._files: set[Path] = set()
        self._decisions = SCHEMA.empty_table()
        self.histories: dict[str, list[Record]] = defaultdict(list)
        home = warehouse.home
        named = [] if warehouse.is_read_only else read_manifest(home).paths(home, "identities")
        query = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8")
        warehouse.execute(f"create temp view identities as {stored_rows(IDENTITIES, named)}")
        warehouse.execute(f"create temp table items as {query}")

    def rows(self, where: str, given: dict[str, Any], page: str = "") -> list["Row"]:
        """Those that meet a condition, the most urgent first."""
        columns = "*, as_of - window_end as days_late"
        return self.query(f"select {columns} from {CURRENT} where {where} order by {URGENCY} {page}", given)

    def query(self, sql: str, given: dict[str, Any]) -> list["Row"]:
        """Run SQL that reads CURRENT."""
        return self.warehouse.rows(sql, decisions=self._read_journal(), today=date.today(), **given)

    def _read_journal(self) -> pa.Table:
        """Only the files that are new since the last page."""
        with self._lock:
            if self._journal and (new := [path for path in self._journal.files() if path not in self._files]):
                self._files.update(new)
                for record in self._journal.read(new):
                    self.histories[record["follow_up_key"]].append(record)
                records = (record for history in self.histories.values() for record in history)
                self._decisions = pa.Table.from_pylist(list(item_states(records).values()), SCHEMA)
            return self._decisions
