"""What a coordinator does to items of the worklist. A write from a page that is out of date is refused."""

import secrets
from datetime import date, timedelta
from typing import Any

from filelock import FileLock
from starlette.exceptions import HTTPException
from starlette.responses import Response

from radevents.lake.decisions import DECISIONS, item_states, new_record
from radevents.lake.journal import Journal, Record
from radevents.web.accounts import COORDINATE
from radevents.web.request_context import RequestContext
from radevents.web.warehouse import Row

MOST_ITEMS, LONGEST_REASON, LONGEST_SNOOZE = 200, 1000, timedelta(5 * 365)
UNMET = ("open", "pending", "due", "overdue", "untracked", "lapsed")
ALLOWED_FROM = {
    **dict.fromkeys(("closed", "dismissed", "confirmed", "snoozed"), UNMET),
    "reopened": ("closed", "dismissed", "completed"),
}


def save(context: RequestContext) -> Response:
    """Apply one action to every item that is named, or to none."""
    context.require(COORDINATE)
    home, action_id = context.warehouse.home, secrets.token_hex(6)
    with FileLock(home.private / "worklist.lock"):
        records = _undoing(context) if context["action"] == "undone" else _acting(context)
        Journal(home, "decisions").append({**record, "action_id": action_id} for record in records)
    return context.redirect(context.link(saved=f"{context['action']} {len(records)} {action_id}"))


def _acting(context: RequestContext) -> list[Record]:
    seen = dict(value.partition(" ")[::2] for value in context.all("item"))  # key -> the stamp that the page had
    if not 0 < len(seen) <= MOST_ITEMS:
        raise HTTPException(400, f"Tick from 1 to {MOST_ITEMS} items first.")
    items = context.warehouse.items.rows("key in (select unnest($keys))", {"keys": list(seen)})
    if len(items) < len(seen):
        raise HTTPException(409, "Nothing was saved: an item has left the list since this page was loaded.")
    action, reason = context["action"], context["reason"][:LONGEST_REASON]
    for item in items:
        if item["stamp"] != seen[item["key"]] and action != "noted":
            raise HTTPException(409, _what_changed(context, item))
        if item["status"] not in ALLOWED_FROM.get(action, (item["status"],)):
            raise HTTPException(409, f"Nothing was saved: an item that is {item['status']} cannot be {action}.")
    return [_record(context, item, action, reason, **_details(context, item)) for item in items]


def _details(context: RequestContext, item: Row) -> dict[str, Any]:
    match context["action"]:
        case "assigned":
            return {"assigned_to": context["assignee"][:80] or None}
        case "snoozed":
            return {"snoozed_until": _booked_day(context["until"])}
        case "confirmed":
            return {"exam_key": item["possibly_completed_by"]}
        case "reopened" if item["status"] == "completed":
            return {"exam_key": item["completed_by"]}
    return {}


def _booked_day(written: str) -> str | None:
    """No day ends a snooze."""
    try:
        if not written or date.today() < date.fromisoformat(written) <= date.today() + LONGEST_SNOOZE:
            return written or None
    except ValueError:
        pass
    raise HTTPException(400, "Snooze until a day in the next five years.")


def _undoing(context: RequestContext) -> list[Record]:
    """Records that put the items of one action back as they were. The history keeps both."""
    items, action_id = context.warehouse.items, context["action_id"]
    items.refresh()
    keys = [key for key, history in [*items.histories.items()] if any(r.get("action_id") == action_id for r in history)]
    if not keys:
        raise HTTPException(404, "There is nothing to undo.")
    records = []
    for item in items.rows("key in (select unnest($keys))", {"keys": keys}):
        *earlier, last = [record for record in items.histories[item["key"]] if record["status"] != "noted"] or [{}]
        if last.get("action_id") != action_id or last["advice_version"] != item["advice_version"]:
            raise HTTPException(409, _what_changed(context, item))
        action, details = _opposite(last, item_states(earlier).get(item["key"], {}))
        records.append(_record(context, item, action, f"Undid: {last['status']}", **details))
    return records


def _opposite(last: Record, before: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    if last["status"] not in DECISIONS:
        until = before.get("snoozed_until")
        return last["status"], {"assigned_to": before.get("assigned_to"), "snoozed_until": until and until.isoformat()}
    if last["status"] != "reopened":
        return "reopened", {}
    return ("confirmed", {"exam_key": last["exam_key"]}) if last.get("exam_key") else (before["status"], {})


def _record(context: RequestContext, item: Row, action: str, reason: str, **details: Any) -> Record:
    details["advice_version"] = item["advice_version"]
    return new_record(item["key"], item["report_key"], action, reason, context.who, **details)


def _what_changed(context: RequestContext, item: Row) -> str:
    history = [
        record for record in context.warehouse.items.histories.get(item["key"], []) if record["status"] != "noted"
    ]
    last = f" Its last change by a person: {history[-1]['status']} by {history[-1]['decided_by']}." if history else ""
    return f"Nothing was saved: an item has changed since this page was loaded. It is now {item['status']}.{last}"
