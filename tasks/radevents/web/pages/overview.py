"""Last night's run, and trends from the statistics marts."""

from datetime import date

from starlette.responses import Response

from radevents.extractors.recommendations import OPERATING_POINTS
from radevents.web.charts import Chart, Point, chart, month_no
from radevents.web.pages.refused_files import REFUSED, refused_files
from radevents.web.pages.worklist import status_counts
from radevents.web.rendering import count, months, percent, words
from radevents.web.request_context import RequestContext
from radevents.web.warehouse import Row, Warehouse

SPLITS = ("modality", "institution")
PERIODS = {"3_years": 36, "10_years": 120, "50_years": 600}  # in months
LAST_CHECKS = "from quality_checks where run_id = (select arg_max(run_id, started_at) from runs)"
POINT = "select card ->> '$.options.operating_point' as point from models where extractor = 'recommendations'"
# A night may have several runs. A report on which an extractor failed has no run, and is listed while it lasts.
REJECTED_ROWS = """
    select source_file, "row", reason, count(*) over () as total from rejects
    where run_id is null or "row" is not null and run_id in (
        select run_id from runs qualify run_date = arg_max(run_date, started_at) over ()
    )
    order by source_file, "row" limit 200
"""


def prepare(warehouse: Warehouse) -> None:
    """Do now the slowest of what the first Overview would wait for."""
    for query in (REJECTED_ROWS, REFUSED):
        warehouse.kept(query)


def show(context: RequestContext) -> Response:
    """What needs attention, then the figures, then the nightly job."""
    warehouse = context.warehouse
    where, given = context.matching(*SPLITS)
    findings = warehouse.kept(
        f"""
        select concept, sum(reports_present)::bigint as reports from finding_stats where {where}
        group by all having reports > 0 order by reports desc, concept limit 15
        """,
        **given,
    )
    concept = context["concept"] or (findings[0]["concept"] if findings else "")
    split = context["split"] if context["split"] in SPLITS else ""
    totals = _measures(context, concept)

    def totals_by(*keys: str) -> list[Row]:
        return [row for row in totals if row["kept"] == ",".join(keys)]

    monthly = _recent(totals_by(*filter(None, (split, "month"))), PERIODS.get(context["period"], 12))

    def trend(part: str, whole: str) -> Chart | None:
        points = (
            Point(_name(r, split), r["month"], r[part] / r[whole], f"({count(r[part])} of {count(r[whole])})")
            for r in monthly
            if r[whole]
        )
        return chart(points, percent)

    scores = warehouse.kept("from model_scores order by scored_at desc, task")
    return context.show(
        "overview",
        runs=warehouse.kept("from runs order by started_at desc limit 14"),
        gates=warehouse.kept(f"select gate, count(*) as total, count_if(is_passed) as passed {LAST_CHECKS} group by 1"),
        failures=warehouse.kept(f"{LAST_CHECKS} and not is_passed order by gate, institution, subject"),
        monitors=warehouse.kept(f"{LAST_CHECKS} and gate = 'monitor' order by institution, subject, check_name"),
        rejected_rows=warehouse.kept(REJECTED_ROWS),
        refused_files=refused_files(context),
        whole_period=_period(totals_by("month")),
        chart_period=_period(monthly),
        as_of=warehouse.kept("select max(as_of) as day from follow_ups")[0]["day"],
        total=totals_by()[0],
        statuses=status_counts(context, where, given),
        breakdowns={key: totals_by(key) for key in SPLITS},
        findings=findings,
        concept=concept,
        periods=PERIODS,
        volume=chart((Point(_name(r, split), r["month"], r["reports"]) for r in monthly), as_bars=True),
        advice=trend("advising", "reports"),
        adherence=trend("completed", "counted"),
        prevalence=trend("present", "reports"),
        challengers=[row for row in scores if row["role"] == "challenger"][:6],
        scores=chart(
            (Point(f"{words(r['task'])} {r['role']}", r["scored_at"], r["score"]) for r in scores), percent, by_day=True
        ),
    )


def _recent(rows: list[Row], length: int) -> list[Row]:
    """Counted back from the last month with a report, so that an archive has charts too."""
    dated = [row for row in rows if row["month"]]
    past = [row["month"] for row in dated if row["month"] <= date.today()]  # one mistyped year must not move it
    last = month_no(max(past or [row["month"] for row in dated] or [date.min]))
    return [row for row in dated if 0 <= last - month_no(row["month"]) < length]


def _period(rows: list[Row]) -> str:
    dated = [row["month"] for row in rows if row["month"]]
    return months(min(dated, default=None), max(dated, default=None))


def _name(row: Row, key: str) -> str:
    return (row[key] or "unknown") if key else ""


def _measures(context: RequestContext, concept: str) -> list[Row]:
    """The marts' counts, added up for each subset of the keys. `kept` names a row's subset."""
    where, given = context.matching(*SPLITS)
    point = next((r["point"] for r in context.warehouse.kept(POINT) if r["point"] in OPERATING_POINTS), "balanced")
    keys = ", ".join((*SPLITS, "month"))
    kept = ", ".join(f"if(grouping({key}) = 0, '{key}', null)" for key in keys.split(", "))
    measures = ("reports", "advising", "present", "completed", "counted")
    query = f"""
        select {keys}, concat_ws(',', {kept}) as kept,
            {", ".join(f"coalesce(sum({name}), 0)::bigint as {name}" for name in measures)}
        from (
            select {keys}, reports, reports_with_recommendation_{point} as advising from modality_stats
            union all by name select {keys}, reports_present as present from finding_stats where concept = $concept
            union all by name select {keys}, completed, advised as counted from adherence
        )
        where {where} group by cube ({keys}) order by reports desc, {keys}
    """
    return context.warehouse.kept(query, concept=concept, **given)
