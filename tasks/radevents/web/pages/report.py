"""One report with all that was found in it: from the warehouse, or pasted."""

from collections import defaultdict
from datetime import date, datetime
from itertools import pairwise
from typing import Any

import pyarrow as pa
from starlette.exceptions import HTTPException
from starlette.responses import Response

from radevents.extractors.sections import BOILERPLATE
from radevents.ingest.contract import key_of
from radevents.labels.finding_details import finding_spans, mention_of
from radevents.web.accounts import REVIEW
from radevents.web.arcs import trees
from radevents.web.finding_names import with_names
from radevents.web.highlights import Piece, Span, pieces
from radevents.web.pages.review import may_overrule, reads_double, saved_answer, visible_answers
from radevents.web.pages.worklist import follow_ups
from radevents.web.questions import counting, last_of_each
from radevents.web.request_context import RequestContext
from radevents.web.review_queues import ReviewQueues
from radevents.web.warehouse import Row

TABLES = (
    *("reports", "sections", "sentences", "entities", "events", "sentence_cues", "findings", "recommendations"),
    *("report_labels", "critical_findings", "communications", "guideline_checks", "measurements"),
)
ADDENDA = """
    select report_key, list(distinct updated_time order by updated_time) as times from report_versions
    where report_key in (select unnest($keys)) and status = 'addendum' and updated_time is not null group by all
"""
LONGEST_PASTE = 50_000
EXAMPLE = """EXAM: CT chest without contrast
INDICATION: Cough. Former smoker.
FINDINGS: The nodule in the right upper lobe has increased to 9 mm. Patchy opacity at the left base may represent \
pneumonia. No pleural effusion.
IMPRESSION: Enlarging right upper lobe nodule. Recommend chest CT in 3 months."""


def show(context: RequestContext) -> Response:
    """A stored report, with what people have corrected in it."""
    warehouse, key = context.warehouse, context["key"]
    if not (indexed := warehouse.index.find("report_key = $key", key=key)):
        raise HTTPException(404, "There is no such report. It may have been withdrawn or erased.")
    context.audit("opened a report", (indexed[0]["patient_key"], key))
    sql = warehouse.index.tables_of(indexed)
    tables = {name: warehouse.rows(f"from {sql[name]}") for name in TABLES}
    return context.show(
        "report",
        follow_ups=follow_ups(context, "report_key = $key", {"key": key}),
        addenda=addendum_times(context, indexed).get(key, []),
        **_laid_out(tables),
        **({} if warehouse.is_read_only else _corrections(context, tables["reports"][0])),
    )


def try_it(context: RequestContext) -> Response:
    """A pasted report, which is not stored."""
    text = context["text"].replace("\r\n", "\n") if context.request.method == "POST" else ""
    text = EXAMPLE if context["example"] else text
    if len(text) > LONGEST_PASTE:
        return context.show("try", text=text, problem=f"Paste one report, of at most {LONGEST_PASTE:,} characters.")
    if not text:
        return context.show("try")
    pasted = {"report_id": "pasted", "text": text, "report_time": date.today().isoformat()}
    tables = context.warehouse.extract(pa.Table.from_pylist([{**pasted, "language": context["language"] or "en"}]))
    return context.show("try", text=text, **_laid_out(tables))


def addendum_times(context: RequestContext, reports: list[Row]) -> dict[str, list[datetime]]:
    """When each of those reports had its addenda. A snapshot knows only the last."""
    revised = [report for report in reports if report["status"] in ("addendum", "corrected")]
    last = {r["report_key"]: [r["updated_time"]] for r in revised if r["status"] == "addendum" and r["updated_time"]}
    rows = context.warehouse.rows(ADDENDA, keys=[report["report_key"] for report in revised]) if revised else []
    return last | {row["report_key"]: row["times"] for row in rows}


def _corrections(context: RequestContext, report: Row) -> dict[str, Any]:
    queues = context.warehouse.gathered(ReviewQueues)
    given = {(p.task, p.start): labels for p, labels in queues.answers().items() if p.report == report["report_key"]}
    visible = {item: visible_answers(context, labels) for item, labels in given.items()}
    return {
        "can_correct": context.may(REVIEW),
        "tasks": queues.store.tasks,
        "version": key_of(report["text"]),
        "answers": given,
        "corrections": {
            item: last_of_each(labels) if reads_double(context) and not label.is_adjudication else [label]
            for item, labels in visible.items()
            if (label := counting(labels))
        },
        "locked": {item for item, labels in given.items() if not may_overrule(context, counting(labels))},
        "saved": saved_answer(context),
    }


def _laid_out(tables: dict[str, list[Row]]) -> dict[str, Any]:
    sentences = sorted((row for row in tables["sentences"] if row["text"]), key=lambda row: row["sentence_no"])
    entities = defaultdict(list)
    for entity in tables["entities"]:
        entities[entity["sentence_no"]].append(entity)
    findings = with_names(sorted(tables["findings"], key=lambda row: (row["sentence_no"], row["finding_key"])))
    spans = finding_spans(tables)
    return {
        "report": tables["reports"][0],
        "sections": _sections(tables, sentences),
        "sentences": {row["sentence_no"]: row for row in sentences},
        "trees": [lines for row in sentences if (lines := trees(row, entities[row["sentence_no"]]))],
        "findings": [
            {**row, "mention": mention_of(row, tables), "span": spans.get(row["finding_key"])} for row in findings
        ],
        "recommendations": sorted(tables["recommendations"], key=lambda row: row["sentence_no"]),
        "labels": sorted(tables["report_labels"], key=lambda row: row["task"]),
        "critical": sorted(tables["critical_findings"], key=lambda row: row["sentence_no"]),
        "calls": {row["communication_no"]: row for row in tables["communications"]},
        "checks": sorted(tables["guideline_checks"], key=lambda row: row["sentence_no"]),
    }


def _sections(tables: dict[str, list[Row]], sentences: list[Row]) -> list[tuple[str | None, list[Piece]]]:
    text, spans = tables["reports"][0]["text"] or "", _spans(tables, sentences)
    names = {row["start_char"]: row["section"] for row in tables["sections"]}
    sections = []
    for start, end in pairwise(sorted({0, *names, len(text)})):
        if part := text[start:end].rstrip():
            body = next((row["start_char"] for row in sentences if start <= row["start_char"] < end), start)
            header = Span(start, text.rfind(":", start, body) + 1, "header")
            sections.append((names.get(start), pieces(text, [header, *spans], start, start + len(part))))
    return sections


def _spans(tables: dict[str, list[Row]], sentences: list[Row]) -> list[Span]:
    def span(row: Row, style: str, tip: str = "", anchor: str = "") -> Span:
        return Span(row["start_char"], row["end_char"], style, tip, anchor)

    spans = [span(row, "", anchor=f"s{row['sentence_no']}") for row in sentences]
    spans += [
        span(row, "boilerplate", f"{row['role'].title()} text, which gives no finding")
        for row in sentences
        if row["role"] in BOILERPLATE
    ]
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
