"""Find reports by their words and their findings."""

import re

from starlette.responses import RedirectResponse, Response

from radevents.extractors.events import CHANGES, LEVELS
from radevents.web.highlights import Piece, Span, pieces
from radevents.web.request_context import RequestContext

NEWEST = "report_time desc nulls last, report_key"
AROUND = 80  # letters on each side of a match


def show(context: RequestContext) -> Response:
    where, given = context.matching("institution", "modality")
    wants_present = context["certainty"] == "present"
    finding, about = context.matching("concept", "change", *([] if wants_present else ["certainty"]))
    finding += " and is_present" * wants_present
    if finding != "true":
        where += f" and report_key in (select report_key from report_findings where {finding})"
    words = context["q"].split()
    phrase = r"[\s\xa0]+".join(map(re.escape, words))  # a line may end inside it
    if words:
        given |= {"q": context["q"], "word": max(words, key=len)} | ({"phrase": phrase} if words[1:] else {})
        in_text = "contains(lower(text), lower($word))" + " and regexp_matches(text, $phrase, 'i')" * (len(words) > 1)
        where += f" and ({in_text} or report_id = $q or patient_id = $q)"
    query = f"""
        with matches as materialized (select report_key, report_time from reports where {where}),
        shown as materialized (
            from reports where report_key in (select report_key from matches order by {NEWEST} {context.page})
        )
        select report_key, patient_key, report_id, patient_id, institution, report_time, modality, exam,
            text, (select count(*) from matches) as total
        from shown order by {NEWEST}
    """
    reports = context.warehouse.rows(query, **given, **about)
    if not reports and context.number("skip"):
        return RedirectResponse(context.link(skip=None), 303)
    findings = context.warehouse.rows(
        f"from report_findings where report_key in $keys and {'is_present' if finding == 'true' else finding}"
        " order by concept, laterality",
        keys=[report["report_key"] for report in reports] or [""],
        **about,
    )
    for report in reports:
        report["findings"] = [row for row in findings if row["report_key"] == report["report_key"]]
        report["snippet"] = _snippet(report["text"] or "", phrase)
    total = reports[0]["total"] if reports else 0
    return context.show("search", reports=reports, total=total, certainties=("present", *LEVELS), changes=CHANGES)


def _snippet(text: str, phrase: str) -> list[Piece]:
    """Without the words that its ends have cut."""
    match = re.search(phrase, text, re.IGNORECASE)
    if not match or not phrase:
        return []
    before, after = text[: match.start()][-AROUND:], text[match.end() :][:AROUND]
    before = re.sub(r"^\S*", "…", before) if len(before) >= AROUND else before
    after = re.sub(r"\s*\S*$", " …", after, count=1) if len(after) >= AROUND else after
    return pieces(before + match[0] + after, [Span(len(before), len(before) + len(match[0]), "match")])
