"""What a person can be asked about a report, with the model's answer and the answers that people have given."""

from dataclasses import dataclass, field
from typing import NamedTuple

from radevents.extractors.declaration import Task
from radevents.extractors.recommendations import ADVICE, NO_FOLLOW_UP, OTHER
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


def tables_for(task: Task) -> tuple[str, ...]:
    """Those that `predictions` reads."""
    return ("report_labels",) if task.kind == "report" else TABLES.get(task.name, ())


def predictions(task: Task, text: str, tables: dict[str, list[Row]]) -> dict[int, Prediction]:
    """The items of one report, by where they start."""
    if task.kind == "report":
        rows = [row for row in tables["report_labels"] if row["task"] == task.name]
        return (
            {0: Prediction(len(text), rows[0]["label"], rows[0]["probability"], rows[0]["rationale"])} if rows else {}
        )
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


def mention_of(finding: Row, tables: dict[str, list[Row]]) -> Row | None:
    """The event that a finding has its certainty from. One that has none, such as a table's row, has its sentence."""
    events = [row for row in tables["events"] if row["finding_key"] == finding["finding_key"] and row["attr_end"]]
    if events:
        return max(
            events,
            key=lambda row: [row[column] == finding[column] for column in ("certainty", "concept", "sentence_no")],
        )
    for sentence in tables["sentences"]:
        if sentence["sentence_no"] == finding["sentence_no"] and sentence["text"]:
            at = sentence["text"].find(finding["attr"]) if finding["attr"] else -1
            start = sentence["start_char"] + max(at, 0)
            end = start + len(finding["attr"]) if at >= 0 else sentence["end_char"]
            return {**finding, "attr_start": start, "attr_end": end}
    return None
