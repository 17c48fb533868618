"""One patient over time."""

from collections import defaultdict

from starlette.exceptions import HTTPException
from starlette.responses import Response

from radevents.web.charts import Point, chart
from radevents.web.pages.worklist import follow_ups
from radevents.web.rendering import words
from radevents.web.request_context import RequestContext
from radevents.web.warehouse import Row

EVIDENCE = """
    select report_key, report_time, sentence_no, text, list(distinct criterion order by criterion) as criteria
    from asthma_evidence where patient_key = $key group by all order by report_time desc, report_key, sentence_no
"""


def show(context: RequestContext) -> Response:
    def own(table: str, order: str, columns: str = "*") -> list[Row]:
        query = f"select {columns} from {table} where patient_key = $key order by {order}"
        return context.warehouse.rows(query, key=context["key"])

    exams = own("reports", "report_time desc nulls last, report_key", "* exclude (text)")
    if not exams:
        raise HTTPException(404, "There is no such patient. Their reports may have been withdrawn or erased.")
    context.audit("opened a patient", (context["key"], None))
    findings = own("finding_timelines", "concept, laterality, report_time")
    by_report = defaultdict(list)
    for row in findings:
        by_report[row["report_key"]].append(row)
    sizes = (Point(_name(row), row["report_time"], row["size_mm"]) for row in findings)
    return context.show(
        "patient",
        exams=exams,
        findings=by_report,
        sizes=chart(sizes, lambda size: f"{size:g} mm", by_day=True),
        follow_ups=follow_ups(context, "patient_key = $key", {"key": context["key"]}),
        asthma=own("asthma_status", "status_date desc"),
        evidence=context.warehouse.rows(EVIDENCE, key=context["key"]),
    )


def _name(finding: Row) -> str:
    name = " ".join(filter(None, (finding["laterality"], finding["concept"])))
    return words(", ".join(filter(None, (name, finding["body_region"]))))
