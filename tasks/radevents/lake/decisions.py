"""What people have decided about follow-ups."""

from collections import defaultdict
from datetime import datetime

import pyarrow as pa

from radevents.errors import UsageError
from radevents.lake.database import open_warehouse
from radevents.lake.home import Home
from radevents.lake.journal import Journal, now
from radevents.tables import INT, TEXT, TIME

STATUSES = ("closed", "dismissed", "reopened", "confirmed")
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("follow_up_key", "status", "reason", "decided_by", "exam_key", "rejected_exams"), TEXT),
        "decided_at": TIME,
        "advice_version": INT,
    }
)


def decide(
    home: Home,
    follow_up_key: str,
    report_key: str,
    status: str,
    reason: str,
    who: str,
    *,
    advice_version: int | None = None,
    exam_key: str | None = None,
) -> None:
    """Record a decision on the version of the advice that the person saw, which by default is the published one.

    `exam_key` is the exam that "confirmed" accepts as completing the step, or that "reopened" says does not.
    """
    if status not in STATUSES or not reason.strip() or not who.strip():
        raise UsageError(f"a decision is one of {', '.join(STATUSES)}, and needs a reason and a name")
    if status == "confirmed" and not exam_key:
        raise UsageError("to confirm a step, name the exam that completed it")
    said = {"status": status, "reason": reason.strip(), "decided_by": who.strip(), "decided_at": now()}
    seen = {"advice_version": advice_version or _published_version(home, follow_up_key), "exam_key": exam_key}
    Journal(home, "decisions").append([{"follow_up_key": follow_up_key, "report_key": report_key, **said, **seen}])


def latest_decisions(home: Home) -> pa.Table:
    """The last decision on each step, with all exams that anyone has said do not complete it."""
    latest, rejected = {}, defaultdict(list)
    for record in Journal(home, "decisions").read():
        key = record["follow_up_key"]
        if record["status"] == "reopened" and record.get("exam_key"):
            rejected[key].append(record["exam_key"])
        latest[key] = {
            "advice_version": 1,  # release 0.1.0 recorded none
            **record,
            "decided_at": datetime.fromisoformat(record["decided_at"]),
            "rejected_exams": " ".join(rejected[key]) or None,
        }
    return pa.Table.from_pylist(list(latest.values()), SCHEMA)


def _published_version(home: Home, follow_up_key: str) -> int:
    with open_warehouse(home) as connection:
        rows = connection.sql("from follow_ups where follow_up_key = ?", params=[follow_up_key]).to_arrow_table()
    return next((row.get("advice_version", 1) for row in rows.to_pylist()), 1)
