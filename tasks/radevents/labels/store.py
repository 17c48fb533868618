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
from radevents.labels.finding_details import DetailTask, detail_tasks
from radevents.labels.following import follow_span, follow_whole
from radevents.lake.database import open_database
from radevents.lake.home import Home
from radevents.lake.journal import Journal, now
from radevents.lake.manifest import Manifest, read_manifest
from radevents.lake.schemas import REPORT_VERSIONS
from radevents.lake.views import current_rows, files_holding
from radevents.settings import read_settings
from radevents.tables import REPORTS
from radevents.text.labels import Label

HELD_OUT_FOLD = 5


class LabelStore:
    """The labels in a home's journal, and the tasks that they can be for.

    `history` has each label as it was given. The methods have them as they stand in one version of the corpus: moved
    with their sentence, or left out once it has changed or the report is withdrawn.
    """

    def __init__(self, home: Home, corpus: Manifest | None = None) -> None:
        self.home, self.journal, self.corpus = home, Journal(home, "labels"), corpus or read_manifest(home)
        self.history: dict[str, list[Label]] = defaultdict(list)
        self.tasks = {**TASKS, **detail_tasks(), **read_settings(home.settings).site_tasks}
        self._files: set[str] = set()
        self._followed: dict[str, list[Label | None]] = defaultdict(list)  # for each of `history`, as far as asked
        self._looked_up: set[str] = set()
        self._revised: dict[str, str | None] = {}  # report_key -> its text now, or None if it is withdrawn
        self.refresh()

    def refresh(self) -> None:
        """Read what has been added to the journal since the last call."""
        for record in self.journal.read_new(self._files):
            self.history[record["task"]].append(Label.from_json(record))
        for name, labels in self.history.items():
            if name not in self.tasks and labels and labels[0].value is None:
                self.tasks[name] = own_schema(name)

    def task(self, name: str) -> Task:
        """The task of that name, or a UsageError that lists them."""
        if name not in self.tasks:
            raise UsageError(
                f"there is no task {name}. Choose from {', '.join(self.tasks)}, or add one in radevents.toml"
            )
        return self.tasks[name]

    @property
    def learned_tasks(self) -> dict[str, Task]:
        """The tasks whose labels a model is trained on."""
        return {name: task for name, task in self.tasks.items() if not isinstance(task, DetailTask)}

    def add(self, labels: Iterable[Label]) -> int:
        """Store imported labels, and return how many are new.

        One that only repeats its annotator's last word on the item is not, so a file can be imported twice.
        """
        last = {
            (label.task, label.annotator, label.item): label.id for given in self.history.values() for label in given
        }
        new = []
        for label in map(_stamped, labels):
            if last.get((label.task, label.annotator, label.item)) != label.id:
                last[label.task, label.annotator, label.item] = label.id
                new.append(asdict(label))
        self.journal.append(new)
        self.refresh()
        return len(new)

    def answer(self, label: Label) -> Label:
        """Store what a person says now, even if they have said it before. Returns it as it is stored."""
        label = _stamped(label)
        self.journal.append([asdict(label)])
        self.refresh()
        return label

    def standing(self, task: str) -> list[Label]:
        """Every label of the task that has not lapsed, at its place today, oldest first."""
        followed = self._followed[task]
        new = self.history.get(task, [])[len(followed) :]
        self._look_up(new)
        followed += map(self._follow, new)
        classes = self.tasks[task].classes if task in self.tasks else ()
        is_size = task in self.tasks and not classes and self.tasks[task].has_values
        return [label for label in followed if label and (is_size or label.value in (None, *classes))]

    def current(self, task: str, annotator: str | None = None) -> list[Label]:
        """For each item the last adjudication, else the last label."""
        labels = [label for label in self.standing(task) if annotator in (None, label.annotator)]
        # All versions of a report are one item.
        latest = {
            (label.report["report_key"], self._is_span(label) and (label.start, label.words)): label
            for label in sorted(labels, key=lambda label: label.is_adjudication)
        }
        return sorted(latest.values(), key=lambda label: label.item)

    def not_withdrawn(self, labels: Sequence[Label]) -> list[Label]:
        """Those whose reports still stand."""
        self._look_up(labels)
        return [label for label in labels if self._revised.get(label.report["report_key"], "") is not None]

    def _is_span(self, label: Label) -> bool:
        return label.task in self.tasks and self.tasks[label.task].kind == "span"

    def _follow(self, label: Label) -> Label | None:
        text = self._revised.get(label.report["report_key"], label.text)
        if text is None:
            return None
        return label if text == label.text else (follow_span if self._is_span(label) else follow_whole)(label, text)

    def _look_up(self, labels: Sequence[Label]) -> None:
        """Only a report with several versions can have changed, so the text of no other is read."""
        if not (keys := {label.report["report_key"] for label in labels} - self._looked_up):
            return
        versions = current_rows(self.home, self.corpus, REPORT_VERSIONS)
        with open_database(self.home.private) as connection:
            connection.execute(
                f"""
                create temp table revised as select report_key from ({versions})
                where report_key in (select unnest(?)) group by report_key having count(*) > 1
                """,
                [list(keys)],
            )
            if connection.execute("from revised limit 1").fetchall():
                paths = files_holding(connection, self.corpus.paths(self.home, REPORTS.name), "revised")
                reports = current_rows(self.home, self.corpus, REPORTS, paths)
                query = f"select report_key, text from revised left join ({reports}) using (report_key)"
                self._revised.update(connection.execute(query).fetchall())
        self._looked_up |= keys

    def of_other_patients(self, test: Sequence[Label], training: Sequence[Label]) -> list[Label]:
        """A label keeps its fold for good, but a correction or a crosswalk may since have joined two patients."""
        seen = {self._patients.get(label.report["report_key"]) for label in training} - {None}
        return [label for label in test if self._patients.get(label.report["report_key"]) not in seen]

    @cached_property
    def _patients(self) -> dict[str, str | None]:
        keys = list({label.report["report_key"] for labels in self.history.values() for label in labels})
        reports = current_rows(self.home, self.corpus, REPORTS)
        with open_database(self.home.private) as connection:
            query = f"select report_key, patient_key from ({reports}) where report_key in (select unnest(?))"
            return dict(connection.execute(query, [keys]).fetchall())


def _stamped(label: Label) -> Label:
    said = label.task, label.annotator, label.item, label.value, label.marks, label.links, label.is_adjudication
    return replace(label, id=key_of(json.dumps(said)), created_at=now(), probability=None)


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
