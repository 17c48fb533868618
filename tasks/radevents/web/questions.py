"""What a person can be asked about a report, with the model's answer and the answers that people have given."""

from dataclasses import dataclass, field
from typing import NamedTuple

from radevents.extractors.declaration import Task
from radevents.extractors.recommendations import ADVICE, NO_FOLLOW_UP, OTHER
from radevents.labels import finding_details
from radevents.labels.finding_details import DetailTask, finding_spans, mention_of
from radevents.text.labels import Label
from radevents.web.warehouse import Row

MENTION_TASKS = ("certainty", "temporality", "experiencer")
# The tables that hold the model's answers to each task that gives a span a class.
TABLES = {
    "recommendation": ("sentences", "recommendations", "recommendation_candidates"),
    "criticality": ("recommendations",),
    **dict.fromkeys(MENTION_TASKS, ("sentences", "events", "findings")),
}


class Place(NamedTuple):
    """An item of a task: a whole report, or the sentence or mention that starts at a character."""

    task: str
    report: str
    start: int

    @classmethod
    def of(cls, label: Label) -> "Place":
        """The item that a label is of."""
        return cls(label.task, label.report["report_key"], label.start)


class Prediction(NamedTuple):
    """The model's answer for the item that ends at a character."""

    end: int
    value: str | None
    probability: float | None = None
    rationale: str | None = None


@dataclass
class Question:
    """One item, as a label that says nothing yet."""

    item: Label
    prediction: Prediction
    answers: list[Label] = field(default_factory=list)  # oldest first


def counting(answers: list[Label]) -> Label | None:
    """Of one item's answers, the last adjudication, else the last."""
    return max(reversed(answers), key=lambda label: label.is_adjudication, default=None)


def last_of_each(answers: list[Label]) -> list[Label]:
    """Of one item's answers, each person's last."""
    return [*{label.annotator: label for label in answers}.values()]


def tables_for(task: Task) -> tuple[str, ...]:
    """Those that `predictions` reads."""
    if isinstance(task, DetailTask):
        return finding_details.TABLES
    return ("report_labels",) if task.kind == "report" else TABLES.get(task.name, ())


def predictions(task: Task, text: str, tables: dict[str, list[Row]]) -> dict[int, Prediction]:
    """The items of one report, by where they start."""
    if task.kind == "report":
        rows = [row for row in tables["report_labels"] if row["task"] == task.name]
        return (
            {0: Prediction(len(text), rows[0]["label"], rows[0]["probability"], rows[0]["rationale"])} if rows else {}
        )
    if isinstance(task, DetailTask):
        spans = finding_spans(tables)
        return {
            span[0]: Prediction(span[1], task.value_in(row))
            for row in tables["findings"]
            if (span := spans.get(row["finding_key"]))
        }
    if task.name == "criticality":
        return {row["start_char"]: Prediction(row["end_char"], row["criticality"]) for row in tables["recommendations"]}
    if task.name == "recommendation":
        advised = {row["sentence_no"] for row in tables["recommendations"]}
        scores = {row["sentence_no"]: row["probability"] for row in tables["recommendation_candidates"]}
        return {
            row["start_char"]: Prediction(
                row["end_char"],
                ADVICE if row["sentence_no"] in advised else NO_FOLLOW_UP if row["no_follow_up"] else OTHER,
                scores.get(row["sentence_no"]),
            )
            for row in tables["sentences"]
        }
    if task.name in MENTION_TASKS:
        mentions = [*tables["events"], *(mention_of(finding, tables) for finding in tables["findings"])]
        return {row["attr_start"]: Prediction(row["attr_end"], row.get(task.name)) for row in mentions if row}
    return {}
