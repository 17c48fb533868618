"""The lists to act on: steps, findings that lack advice, and critical results with no documented call."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import pyarrow as pa
from starlette.exceptions import HTTPException
from starlette.responses import Response

from radevents.extractors.recommendations import CRITICALITIES
from radevents.web.accounts import COORDINATE, Accounts
from radevents.web.exports import SHEET_ROWS, download
from radevents.web.items import history_line
from radevents.web.report_index import record_number
from radevents.web.request_context import RequestContext
from radevents.web.warehouse import Row

LISTS = {"steps": "Steps", "advice": "Lacking advice", "calls": "No documented call"}
FILTERS = ("institution", "modality", "kind", "criticality", "body_region", "assigned_to")
UNMET = "status in ('open', 'overdue', 'due', 'pending')"
VIEWS = {
    "open": "status in ('open', 'overdue', 'due') and snoozed_until is null",
    **{status: f"status = '{status}'" for status in ("overdue", "due", "pending")},
    "near_fit": f"{UNMET} and possibly_completed_by is not null",
    "snoozed": f"{UNMET} and snoozed_until is not null",
    **{status: f"status = '{status}'" for status in ("untracked", "completed", "superseded", "lapsed")},
    "decided": "status in ('closed', 'dismissed')",
}
VIEWS_OF_ANY_LIST = ("open", "snoozed", "lapsed", "decided")
# The first nineteen are those of release 0.1.0, in its order.
EXPORTED = (
    *("status", "criticality", "institution", "patient_id", "report_id", "report_time", "modality", "test"),
    *("body_region", "concept", "laterality", "size_mm", "due_date", "window_end", "text"),
    *("decided_by", "decided_at", "decision_reason", "follow_up_key"),
    *("kind", "category", "is_conditional", "status_reason", "days_late", "exam", "patient_name", "ordering_provider"),
    *("department", "assigned_to", "snoozed_until", "note", "completed_time", "timing", "possibly_completed_by"),
    *("is_still_extracted", "as_of", "history"),
)
EXPORTED_AT_ONCE = 2000


def follow_ups(context: RequestContext, where: str, given: dict[str, Any]) -> list[Row]:
    """The steps that meet a condition, the most urgent first."""
    return _rows(context, f"list = 'steps' and {where}", given)


def status_counts(context: RequestContext, where: str, given: dict[str, Any], name: str = "steps") -> dict[str, int]:
    """How many items of a list each of its views has."""
    views = VIEWS if name == "steps" else VIEWS_OF_ANY_LIST
    counts = ", ".join(f'count(*) filter ({VIEWS[view]}) as "{view}"' for view in views)
    query = f"select {counts} from current_items where list = '{name}' and {where}"
    return context.warehouse.items.query(query, given)[0]


def show(context: RequestContext) -> Response:
    """One page of a list."""
    (name, view), (where, given), items = _chosen(context), _filtered(context), context.warehouse.items
    rows = _rows(context, f"list = '{name}' and {VIEWS[view]} and {where}", given, context.page)
    to_do = items.query(f"select list, count(*) as total from current_items where {VIEWS['open']} group by list", {})
    choices = f"select list(distinct kind order by kind) as kinds from items where list = '{name}'"
    accounts = [] if context.warehouse.is_read_only else Accounts(context.warehouse.home).all().values()
    return context.show(
        "worklist",
        name=name,
        lists={key: (title, sum(r["total"] for r in to_do if r["list"] == key)) for key, title in LISTS.items()},
        view=view,
        counts=status_counts(context, where, given, name),
        items=rows,
        histories={row["key"]: items.histories.get(row["key"], []) for row in rows},
        kinds=[kind for kind in context.warehouse.kept(choices)[0]["kinds"] or () if kind],
        people=sorted(items.assignees | {account.name for account in accounts if COORDINATE in account.rights}),
        as_of=context.warehouse.kept("select max(as_of) as day from items")[0]["day"],
        criticalities=CRITICALITIES,
        history_line=history_line,
        tomorrow=date.today() + timedelta(1),
    )


def export(context: RequestContext) -> Response:
    """All rows of the list that the same address shows, as CSV or a workbook."""
    (name, view), (where, given) = _chosen(context), _filtered(context)
    suffix = context.request.url.path.rpartition(".")[2]
    if suffix == "xlsx" and status_counts(context, where, given, name)[view] > SHEET_ROWS:
        raise HTTPException(400, f"Excel opens at most {SHEET_ROWS:,} rows. Filter the list, or export it as CSV.")
    hidden = {} if COORDINATE in context.person.roles else {"patient_name": "null::varchar as patient_name"}
    columns = ", ".join(hidden.get(column, column) for column in (*EXPORTED, "patient_key", "report_key"))

    def parts() -> Iterator[pa.RecordBatch]:
        rows = context.warehouse.items.table(columns, f"list = '{name}' and {VIEWS[view]} and {where}", given)
        for part in rows.to_batches(EXPORTED_AT_ONCE) if len(rows) else [None]:
            keys = zip(part["patient_key"].to_pylist(), part["report_key"].to_pylist(), strict=True) if part else ()
            context.audit(f"exported {name}, {view}, as {suffix}", *keys)  # before any of these rows is sent
            if part:
                yield part.select(EXPORTED)

    return download(f"worklist.{suffix}", EXPORTED, parts())


def _rows(context: RequestContext, where: str, given: dict[str, Any], page: str = "") -> list[Row]:
    rows = context.warehouse.items.rows(where, given, page)
    return rows if COORDINATE in context.person.roles else [{**row, "patient_name": None} for row in rows]


def _chosen(context: RequestContext) -> tuple[str, str]:
    name = context["list"] if context["list"] in LISTS else "steps"
    return name, context["view"] if context["view"] in (VIEWS if name == "steps" else VIEWS_OF_ANY_LIST) else "open"


def _filtered(context: RequestContext) -> tuple[str, dict[str, Any]]:
    where, given = context.matching(*FILTERS)
    if not context["patient"]:
        return where, given
    is_theirs = f"{record_number('patient_id')} = {record_number('$patient')}"
    if COORDINATE in context.person.roles:
        words = r"regexp_extract_all(lower(strip_accents($patient)), '\pL+')"
        is_theirs += f" or list_bool_and([contains(lower(strip_accents(patient_name)), word) for word in {words}])"
        is_theirs += r" and not regexp_matches($patient, '\d')"
    return f"{where} and ({is_theirs})", {**given, "patient": context["patient"]}
