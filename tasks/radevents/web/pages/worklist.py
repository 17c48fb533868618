"""Follow-ups to act on, with the decisions that people have made since the last run."""

import io
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from radevents.extractors.recommendations import CRITICALITIES
from radevents.ingest.small_tables import write_small_table
from radevents.lake.decisions import decide
from radevents.web.request_context import RequestContext
from radevents.web.warehouse import Row

FILTERS = ("institution", "modality", "criticality", "body_region")
VIEWS = {
    "open": ("overdue", "due", "reopened"),
    **{status: (status,) for status in ("overdue", "due", "pending", "untracked", "completed", "superseded")},
    "decided": ("closed", "dismissed"),
}
EXPORTED = (
    *("status", "criticality", "institution", "patient_id", "report_id", "report_time", "modality", "test"),
    *("body_region", "concept", "laterality", "size_mm", "due_date", "window_end", "text"),
    *("decided_by", "decided_at", "decision_reason", "follow_up_key"),
)
# Only the next run knows the status of a reopened item, so until then it is shown as reopened.
CURRENT = """(
    select f.* replace (
        case when d.status != 'reopened' then d.status
            when d.status = 'reopened' and f.status in ('closed', 'dismissed') then 'reopened'
            else f.status end as status,
        coalesce(d.decided_by, f.decided_by) as decided_by,
        coalesce(d.decided_at, f.decided_at) as decided_at,
        coalesce(d.reason, f.decision_reason) as decision_reason
    )
    from follow_ups as f left join decisions as d using (follow_up_key)
)"""
URGENCY = f"list_position({list(CRITICALITIES)}, criticality), status != 'overdue', window_end, follow_up_key"


def follow_ups(context: RequestContext, where: str, given: dict[str, Any], page: str = "") -> list[Row]:
    """The most urgent first."""
    query = f"""
        with chosen as materialized (from {CURRENT} where {where} order by {URGENCY} {page})
        select chosen.*, reports.patient_id, reports.report_id, reports.exam, advice.text,
            as_of - window_end as days_late
        from chosen
        left join (select report_key, patient_id, report_id, exam from reports semi join chosen using (report_key))
            as reports using (report_key)
        left join (select report_key, sentence_no, text from recommendations) as advice using (report_key, sentence_no)
        order by {URGENCY}
    """
    return context.warehouse.rows(query, decisions=context.warehouse.decisions(), **given)


def status_counts(context: RequestContext, where: str, given: dict[str, Any]) -> dict[str, int]:
    query = f"select status, count(*) as total from {CURRENT} where {where} group by all"
    rows = context.warehouse.rows(query, decisions=context.warehouse.decisions(), **given)
    return {view: sum(row["total"] for row in rows if row["status"] in own) for view, own in VIEWS.items()}


def _chosen(context: RequestContext) -> tuple[str, str, dict[str, Any]]:
    view = context["view"] if context["view"] in VIEWS else "open"
    where, given = context.matching(*FILTERS)
    return view, f"{where} and status in {list(VIEWS[view])}", given


def show(context: RequestContext) -> Response:
    view, where, given = _chosen(context)
    return context.show(
        "worklist",
        view=view,
        counts=status_counts(context, *context.matching(*FILTERS)),
        items=follow_ups(context, where, given, context.page),
        as_of=context.warehouse.kept("select max(as_of) as day from follow_ups")[0]["day"],
        criticalities=CRITICALITIES,
    )


def export(context: RequestContext) -> Response:
    _, where, given = _chosen(context)
    file = io.StringIO()
    write_small_table(file, EXPORTED, ([row[name] for name in EXPORTED] for row in follow_ups(context, where, given)))
    headers = {"Content-Disposition": 'attachment; filename="worklist.csv"'}
    return Response(file.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


def save(context: RequestContext) -> Response:
    context.require_home()
    found = context.warehouse.rows("select report_key from follow_ups where follow_up_key = $key", key=context["key"])
    if not found:
        raise HTTPException(404, "That follow-up is no longer in the warehouse. Load the worklist again.")
    decide(
        context.warehouse.home,
        context["key"],
        found[0]["report_key"],
        context["decision"],
        context["reason"],
        context.who,
    )
    return context.redirect(context.link(saved=context["decision"]))
