"""Find reports by a record number, by their words, and by their findings."""

import re
from collections import defaultdict
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from radevents.extractors.events import CHANGES, LEVELS
from radevents.web.finding_index import FindingIndex
from radevents.web.finding_names import with_names
from radevents.web.highlights import Piece, Span, pieces
from radevents.web.report_index import record_number
from radevents.web.request_context import PAGE_ROWS, RequestContext
from radevents.web.text_index import LONGEST_PHRASE, SPACES, TextIndex, words_of
from radevents.web.warehouse import Row, Warehouse

HAS_ID = f"{record_number('$id')} in (report_number, patient_number)"
CATEGORIES = "(select distinct concat_ws(' ', system, category) as category from assessments)"
AROUND = 120  # letters on each side of a match, in a very long sentence


def prepare(warehouse: Warehouse) -> None:
    """Do now what the first search would wait for."""
    warehouse.gathered(FindingIndex)
    warehouse.gathered(TextIndex)
    warehouse.choices(CATEGORIES, "category")


def show(context: RequestContext) -> Response:
    """One page of the reports that fit."""
    warehouse, index = context.warehouse, context.warehouse.index
    where, given = context.matching("institution", "modality", "radiologist")
    wanted, about = _wanted_findings(context)
    # A record number is looked for first, and then the text need not be read.
    is_id = bool(context["q"] and not context["in_text"] and len(index.numbers(HAS_ID, id=context["q"])))
    words = [] if is_id else words_of(context["q"])
    if len(words) > LONGEST_PHRASE:
        raise HTTPException(400, f"Search for a phrase of at most {LONGEST_PHRASE} words.")
    if is_id:
        where, given = f"{where} and {HAS_ID}", {**given, "id": context["q"]}
    numbers = index.numbers(where, **given)
    if wanted:
        numbers = warehouse.gathered(FindingIndex).having(numbers, wanted, **about)
    if words:
        numbers = warehouse.gathered(TextIndex).holding(words, numbers)
    shown = numbers[context.number("skip") :][:PAGE_ROWS].tolist()
    if not shown and context.number("skip"):
        return RedirectResponse(context.link(skip=None), 303)
    if reports := shown and index.find(f"number in ({', '.join(map(str, shown))})"):
        context.audit("searched", *((report["patient_key"], report["report_key"]) for report in reports))
    return context.show(
        "search",
        reports=reports and _with_evidence(context, reports, words),
        total=len(numbers),
        is_id=is_id,
        certainties=("any", *LEVELS),
        changes=CHANGES,
        categories=warehouse.choices(CATEGORIES, "category"),
    )


def _wanted_findings(context: RequestContext) -> tuple[str, dict[str, Any]]:
    """The condition that one finding must meet as a whole. It is empty when the filters ask for none."""
    is_level = context["certainty"] not in ("present", "any")
    where, given = context.matching("concept", "organ", "change", "category", *["certainty"] * is_level)
    for name, sign in (("from_mm", ">="), ("to_mm", "<=")):
        if context[name]:
            if not re.fullmatch(r"[0-9]*[.,]?[0-9]+", context[name]):
                raise HTTPException(400, "A size is a number of millimetres, such as 6 or 7.5.")
            where, given[name] = f"{where} and size_mm {sign} ${name}", float(context[name].replace(",", "."))
    where += " and is_present" * (context["certainty"] in ("", "present"))
    where += " and source != 'diagnosis'" * (not context["concept"])
    return (where if given else ""), given


def _with_evidence(context: RequestContext, reports: list[Row], words: list[str]) -> list[Row]:
    """Each report with its findings, and the sentence for which it was found."""
    wanted, about = _wanted_findings(context)
    described, numbers = defaultdict(list), [report["number"] for report in reports]
    for row in context.warehouse.gathered(FindingIndex).of_reports(numbers, wanted or "false", **about):
        described[row["number"]].append(row)
    shown = []
    for report in reports:
        matches = [row for row in described[report["number"]] if row["is_wanted"]]
        findings = [row for row in described[report["number"]] if row["source"] == "finding"]
        chips = [row for row in findings if row["finding"] in {match["finding"] for match in matches}]
        sentences = context.warehouse.gathered(TextIndex).sentences(report["number"]) if wanted or words else {}
        evidence = _evidence(sentences, words, [r["sentence_no"] for r in chips or matches])
        chips = chips or [row for row in findings if row["is_present"]]
        shown.append({**report, "findings": with_names(chips), **evidence})
    return shown


def _evidence(sentences: dict[int, str], words: list[str], preferred: list[int]) -> Row:
    # A phrase that runs on into the next sentence is shown by its first words.
    for size in range(len(words), 0, -1):
        pattern = re.compile(f"[{SPACES}]+".join(map(re.escape, words[:size])), re.IGNORECASE)
        for number in sorted(sentences, key=lambda number: number not in preferred):
            if match := pattern.search(sentences[number]):
                return {"sentence_no": number, "sentence": _around(sentences[number], *match.span())}
    if preferred and preferred[0] in sentences:
        return {"sentence_no": preferred[0], "sentence": _around(sentences[preferred[0]], 0, 0)}
    return {}


def _around(text: str, start: int, end: int) -> list[Piece]:
    """A sentence with its match marked. A very long one is cut between words."""
    before, after = text[:start], text[end:]
    before = re.sub(r"^\S*", "…", before[-AROUND:]) if len(before) > AROUND else before
    after = re.sub(r"\s*\S*$", " …", after[: 2 * AROUND], count=1) if len(after) > 2 * AROUND else after
    return pieces(before + text[start:end] + after, [Span(len(before), len(before) + end - start, "match")])
