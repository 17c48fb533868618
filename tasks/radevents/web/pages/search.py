"""Find reports by their words and their findings."""

import re

from starlette.responses import Response

from radevents.extractors.events import CHANGES, LEVELS
from radevents.web.highlights import Piece, Span, pieces
from radevents.web.visit import Visit

NEWEST = "report_time desc nulls last, report_key"
AROUND = 80  # letters on each side of a match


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
        with matches as materialized (select report_key, report_time from reports where {where}),
        shown as materialized (
            from reports where report_key in (select report_key from matches order by {NEWEST} {visit.page})
        )
        select report_key, patient_key, report_id, patient_id, institution, report_time, modality, exam,
            {snippet} as snippet, (select count(*) from matches) as total
        from shown order by {NEWEST}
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
        report["snippet"] = _marked(report["snippet"] or "", visit["q"])
    total = reports[0]["total"] if reports else 0
    return visit.show("search", reports=reports, total=total, certainties=("present", *LEVELS), changes=CHANGES)


def _marked(snippet: str, phrase: str) -> list[Piece]:
    """Without the words that the snippet's ends have cut."""
    match = re.search(re.escape(phrase), snippet, re.IGNORECASE)
    if not match or not phrase:
        return []
    before, after = snippet[: match.start()], snippet[match.end() :]
    before = re.sub(r"^\S*", "…", before) if len(before) >= AROUND else before
    after = re.sub(r"\s*\S*$", " …", after, count=1) if len(snippet) >= 2 * AROUND + len(phrase) else after
    return pieces(before + match[0] + after, [Span(len(before), len(before) + len(match[0]), "match")])
