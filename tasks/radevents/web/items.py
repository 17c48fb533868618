"""The items of the worklist as they stand now: as the last run published them, with what people have done since.

The temporary table `items` has them as published. `changed_items` has those that people have acted on, and only these
are worked out again after an action. Pages read the view `current_items`, which puts the two together.
"""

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
STATES = SCHEMA.append(pa.field("history", TEXT))
PUBLISHED = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8")
WITH_DECISIONS = Path(__file__).with_name("current_items.sql").read_text(encoding="utf-8")
TABLES = f"""
    create temp table items as {WITH_DECISIONS.format(items=f"({PUBLISHED})")};
    create temp table changed_items as from items limit 0;
    create temp view current_items as
    select *, as_of - window_end as days_late
    from (from items anti join changed_items using (number) union all from changed_items)
"""
ACTED_ON = """(
    select * exclude (assigned_to, note, history, snoozed_until, status, stamp) from items
    where key in (select follow_up_key from decisions)
)"""
URGENCY = f"list_position({list(CRITICALITIES)}, criticality), status != 'overdue', number"


class Items:
    """The items of one published version."""

    def __init__(self, warehouse: "Warehouse") -> None:
        self.warehouse, self._lock = warehouse, Lock()
        self._journal = None if warehouse.is_read_only else Journal(warehouse.home, "decisions")
        self._files: set[str] = set()
        self._today: date | None = None
        self.histories: dict[str, list[Record]] = defaultdict(list)
        self.assignees: set[str] = set()
        home = warehouse.home
        named = [] if warehouse.is_read_only else read_manifest(home).paths(home, "identities")
        warehouse.execute(f"create or replace temp view identities as {stored_rows(IDENTITIES, named)}")
        warehouse.execute(TABLES, decisions=STATES.empty_table())

    def rows(self, where: str, given: dict[str, Any], page: str = "") -> list["Row"]:
        """Those that meet a condition, the most urgent first."""
        # Their numbers come first, so that only the rows that are shown are read whole.
        chosen = self.query(f"select number from current_items where {where} order by {URGENCY} {page}", given)
        numbers = ", ".join(str(row["number"]) for row in chosen)
        return (
            self.warehouse.rows(f"from current_items where number in ({numbers}) order by {URGENCY}") if chosen else []
        )

    def table(self, columns: str, where: str, given: dict[str, Any]) -> pa.Table:
        """Some columns of any number of them, in the same order."""
        self.refresh()
        return self.warehouse.table(f"select {columns} from current_items where {where} order by {URGENCY}", **given)

    def query(self, sql: str, given: dict[str, Any]) -> list["Row"]:
        """Run SQL that reads current_items."""
        self.refresh()
        return self.warehouse.rows(sql, **given)

    def refresh(self) -> None:
        """Take in what has been added to the journal since the last page."""
        with self._lock:
            records = self._journal.read_new(self._files) if self._journal else []
            for record in records:
                self.histories[record["follow_up_key"]].append(record)
            self.assignees |= {record["assigned_to"] for record in records if record.get("assigned_to")}
            today = date.today()  # on a new day a snooze may have ended
            if keys := {record["follow_up_key"] for record in records} if today == self._today else {*self.histories}:
                self._today = None  # so that all are worked out again if this fails
                self.warehouse.execute(
                    f"""
                    delete from changed_items where key in (select follow_up_key from decisions);
                    insert into changed_items by name {WITH_DECISIONS.format(items=ACTED_ON)}
                    """,
                    decisions=pa.Table.from_pylist([_state(self.histories[key], today) for key in keys], STATES),
                )
            self._today = today


def history_line(record: Record) -> str:
    """One action, with its time and who took it."""
    details = {
        "assigned": f" to {record.get('assigned_to') or 'nobody'}",
        "snoozed": f" until {record.get('snoozed_until') or 'now'}",
    }
    action = record["status"] + details.get(record["status"], "") + (f". {record['reason']}" * bool(record["reason"]))
    return f"{record['decided_at'][:16].replace('T', ' ')} UTC {record['decided_by']}: {action}"


def _state(history: list[Record], today: date) -> dict[str, Any]:
    [state] = item_states(history).values()
    if (state.get("snoozed_until") or today) <= today:
        state["snoozed_until"] = None
    return {**state, "history": "\n".join(map(history_line, history))}
