"""A home's labels: every one that was ever given, and those that count now."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import cached_property

from radevents.errors import UsageError
from radevents.extractors import TASKS
from radevents.extractors.declaration import Task
from radevents.ingest.contract import key_of
from radevents.lake.database import open_database
from radevents.lake.home import Home
from radevents.lake.journal import Journal, now
from radevents.lake.manifest import Manifest, read_manifest
from radevents.lake.views import current_rows
from radevents.settings import read_settings
from radevents.tables import REPORTS
from radevents.text.labels import Label

HELD_OUT_FOLD = 5


class LabelStore:
    """The labels in a home's journal, and the tasks that they can be for."""

    def __init__(self, home: Home, corpus: Manifest | None = None) -> None:
        self.home, self.journal, self.corpus = home, Journal(home, "labels"), corpus
        self.history: dict[str, list[Label]] = defaultdict(list)
        for record in self.journal.read():
            self.history[record["task"]].append(Label.from_json(record))
        self.tasks = {**TASKS, **read_settings(home.settings).site_tasks}
        for name, labels in self.history.items():
            if name not in self.tasks and labels[0].value is None:
                self.tasks[name] = own_schema(name)

    def task(self, name: str) -> Task:
        """The task of that name, or a UsageError that lists them."""
        if name not in self.tasks:
            raise UsageError(
                f"there is no task {name}. Choose from {', '.join(self.tasks)}, or add one in radevents.toml"
            )
        return self.tasks[name]

    def add(self, labels: Iterable[Label]) -> int:
        """Returns how many are new: one that only repeats its annotator's last word on the item is not."""
        last = {
            (label.task, label.annotator, label.item): label.id for given in self.history.values() for label in given
        }
        new = []
        for label in labels:
            said = label.task, label.annotator, label.item, label.value, label.marks, label.links, label.is_adjudication
            label = replace(label, id=key_of(json.dumps(said)), created_at=now(), probability=None)
            if last.get((label.task, label.annotator, label.item)) != label.id:
                last[label.task, label.annotator, label.item] = label.id
                self.history[label.task].append(label)
                new.append(asdict(label))
        self.journal.append(new)
        return len(new)

    def current(self, task: str, annotator: str | None = None) -> list[Label]:
        """For each item the last adjudication, else the last label."""
        labels = [label for label in self.history.get(task, []) if annotator in (None, label.annotator)]
        classes = self.tasks[task].classes if task in self.tasks else ()
        latest = {label.item: label for label in sorted(labels, key=lambda label: label.is_adjudication)}
        return sorted(
            (label for label in latest.values() if label.value in (None, *classes)), key=lambda label: label.item
        )

    def of_other_patients(self, test: Sequence[Label], training: Sequence[Label]) -> list[Label]:
        """A label keeps its fold for good, but a correction or a crosswalk may since have joined two patients."""
        seen = {self._patients.get(label.report["report_key"]) for label in training} - {None}
        return [label for label in test if self._patients.get(label.report["report_key"]) not in seen]

    @cached_property
    def _patients(self) -> dict[str, str | None]:
        keys = list({label.report["report_key"] for labels in self.history.values() for label in labels})
        reports = current_rows(self.home, self.corpus or read_manifest(self.home), REPORTS)
        with open_database(self.home.private) as connection:
            query = f"select report_key, patient_key from ({reports}) where report_key in (select unnest(?))"
            return dict(connection.execute(query, [keys]).fetchall())


def own_schema(name: str) -> Task:
    """A task of trees whose types and relations are the site's own."""
    return Task(name, "events", "trees")


def without_repeats(test: Sequence[Label], training: Sequence[Label]) -> list[Label]:
    """Leave out test items whose text training has seen."""

    def wording(label: Label) -> tuple[str, ...]:
        # A mention is told by the words around it, and a sentence or a report by its own.
        reach = 40 * (label.task in ("certainty", "temporality", "experiencer"))
        return tuple(label.text[max(0, label.start - reach) : label.end + reach].lower().split())

    seen = set(map(wording, training))
    return [label for label in test if wording(label) not in seen]
