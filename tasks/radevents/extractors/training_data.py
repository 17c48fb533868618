"""What a model is trained from, and labels as a batch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from radevents.errors import RadeventsError
from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.declaration import Task
from radevents.tables import REPORTS
from radevents.text.labels import Label, Mark
from radevents.text.markup import LabelledReport, Span

SITE_WEIGHT = 3  # a site's label counts as this many starter labels


@dataclass
class TrainingData:
    """All that an extractor's `train` is given for one task."""

    folder: Path  # holds the data files and the other parts, and takes the weights
    task: Task
    starter: Sequence[Path]
    labels: Sequence[Label]  # of every task that shares the part
    upstream: Mapping[str, Any]
    tuning: Mapping[str, Any] = field(default_factory=dict)  # what an experiment varies

    @property
    def weighted(self) -> list[Label]:
        """The site's labels, repeated so that they weigh more than starter labels."""
        return list(self.labels) * (SITE_WEIGHT if self.starter else 1)


def require_classes(task: str, values: Iterable[str | None]) -> None:
    """Refuse labels from which a classifier could learn nothing."""
    if len(set(values) - {None}) < 2:
        raise RadeventsError(f"{task} needs labels of at least two classes")


def as_reports(labels: Iterable[Label]) -> list[LabelledReport]:
    """In the form of the starter labels. Each holds what was said of its one item, and nothing of the rest."""
    return [
        LabelledReport(
            label.id,
            label.report.get("modality") or "",
            label.report.get("exam") or "",
            label.report.get("setting") or "",
            label.report.get("diagnosis") or "",
            text=label.text,
            sentences=[Span(label.start, label.end, label.value or "")],
            entities=[Span(*mark[:3]) for mark in label.flat()[0]],
            classes={label.task: label.value} if label.value else {},
            is_partial=True,
        )
        for label in labels
    ]


class EvaluationBatch:
    """Labels' reports as one batch, with the tables of some models, and where each item lies in it."""

    def __init__(self, labels: Sequence[Label], models: Iterable[Any]) -> None:
        reports = {label.item[:2]: label.report for label in labels}
        numbers = {key: number for number, key in enumerate(reports)}
        rows = [
            {**report, "report_key": str(n), "report_time": None, "updated_time": None}
            for n, report in enumerate(reports.values())
        ]
        self.labels, self.batch = labels, Batch(REPORTS.from_rows(rows)).through(models)
        places = np.array([(numbers[label.item[:2]], label.start, label.end) for label in labels], np.int64).reshape(
            -1, 3
        )
        self.doc_index, self.ranges = places[:, 0], Ranges(*self.batch.tokens.covering(*places.T))

    @property
    def sentences(self) -> np.ndarray:
        """The sentence that the middle of each item lies in."""
        return np.maximum(self.batch.sentence_at((self.ranges.firsts + self.ranges.ends - 1) // 2), 0)

    def marks_in(self, spans: Ranges, types: Sequence[str]) -> list[list[Mark]]:
        """For each item, those of some ascending spans that start in it."""
        tokens = self.batch.tokens
        marks = list(
            map(Mark, tokens.starts[spans.firsts].tolist(), tokens.ends[spans.ends - 1].tolist(), map(str, types))
        )
        return [marks[a:b] for a, b in zip(*np.searchsorted(spans.firsts, self.ranges), strict=True)]

    def with_values(self, probabilities: np.ndarray, classes: Sequence[str]) -> list[Label]:
        """For each item, a label with its likeliest class."""
        return [
            label.answered(value=classes[row.argmax()], probability=float(row.max()))
            for label, row in zip(self.labels, probabilities, strict=True)
        ]
