"""The queues of Review: which items wait, in what order, and who is looking at which."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from threading import RLock
from typing import NamedTuple

from radevents.labels.store import LabelStore
from radevents.lake.journal import Journal
from radevents.text.labels import Label
from radevents.web.questions import Place, Prediction, Question, counting, predictions, tables_for
from radevents.web.warehouse import Row, Warehouse

DISAGREEMENTS = "disagreements"
HOLD_SECONDS = 15 * 60  # for which an item that one reviewer has open is offered to no other
RANKED = 5000  # items at a time
DOUBTFUL_SENTENCES = """
    select report_key, sentence_no from recommendation_candidates
    order by abs(probability - 0.5), report_key, sentence_no limit $size offset $skip
"""
DOUBTFUL_REPORTS = """
    select report_key, 0 as sentence_no from report_labels where task = $task
    order by probability, report_key limit $size offset $skip
"""


class Reviewer(NamedTuple):
    """Whom a queue is for. With the token alone, a browser stands for a person who may have given no name yet."""

    id: str
    name: str
    reads_double: bool


class ReviewQueues:
    """The queues over one published version. Hold `lock` from reading an item's answers until adding one."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse, self.store, self.lock = warehouse, LabelStore(warehouse.home), RLock()
        self._holds: dict[str, dict[str, tuple[Place, float]]] = defaultdict(dict)  # by queue and reviewer
        self._trails: dict[tuple[str, str], list[Place]] = defaultdict(list)
        self._starts: dict[tuple[str, int], int] = {}  # of the sentences that have been looked up

    @property
    def names(self) -> list[str]:
        """The queues of predictions."""
        return ["recommendation", *(name for name, task in self.store.tasks.items() if task.kind == "report")]

    def answers(self, *tasks: str) -> dict[Place, list[Label]]:
        """What people have said of each item of those tasks, or of all, oldest first."""
        given: dict[Place, list[Label]] = defaultdict(list)
        with self.lock:
            self.store.refresh()
            for task in tasks or list(self.store.history):
                for label in self.store.standing(task):
                    given[Place.of(label)].append(label)
        return dict(given)

    def question(self, place: Place) -> Question | None:
        """None if neither the warehouse nor a label has that item."""
        task, answers = self.store.task(place.task), self.answers(place.task).get(place, [])
        if not task.has_values:
            return None
        if reports := self.warehouse.index.find("report_key = $key", key=place.report):
            sql = self.warehouse.index.tables_of(reports)
            tables = {name: self.warehouse.rows(f"from {sql[name]}") for name in ("reports", *tables_for(task))}
            report = tables["reports"][0]
            if prediction := predictions(task, report["text"], tables).get(place.start):
                end = answers[-1].end if answers and task.kind == "span" else prediction.end
                return Question(Label(task.name, _as_json(report), place.start, end), prediction, answers)
        if answers:  # an imported label may be of any span, or of a text that is in no warehouse
            return Question(answers[-1].answered(), Prediction(answers[-1].end, None), answers)
        return None

    def save(self, question: Question, value: str, annotator: str, is_adjudication: bool) -> Label:
        """Store an answer. It keeps the rationale of the one that it confirms."""
        earlier, item = counting(question.answers), question.item
        if earlier:
            fold = earlier.fold
        else:
            query = "select max(fold) as fold from corpus_folds where report_key = $key"
            fold = self.warehouse.rows(query, key=item.report["report_key"])[0]["fold"]
        marks = earlier.marks if earlier and earlier.value == value else []
        return self.store.answer(
            replace(item, value=value, marks=marks, annotator=annotator, is_adjudication=is_adjudication, fold=fold)
        )

    def disagreements(self, reads_double: bool) -> dict[Place, tuple[Prediction | None, bool]]:
        """Where the last refinement's model, or a second reader, disputes a label: its answer, and if it is settled."""
        answers, disputed = self.answers(), {}
        by_id = {label.id: place for place, labels in answers.items() for label in labels}
        for record in Journal(self.store.home, DISAGREEMENTS).read():
            if place := by_id.get(record["id"]):
                disputed[place] = Prediction(record["end"], record["predicted"], record["probability"])
        split = [
            place
            for place, labels in answers.items()
            if reads_double and len(set({x.annotator: x.value for x in labels if not x.is_adjudication}.values())) > 1
        ]
        return {
            place: (disputed.get(place), any(label.is_adjudication for label in answers[place]))
            for place in (*disputed, *split)
        }

    def next_item(self, queue: str, reviewer: Reviewer, after: Place | None = None) -> Place | None:
        """The first item after that one which waits for this reviewer."""
        with self.lock:
            is_shared = reviewer.reads_double and queue != DISAGREEMENTS
            held = {
                place
                for holder, (place, since) in self._holds[queue].items()
                if holder != reviewer.id and time.monotonic() - since < HOLD_SECONDS and not is_shared
            }
            has_passed, first = after is None, None
            for place, is_done in self._ranked(queue, reviewer):
                if not is_done and place not in held:
                    first = first or place
                    if has_passed:
                        break
                has_passed = has_passed or place == after
            else:
                if has_passed or not first:
                    return None
                place = first  # a run has taken the other item out of the queue
            self.visit(queue, reviewer, place, is_latest=True)
            return place

    def visit(self, queue: str, reviewer: Reviewer, place: Place, is_latest: bool = False) -> None:
        """Note that a reviewer has an item open."""
        with self.lock:
            self._holds[queue][reviewer.id] = place, time.monotonic()
            trail = self._trails[reviewer.id, queue]
            if is_latest or place not in trail:
                trail[:] = [*(other for other in trail if other != place), place]

    def previous(self, queue: str, reviewer: Reviewer, place: Place | None) -> Place | None:
        """The item that the reviewer had before that one."""
        trail = self._trails[reviewer.id, queue]
        return next(reversed(trail[: trail.index(place)] if place in trail else trail), None)

    def prepare(self) -> None:
        """Rank each queue and place its labels, so that no reviewer waits for that."""
        for queue in self.names:
            with self.lock:
                next((place for place, is_done in self._ranked(queue, Reviewer("", "", False)) if not is_done), None)

    def _ranked(self, queue: str, reviewer: Reviewer) -> Iterator[tuple[Place, bool]]:
        """Each item, and whether it is done. Sentences are looked up as they are reached."""
        if queue == DISAGREEMENTS:
            for place, (_, is_settled) in self.disagreements(reviewer.reads_double).items():
                yield place, is_settled or not self.store.task(place.task).has_values
            return
        answers, is_whole = self.answers(queue), self.store.task(queue).kind == "report"
        labelled = {place.report for place in answers}
        query, given = (DOUBTFUL_REPORTS, {"task": queue}) if is_whole else (DOUBTFUL_SENTENCES, {})
        for skip in count(0, RANKED):
            if not (rows := self.warehouse.kept(query, size=RANKED, skip=skip, **given)):
                return
            for number, row in enumerate(rows):
                sentence = row["report_key"], row["sentence_no"]
                if not is_whole and sentence not in self._starts:
                    # All that may be done already are read at once, and not one by one.
                    self._look_up([row, *(later for later in rows[number:] if later["report_key"] in labelled)])
                place = Place(queue, row["report_key"], 0 if is_whole else self._starts[sentence])
                readers = {None if label.is_adjudication else label.annotator for label in answers.get(place, ())}
                yield place, bool(readers & {None, reviewer.name} if reviewer.reads_double else readers)

    def _look_up(self, rows: list[Row]) -> None:
        keys = {row["report_key"] for row in rows if (row["report_key"], row["sentence_no"]) not in self._starts}
        reports = self.warehouse.index.find("report_key in (select unnest($keys))", keys=list(keys))
        query = (
            f"select report_key, sentence_no, start_char from {self.warehouse.index.tables_of(reports)['sentences']}"
        )
        self._starts |= {
            (row["report_key"], row["sentence_no"]): row["start_char"] for row in self.warehouse.rows(query)
        }


def _as_json(report: Row) -> Row:
    times = {name: report[name] and str(report[name]) for name in ("report_time", "updated_time")}
    return {name: value for name, value in {**report, **times}.items() if name != "death_date"}
