"""How radiologists advise, hedge and communicate, and the quality measures by month."""

import tomllib
from importlib.resources import files

from starlette.responses import Response

from radevents.web.charts import Point, chart
from radevents.web.rendering import count, months, percent
from radevents.web.request_context import PAGE_ROWS, RequestContext

MEASURES = tomllib.loads((files("radevents.extractors.quality") / "measures.toml").read_text("utf-8"))["measures"]
# The start of each rate's column, its heading, and the counts that it is a share of.
RATES = (
    ("recommendation", "Advises a follow-up", "reports_with_recommendation", "reports"),
    ("hedging", "Hedges the impression", "hedged_impressions", "reports_with_impression"),
    ("concordance", "Follows the guideline", "concordant_checks", "guideline_checks"),
    ("communication", "Documents a critical call", "communicated_reports", "critical_reports"),
)
BY_MONTH = """
    select measure, is_lower_better, month, sum(numerator)::bigint as numerator, sum(denominator)::bigint as denominator
    from quality_measures where {where} group by all order by measure, month
"""


def show(context: RequestContext) -> Response:
    """All radiologists, or those of one institution or name."""
    where, given = context.matching("institution", "radiologist")
    query = f"from radiologist_stats where {where} order by radiologist nulls last, institution"
    people = context.warehouse.kept(query, **given)
    monthly = context.warehouse.kept(BY_MONTH.format(where=where), **given)
    measures = []
    for number in sorted({*MEASURES, *(row["measure"] for row in monthly)}):
        rows = [row for row in monthly if row["measure"] == number and row["denominator"]]
        dated = [row["month"] for row in rows if row["month"]] or [None]
        points = (
            Point("", r["month"], r["numerator"] / r["denominator"], f"({r['numerator']} of {count(r['denominator'])})")
            for r in rows
        )
        measures.append(
            {
                "number": number,
                "subject": MEASURES.get(number, {}).get("source", "").rpartition(": ")[2],
                "is_lower_better": any(row["is_lower_better"] for row in rows),
                "period": months(dated[0], dated[-1]),
                "chart": chart(points, percent),
                **{total: sum(row[total] for row in rows) for total in ("numerator", "denominator")},
            }
        )
    skip = context.number("skip")
    return context.show("quality", people=people[skip:][:PAGE_ROWS], total=len(people), rates=RATES, measures=measures)
