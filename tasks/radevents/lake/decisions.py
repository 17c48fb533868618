"""What people have decided about follow-ups."""

from datetime import datetime

import pyarrow as pa

from radevents.errors import UsageError
from radevents.lake.home import Home
from radevents.lake.journal import Journal, now
from radevents.tables import TEXT, TIME

STATUSES = ("closed", "dismissed", "reopened")
SCHEMA = pa.schema({"follow_up_key": TEXT, "status": TEXT, "reason": TEXT, "decided_by": TEXT, "decided_at": TIME})


def decide(home: Home, follow_up_key: str, report_key: str, status: str, reason: str, who: str) -> None:
    """Record a person's decision about a follow-up. The next run publishes it."""
    if status not in STATUSES or not reason.strip() or not who.strip():
        raise UsageError(f"a decision is one of {', '.join(STATUSES)}, and needs a reason and a name")
    said = {"status": status, "reason": reason.strip(), "decided_by": who.strip(), "decided_at": now()}
    Journal(home, "decisions").append([{"follow_up_key": follow_up_key, "report_key": report_key, **said}])


def latest_decisions(home: Home) -> pa.Table:
    """The last decision about each follow-up."""
    latest = {record["follow_up_key"]: record for record in Journal(home, "decisions").read()}
    return pa.Table.from_pylist(
        [{**r, "decided_at": datetime.fromisoformat(r["decided_at"])} for r in latest.values()], SCHEMA
    )
