"""One report with all that was found in it: from the warehouse, or pasted."""

from collections import defaultdict
from datetime import date
from itertools import pairwise
from typing import Any

import pyarrow as pa
from starlette.exceptions import HTTPException
from starlette.responses import Response

from radevents.web.accounts import REVIEW
from radevents.web.arcs import tree
from radevents.web.highlights import Span, pieces
from radevents.web.pages.worklist import follow_ups
from radevents.web.request_context import RequestContext
from radevents.web.warehouse import Row

TABLES = ("sections", "sentences", "entities", "events", "sentence_cues", "recommendations", "report_labels")
LONGEST_PASTE = 50_000
EXAMPLE = """EXAM: CT chest without contrast
INDICATION: Cough. Former smoker.
FINDINGS: The nodule in the right upper lobe has increased to 9 mm. Patchy opacity at the left base may represent \
pneumonia. No pleural effusion.
IMPRESSION: Enlarging right upper lobe nodule. Recommend chest CT in 3 months."""


def find_report(context: RequestContext, key: str) -> Row:
    for report in context.warehouse.rows("from reports where report_key = $key", key=key):
        return report
    raise HTTPException(404, "There is no such report. It may have been withdrawn or erased.")


def show(context: RequestContext) -> Response:
    report, key = find_report(context, context["key"]), context["key"]
    context.audit("opened a report", (report["patient_key"], key))
    tables = {name: context.warehouse.rows(f"from {name} where report_key = $key", key=key) for name in TABLES}
    steps = follow_ups(context, "report_key = $key", {"key": key})
    return context.show("report", follow_ups=steps, can_correct=context.may(REVIEW), **_laid_out(report, tables))


def try_it(context: RequestContext) -> Response:
    text = context["text"].replace("\r\n", "\n") if context.request.method == "POST" else ""
    text = EXAMPLE if context["example"] else text
    if len(text) > LONGEST_PASTE:
        return context.show("try", text=text, problem=f"Paste one report, of at most {LONGEST_PASTE:,} characters.")
    if not text:
        return context.show("try")
    pasted = {"report_id": "pasted", "text": text, "report_time": date.today().isoformat()}
    tables = context.warehouse.extract(pa.Table.from_pylist([{**pasted, "language": context["language"] or "en"}]))
    return context.show("try", text=text, **_laid_out(tables["reports"][0], tables))


def _laid_out(report: Row, tables: dict[str, list[Row]]) -> dict[str, Any]:
    text = report["text"] or ""
    sentences = sorted((row for row in tables["sentences"] if row["text"]), key=lambda row: row["sentence_no"])
    entities = defaultdict(list)
    for entity in tables["entities"]:
        entities[entity["sentence_no"]].append(entity)
    spans = _spans(tables, sentences)
    names = {row["start_char"]: row["section"] for row in tables["sections"]}
    sections = []
    for start, end in pairwise(sorted({0, *names, len(text)})):
        if part := text[start:end].rstrip():
            body = next((row["start_char"] for row in sentences if start <= row["start_char"] < end), start)
            sections.append(
                (
                    names.get(start),
                    pieces(
                        text,
                        [Span(start, text.rfind(":", start, body) + 1, "header"), *spans],
                        start,
                        start + len(part),
                    ),
                )
            )
    return {
        "report": report,
        "sections": sections,
        "trees": [drawn for row in sentences if (drawn := tree(row, entities[row["sentence_no"]]))],
        "events": sorted(
            (row for row in tables["events"] if row["attr"] or row["concept"]),
            key=lambda row: (not row["is_present"], row["sentence_no"], row["event_no"]),
        ),
        "recommendations": sorted(tables["recommendations"], key=lambda row: row["sentence_no"]),
        "labels": sorted(tables["report_labels"], key=lambda row: row["task"]),
    }


def _spans(tables: dict[str, list[Row]], sentences: list[Row]) -> list[Span]:
    def span(row: Row, style: str, tip: str = "", anchor: str = "") -> Span:
        return Span(row["start_char"], row["end_char"], style, tip, anchor)

    spans = [span(row, "", anchor=f"s{row['sentence_no']}") for row in sentences]
    spans += [span(row, "advice", "Recommendation") for row in tables["recommendations"]]
    spans += [span(row, f"entity {row['type']}", row["type"]) for row in tables["entities"]]
    spans += [span(row, f"cue {row['kind']}", f"Cue of {row['kind']}") for row in tables["sentence_cues"]]
    for label in tables["report_labels"]:
        reasons = {" ".join(line.split()) for line in (label["rationale"] or "").splitlines()}
        spans += [
            span(row, "rationale", f"Rationale for {label['task']}")
            for row in sentences
            if " ".join(row["text"].split()) in reasons
        ]
    return spans
