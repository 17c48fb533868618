"""Find reports by their words and their findings."""

from starlette.responses import Response

from radevents.extractors.events import CHANGES, LEVELS
from radevents.web.highlights import Span, pieces
from radevents.web.visit import Visit

AROUND = 110  # letters on each side of a match


def show(visit: Visit) -> Response:
    where, given = visit.matching("institution", "modality")
    wants_present = visit["certainty"] == "present"
    finding, about = visit.matching("concept", "change", *([] if wants_present else ["certainty"]))
    finding += " and is_present" * wants_present
    if finding != "true":
        where += f" and report_key in (select report_key from report_findings where {finding})"
    snippet = "null"
    if visit["q"]:
        given["q"] = visit["q"]
        where += " and (contains(lower(text), lower($q)) or report_id = $q or patient_id = $q)"
        snippet = f"substr(text, greatest(1, instr(lower(text), lower($q)) - {AROUND}), {2 * AROUND} + length($q))"
    query = f"""
        select report_key, patient_key, report_id, patient_id, institution, report_time, modality, exam,
            {snippet} as snippet, count(*) over () as total
        from reports where {where} order by report_time desc nulls last, report_key {visit.page}
    """
    reports = visit.warehouse.rows(query, **given, **about)
    findings = visit.warehouse.rows(
        f"from report_findings where report_key in $keys and {'is_present' if finding == 'true' else finding}"
        " order by concept, laterality",
        keys=[report["report_key"] for report in reports] or [""],
        **about,
    )
    for report in reports:
        report["findings"] = [row for row in findings if row["report_key"] == report["report_key"]]
        text = report["snippet"] or ""
        at = text.lower().find(visit["q"].lower())
        report["snippet"] = pieces(text, [Span(at, at + len(visit["q"]), "match")] if at >= 0 else [])
    total = reports[0]["total"] if reports else 0
    return visit.show("search", reports=reports, total=total, certainties=("present", *LEVELS), changes=CHANGES)
