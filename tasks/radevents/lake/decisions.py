"""What people have decided and noted about follow-ups and the other items of the worklist.

Each record in the journal is one action on one item. Four actions are decisions, of which the last counts.
"""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Any

import pyarrow as pa

from radevents.errors import UsageError
from radevents.lake.database import open_warehouse
from radevents.lake.home import Home
from radevents.lake.journal import Journal, Record, now
from radevents.tables import DATE, INT, TEXT, TIME

DECISIONS = ("closed", "dismissed", "reopened", "confirmed")
ACTIONS = (*DECISIONS, "assigned", "snoozed", "noted")
NEED_A_REASON = ("closed", "dismissed", "reopened", "noted")
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("follow_up_key", "status", "reason", "decided_by", "exam_key", "rejected_exams"), TEXT),
        "decided_at": TIME,
        "advice_version": INT,
        **dict.fromkeys(("assigned_to", "note"), TEXT),
        "snoozed_until": DATE,
        "snoozed_version": INT,
        "change_count": INT,  # of all actions but notes
    }
)


def new_record(key: str, report_key: str, action: str, reason: str, who: str, **details: Any) -> Record:
    """A record for the journal.

    Its details are the `advice_version` that the person saw; the `exam_key` that "confirmed" accepts as completing the
    step, or that "reopened" says does not; and `assigned_to` or `snoozed_until`.
    """
    if action not in ACTIONS:
        raise UsageError(f"an action is one of {', '.join(ACTIONS)}")
    if not who.strip() or (action in NEED_A_REASON and not reason.strip()):
        raise UsageError("this needs a reason and a name")
    if action == "confirmed" and not details.get("exam_key"):
        raise UsageError("there is no exam to confirm as completing this step")
    said = {"status": action, "reason": reason.strip(), "decided_by": who.strip(), "decided_at": now()}
    return {"follow_up_key": key, "report_key": report_key, **said, **details}


def decide(
    home: Home, follow_up_key: str, report_key: str, status: str, reason: str, who: str, exam_key: str | None = None
) -> None:
    """Record a decision on a step as it is published."""
    with open_warehouse(home) as connection:
        steps = connection.sql("from follow_ups where follow_up_key = ?", params=[follow_up_key]).to_arrow_table()
    version = next((step.get("advice_version", 1) for step in steps.to_pylist()), 1)
    record = new_record(follow_up_key, report_key, status, reason, who, advice_version=version, exam_key=exam_key)
    Journal(home, "decisions").append([record])


def latest_decisions(home: Home) -> pa.Table:
    """A row for each item that anyone has acted on."""
    return pa.Table.from_pylist(list(item_states(Journal(home, "decisions").read()).values()), SCHEMA)


def item_states(records: Iterable[Record]) -> dict[str, dict[str, Any]]:
    """For each item, the columns of SCHEMA as its records leave them."""
    states: dict[str, dict[str, Any]] = {}
    for record in records:
        key, action = record["follow_up_key"], record["status"]
        state = states.setdefault(key, {"follow_up_key": key, "change_count": 0})
        version = record.get("advice_version") or 1  # release 0.1.0 recorded none
        state["change_count"] += action != "noted"
        if action == "noted":
            state["note"] = record["reason"]
        elif action == "assigned":
            state["assigned_to"] = record["assigned_to"]
        elif action == "snoozed":
            until = record["snoozed_until"]
            state |= {"snoozed_until": until and date.fromisoformat(until), "snoozed_version": version}
        else:
            rejected = set((state.get("rejected_exams") or "").split()) - {record.get("exam_key")}
            rejected |= {record["exam_key"]} if action == "reopened" and record.get("exam_key") else set()
            state |= {name: record.get(name) for name in ("status", "reason", "decided_by", "exam_key")}
            state |= {"decided_at": datetime.fromisoformat(record["decided_at"]), "advice_version": version}
            state["rejected_exams"] = " ".join(sorted(rejected)) or None
    return states
