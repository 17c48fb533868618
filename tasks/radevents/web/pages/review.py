"""Ask a person about one item at a time, and keep the answer as a label."""

from dataclasses import replace
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from radevents.extractors.declaration import Task
from radevents.extractors.recommendations import ADVICE, NO_FOLLOW_UP, OTHER
from radevents.ingest.contract import key_of
from radevents.labels.store import LabelStore
from radevents.lake.journal import Journal
from radevents.text.labels import Label
from radevents.web.accounts import REVIEW
from radevents.web.highlights import Span, pieces
from radevents.web.pages.report import find_report
from radevents.web.request_context import RequestContext

DISAGREEMENTS = "disagreements"
# What the warehouse says of the spans of one report, for each task that gives a span a class.
SPANS = {
    "recommendation": f"""
        select start_char, end_char, probability, case
            when sentence_no in (select sentence_no from recommendations where report_key = $key) then '{ADVICE}'
            when no_follow_up then '{NO_FOLLOW_UP}' else '{OTHER}' end as value
        from sentences
        left join (from recommendation_candidates where report_key = $key) using (report_key, sentence_no)
        where report_key = $key
    """,
    "criticality": "select start_char, end_char, criticality as value from recommendations where report_key = $key",
    "certainty": """
        select attr_start as start_char, attr_end as end_char, certainty as value from events where report_key = $key
    """,
}
DOUBTFUL_SENTENCES = """
    select report_key, start_char from (
        from recommendation_candidates order by abs(probability - 0.5), report_key, sentence_no limit $size
    ) join sentences using (report_key, sentence_no) order by abs(probability - 0.5), report_key, sentence_no
"""
DOUBTFUL_REPORTS = """
    select report_key, 0 as start_char from report_labels where task = $task
    order by probability, report_key limit $size
"""


class Question(NamedTuple):
    label: Label  # its value is a person's earlier answer, if there is one
    predicted: str | None
    probability: float | None
    evidence: list[str]

    @property
    def version(self) -> str:
        return key_of(self.label.text)


def show(context: RequestContext) -> Response:
    if context.warehouse.is_read_only:
        return context.show("review")
    label_store, skip = LabelStore(context.warehouse.home), context.number("skip")
    disputes = _disagreements(label_store)
    queues = ["recommendation", *(name for name, task in label_store.tasks.items() if task.kind == "report")]
    queue = context["queue"] if context["queue"] in (*queues, DISAGREEMENTS) else queues[0]
    if context["report"]:
        question: Question | None = _asked_for(context, label_store)
    elif queue == DISAGREEMENTS:
        question = next(iter([dispute for dispute in disputes if dispute.label.value][skip:]), None)
    else:
        question = _least_certain(context, label_store, label_store.task(queue), skip)
    return context.show(
        "review",
        queues=queues,
        queue=queue,
        disputes=sum(bool(dispute.label.value) for dispute in disputes),
        marked_disputes=sum(not dispute.label.value for dispute in disputes),
        question=question,
        task=question and label_store.task(question.label.task),
        text=question and pieces(question.label.text, _spans(question, label_store.task(question.label.task))),
        labelled=question and len(label_store.current(question.label.task)),
    )


def save(context: RequestContext) -> Response:
    context.require(REVIEW)
    label_store = LabelStore(context.warehouse.home)
    question = _asked_for(context, label_store)
    label = question.label
    if context["version"] != question.version:
        raise HTTPException(409, "That report has changed since the page was loaded. Load the page again.")
    if context["value"] not in label_store.task(label.task).classes:
        raise HTTPException(400, f"Choose one of: {', '.join(label_store.task(label.task).classes)}.")
    # Only an adjudication can overrule another.
    is_final = label.is_adjudication or context["queue"] == DISAGREEMENTS
    marks = label.marks if context["value"] == label.value else []
    label_store.add(
        [replace(label, value=context["value"], marks=marks, annotator=context.who, is_adjudication=is_final)]
    )
    saved = f"{label.task} {label.report['report_key']} {label.start}"
    return context.redirect(context.link(saved=saved, report=None, task=None, start=None, version=None))


def _asked_for(context: RequestContext, label_store: LabelStore) -> Question:
    place = context["task"], context["report"], context.number("start")
    if context["queue"] == DISAGREEMENTS:
        for dispute in _disagreements(label_store, with_settled=True):
            if (dispute.label.task, dispute.label.report["report_key"], dispute.label.start) == place and (
                context["version"] in ("", dispute.version)
            ):
                return dispute
    return _question(context, label_store, label_store.task(place[0]), *place[1:])


def _disagreements(label_store: LabelStore, with_settled: bool = False) -> list[Question]:
    """From the last refinement of each task. One is settled once its item has an adjudication."""
    current = {(name, label.item): label for name in label_store.history for label in label_store.current(name)}
    found = []
    for record in Journal(label_store.home, DISAGREEMENTS).read():
        predicted, gold = record.pop("predicted"), Label.from_json(record)
        if (label := current.get((gold.task, gold.item))) and (with_settled or not label.is_adjudication):
            found.append(Question(label, predicted, gold.probability, []))
    return found


def _least_certain(context: RequestContext, label_store: LabelStore, task: Task, skip: int) -> Question | None:
    done = {(label.report["report_key"], label.start) for label in label_store.current(task.name)}
    query, given = (DOUBTFUL_REPORTS, {"task": task.name}) if task.kind == "report" else (DOUBTFUL_SENTENCES, {})
    places = [tuple(row.values()) for row in context.warehouse.rows(query, size=len(done) + skip + 1, **given)]
    waiting = [place for place in places if place not in done]
    return _question(context, label_store, task, *waiting[skip]) if len(waiting) > skip else None


def _question(context: RequestContext, label_store: LabelStore, task: Task, key: str, start: int) -> Question:
    report, rows = find_report(context, key), context.warehouse.rows
    if task.kind == "report":
        query = (
            "select label as value, probability, rationale from report_labels where report_key = $key and task = $task"
        )
        found = [{**row, "end_char": len(report["text"])} for row in rows(query, key=key, task=task.name) if not start]
    else:
        found = (
            [row for row in rows(SPANS[task.name], key=key) if row["start_char"] == start] if task.name in SPANS else []
        )
    if not found:
        raise HTTPException(404, "The warehouse has no such prediction. A later run may have replaced it.")
    said = found[0]
    report |= {name: report[name] and str(report[name]) for name in ("report_time", "updated_time")}
    report.pop("death_date", None)  # a label is kept as JSON, and has no use for it
    fold = rows("select max(fold) as fold from corpus_folds where report_key = $key", key=key)[0]["fold"]
    label = Label(task.name, report, start, said["end_char"], fold=fold)
    label = next((earlier for earlier in label_store.current(task.name) if earlier.item == label.item), label)
    return Question(label, said["value"], said.get("probability"), (said.get("rationale") or "").splitlines())


def _spans(question: Question, task: Task) -> list[Span]:
    label = question.label
    if task.kind != "report":
        return [Span(label.start, label.end, "asked", anchor="asked")]
    places = [(label.text.find(line), line) for line in question.evidence]
    return [Span(at, at + len(line), "asked") for at, line in places if at >= 0]
