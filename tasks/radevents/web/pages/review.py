"""Ask a person about one item at a time, and keep the answer as a label."""

from dataclasses import replace
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from radevents.extractors.declaration import Task
from radevents.extractors.recommendations import ADVICE, NO_FOLLOW_UP, OTHER
from radevents.ingest.contract import key_of
from radevents.labels.shelf import Shelf
from radevents.lake.journal import Journal
from radevents.text.labels import Label
from radevents.web.highlights import Span, pieces
from radevents.web.pages.report import find_report
from radevents.web.visit import Visit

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


def show(visit: Visit) -> Response:
    if visit.warehouse.is_read_only:
        return visit.show("review")
    shelf, skip = Shelf(visit.warehouse.home), visit.number("skip")
    disputes = _disagreements(shelf)
    queues = ["recommendation", *(name for name, task in shelf.tasks.items() if task.kind == "report")]
    queue = visit["queue"] if visit["queue"] in (*queues, DISAGREEMENTS) else queues[0]
    if visit["report"]:
        question: Question | None = _asked_for(visit, shelf)
    elif queue == DISAGREEMENTS:
        question = next(iter([dispute for dispute in disputes if dispute.label.value][skip:]), None)
    else:
        question = _least_certain(visit, shelf, shelf.task(queue), skip)
    return visit.show(
        "review",
        queues=queues,
        queue=queue,
        disputes=sum(bool(dispute.label.value) for dispute in disputes),
        marked_disputes=sum(not dispute.label.value for dispute in disputes),
        question=question,
        task=question and shelf.task(question.label.task),
        text=question and pieces(question.label.text, _spans(question, shelf.task(question.label.task))),
        labelled=question and len(shelf.current(question.label.task)),
    )


def save(visit: Visit) -> Response:
    visit.require_home()
    shelf = Shelf(visit.warehouse.home)
    question = _asked_for(visit, shelf)
    label = question.label
    if visit["version"] != question.version:
        raise HTTPException(409, "That report has changed since the page was loaded. Load the page again.")
    if visit["value"] not in shelf.task(label.task).classes:
        raise HTTPException(400, f"Choose one of: {', '.join(shelf.task(label.task).classes)}.")
    # Only an adjudication can overrule another.
    is_final = label.is_adjudication or visit["queue"] == DISAGREEMENTS
    marks = label.marks if visit["value"] == label.value else []
    shelf.add([replace(label, value=visit["value"], marks=marks, annotator=visit.who, is_adjudication=is_final)])
    saved = f"{label.task} {label.report['report_key']} {label.start}"
    return visit.go_on(visit.link(saved=saved, report=None, task=None, start=None, version=None))


def _asked_for(visit: Visit, shelf: Shelf) -> Question:
    place = visit["task"], visit["report"], visit.number("start")
    if visit["queue"] == DISAGREEMENTS:
        for dispute in _disagreements(shelf, with_settled=True):
            if (dispute.label.task, dispute.label.report["report_key"], dispute.label.start) == place and (
                visit["version"] in ("", dispute.version)
            ):
                return dispute
    return _question(visit, shelf, shelf.task(place[0]), *place[1:])


def _disagreements(shelf: Shelf, with_settled: bool = False) -> list[Question]:
    """From the last refinement of each task. One is settled once its item has an adjudication."""
    current = {(name, label.item): label for name in shelf.history for label in shelf.current(name)}
    found = []
    for record in Journal(shelf.home, DISAGREEMENTS).read():
        predicted, gold = record.pop("predicted"), Label.from_json(record)
        if (label := current.get((gold.task, gold.item))) and (with_settled or not label.is_adjudication):
            found.append(Question(label, predicted, gold.probability, []))
    return found


def _least_certain(visit: Visit, shelf: Shelf, task: Task, skip: int) -> Question | None:
    done = {(label.report["report_key"], label.start) for label in shelf.current(task.name)}
    query, given = (DOUBTFUL_REPORTS, {"task": task.name}) if task.kind == "report" else (DOUBTFUL_SENTENCES, {})
    places = [tuple(row.values()) for row in visit.warehouse.rows(query, size=len(done) + skip + 1, **given)]
    waiting = [place for place in places if place not in done]
    return _question(visit, shelf, task, *waiting[skip]) if len(waiting) > skip else None


def _question(visit: Visit, shelf: Shelf, task: Task, key: str, start: int) -> Question:
    report, rows = find_report(visit, key), visit.warehouse.rows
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
    fold = rows("select max(fold) as fold from corpus_folds where report_key = $key", key=key)[0]["fold"]
    label = Label(task.name, report, start, said["end_char"], fold=fold)
    label = next((earlier for earlier in shelf.current(task.name) if earlier.item == label.item), label)
    return Question(label, said["value"], said.get("probability"), (said.get("rationale") or "").splitlines())


def _spans(question: Question, task: Task) -> list[Span]:
    label = question.label
    if task.kind != "report":
        return [Span(label.start, label.end, "asked", anchor="asked")]
    places = [(label.text.find(line), line) for line in question.evidence]
    return [Span(at, at + len(line), "asked") for at, line in places if at >= 0]
