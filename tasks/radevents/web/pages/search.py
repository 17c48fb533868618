"""Find reports by a record number, by their words, and by their findings."""

import re
from collections import defaultdict
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from radevents.extractors.events import CHANGES, LEVELS
from radevents.web.finding_names import with_names
from radevents.web.highlights import Piece, Span, pieces
from radevents.web.report_index import record_number
from radevents.web.request_context import RequestContext
from radevents.web.warehouse import Row

NEWEST = "report_time desc nulls last, report_key"
HAS_ID = f"{record_number('$id')} in (report_number, patient_number)"
CATEGORY = "concat_ws(' ', category_system, category)"
CATEGORIES = "(select distinct concat_ws(' ', system, category) as category from assessments)"
LONGEST_PHRASE = 50
AROUND = 120  # letters on each side of a match, in a very long sentence


def show(context: RequestContext) -> Response:
    """One page of the reports that fit."""
    warehouse, index = context.warehouse, context.warehouse.index
    where, given = context.matching("institution", "modality", "radiologist")
    wanted, about = _wanted_findings(context)
    if wanted:
        where += f" and report_key in (select report_key from {_matching(context, wanted)})"
        given |= about
    # A record number is looked for first, and then the text need not be read.
    is_id = bool(context["q"] and not context["in_text"] and index.find(HAS_ID, id=context["q"]))
    words = [] if is_id else context["q"].split()
    if len(words) > LONGEST_PHRASE:
        raise HTTPException(400, f"Search for a phrase of at most {LONGEST_PHRASE} words.")
    if is_id:
        where, given = f"{where} and {HAS_ID}", {**given, "id": context["q"]}
    elif words:
        given |= {"word": max(words, key=len)} | ({"phrase": _phrase(words)} if words[1:] else {})
        in_text = "contains(lower(text), lower($word))" + " and regexp_matches(text, $phrase, 'i')" * (len(words) > 1)
        where += f" and report_key in (select report_key from reports where {in_text})"
    query = f"""
        with matches as materialized (select rowid as number, report_key, report_time from report_index where {where})
        select *, (select count(*) from matches) as total from report_index
        where rowid in (select number from matches order by {NEWEST} {context.page}) order by {NEWEST}
    """
    reports = warehouse.kept(query, **given)
    if not reports and context.number("skip"):
        return RedirectResponse(context.link(skip=None), 303)
    if reports:
        context.audit("searched", *((report["patient_key"], report["report_key"]) for report in reports))
    return context.show(
        "search",
        reports=_with_evidence(context, reports, words),
        total=reports[0]["total"] if reports else 0,
        is_id=is_id,
        certainties=("any", *LEVELS),
        changes=CHANGES,
        categories=warehouse.choices(CATEGORIES, "category"),
    )


def _phrase(words: list[str]) -> str:
    return r"[\s\xa0]+".join(map(re.escape, words))  # a line may end inside it


def _wanted_findings(context: RequestContext) -> tuple[str, dict[str, Any]]:
    """The condition that one finding must meet as a whole. It is empty when the filters ask for none."""
    is_level = context["certainty"] not in ("present", "any")
    where, given = context.matching("concept", "organ", "change", *["certainty"] * is_level)
    if context["category"]:
        where, given = f"{where} and {CATEGORY} = $category", {**given, "category": context["category"]}
    for name, sign in (("from_mm", ">="), ("to_mm", "<=")):
        if context[name]:
            if not re.fullmatch(r"[0-9]*[.,]?[0-9]+", context[name]):
                raise HTTPException(400, "A size is a number of millimetres, such as 6 or 7.5.")
            where, given = (
                f"{where} and size_mm {sign} ${name}",
                {**given, name: float(context[name].replace(",", "."))},
            )
    return (where + " and is_present" * (context["certainty"] in ("", "present")) if given else ""), given


def _matching(context: RequestContext, wanted: str, tables: dict[str, str] | None = None) -> str:
    """SQL for the findings that meet that condition, in all reports or in those tables."""

    def source(name: str) -> str:
        return tables[name] if tables else context.warehouse.index.whole(name)

    rows = f"from {source('findings')}"
    if context["concept"]:  # a diagnosis that is offered for a finding has a row only there
        rows += f" union all by name from {source('report_findings')}"
    if context["category"]:  # a category may be the whole exam's
        rows += f"""
            union all by name
            select report_key, sentence_no, system as category_system, category, true as is_present
            from {source("assessments")}
        """
    return f"(from ({rows}) where {wanted})"


def _with_evidence(context: RequestContext, reports: list[Row], words: list[str]) -> list[Row]:
    """Each report with its findings, and the sentence for which it was found."""
    rows, tables = context.warehouse.rows, context.warehouse.index.tables_of(reports)
    findings, sentences, matches = defaultdict(list), defaultdict(list), defaultdict(list)
    for row in rows(f"from {tables['findings']} order by size_mm desc nulls last, sentence_no, finding_key"):
        findings[row["report_key"]].append(row)
    wanted, about = _wanted_findings(context)
    if wanted:
        for row in rows(
            f"select report_key, finding_key, sentence_no from {_matching(context, wanted, tables)}", **about
        ):
            matches[row["report_key"]].append(row)
    if wanted or words:
        for row in rows(f"select report_key, sentence_no, text from {tables['sentences']} where text != '' order by 2"):
            sentences[row["report_key"]].append(row)
    shown = []
    for report in reports:
        key = report["report_key"]
        keys = {row["finding_key"] for row in matches[key]}
        chips = [row for row in findings[key] if (row["finding_key"] in keys if keys - {None} else row["is_present"])]
        numbers = [row["sentence_no"] for row in (chips if keys - {None} else matches[key])]
        shown.append({**report, "findings": with_names(chips), **_evidence(sentences[key], words, numbers)})
    return shown


def _evidence(sentences: list[Row], words: list[str], numbers: list[int]) -> Row:
    # A phrase that runs on into the next sentence is shown by its first words.
    for size in range(len(words), 0, -1):
        pattern = re.compile(_phrase(words[:size]), re.IGNORECASE)
        for sentence in sorted(sentences, key=lambda row: row["sentence_no"] not in numbers):
            if match := pattern.search(sentence["text"]):
                return {"sentence_no": sentence["sentence_no"], "sentence": _around(sentence["text"], *match.span())}
    for sentence in sentences:
        if [sentence["sentence_no"]] == numbers[:1]:
            return {"sentence_no": sentence["sentence_no"], "sentence": _around(sentence["text"], 0, 0)}
    return {}


def _around(text: str, start: int, end: int) -> list[Piece]:
    """A sentence with its match marked. A very long one is cut between words."""
    before, after = text[:start], text[end:]
    before = re.sub(r"^\S*", "…", before[-AROUND:]) if len(before) > AROUND else before
    after = re.sub(r"\s*\S*$", " …", after[: 2 * AROUND], count=1) if len(after) > 2 * AROUND else after
    return pieces(before + text[start:end] + after, [Span(len(before), len(before) + end - start, "match")])
