"""What the other extractors found in each report that advises, declines or assesses anything, as plain rows."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.rows import as_rows, columns_of, grouped, rows_by_report, rows_of
from radevents.learn.ranges import spread

PARTS_OF_ADVICE = ("Reason", "Test", "Time")
EVENT_COLUMNS = 5  # the first fields of FindingMention


class ReportRow(NamedTuple):
    """A row of `reports`."""

    report_key: str
    text: str
    report_time: datetime | None
    exam: str | None
    modality: str | None
    body_region: str | None
    setting: str | None
    diagnosis: str | None
    age_years: int | None


class Sentence(NamedTuple):
    """A row of `sentences`."""

    section: str
    role: str
    heading: str | None
    start_char: int
    text: str


class Entity(NamedTuple):
    """A part of a recommendation."""

    type: str
    start_char: int
    end_char: int


class FindingMention(NamedTuple):
    """An event, with the columns of the present finding that it mentions."""

    kind: str
    attr: str
    val: str | None
    loc: str | None
    attr_start: int
    finding_key: str
    concept: str | None
    organ: str | None
    site: str | None
    laterality: str | None
    size_mm: float | None
    change: str | None
    category: str | None


class Advice(NamedTuple):
    """A row of `recommendations`."""

    sentence_no: int
    reason: str | None
    criticality: str | None
    is_interval_stated: bool
    rule: str


class Assessment(NamedTuple):
    """A row of `assessments`."""

    sentence_no: int
    start_char: int
    system: str
    category: str
    interval_days: int | None


class BySentence(NamedTuple):
    """Rows that are kept under the place of their sentence in the batch."""

    entities: dict[int, list[Entity]]
    mentions: dict[int, list[FindingMention]]
    concepts: dict[int, list[str | None]]  # of all events, but only of the declining sentences


class Report(NamedTuple):
    """One report. Its sentences are known by their numbers within it."""

    place: int  # in the batch
    first_sentence: int  # its place in the batch
    row: ReportRow
    sentences: Sequence[Sentence]
    recommendations: Sequence[Advice]
    assessments: Sequence[Assessment]
    declining: Sequence[int]  # the sentences that say that no follow-up is needed, or call it off
    by_sentence: BySentence

    def entities(self, number: int) -> Sequence[Entity]:
        """A sentence's reasons, tests and times."""
        return self.by_sentence.entities.get(self.first_sentence + number, ())

    def mentions(self, number: int) -> Sequence[FindingMention]:
        """A sentence's mentions of present findings that have a concept or a size."""
        return self.by_sentence.mentions.get(self.first_sentence + number, ())

    def concepts(self, number: int) -> Sequence[str | None]:
        """Those of all events of a declining sentence."""
        return self.by_sentence.concepts.get(self.first_sentence + number, ())


def with_sentences(batch: Batch, places: np.ndarray) -> Iterator[tuple[int, ReportRow, list[Sentence]]]:
    """For each of some reports, its place, its row and its sentences."""
    which, bounds = spread(batch.sentence_bounds[places], batch.sentence_bounds[places + 1])
    sentences, cuts = rows_of(Sentence, batch.tables["sentences"], which), bounds.tolist()
    of_reports = (sentences[first:end] for first, end in pairwise(cuts))
    return zip(places.tolist(), rows_of(ReportRow, batch.reports, places), of_reports, strict=True)


def reports_with_advice(batch: Batch, is_declining: np.ndarray) -> Iterator[Report]:
    """Those with a recommendation, a category, or one of the declining sentences."""
    tables, declining = batch.tables, np.flatnonzero(is_declining)
    is_wanted, declined_in = np.zeros(len(batch.reports), bool), batch.report_of_sentence[declining]
    for reports in (
        batch.doc_index_of(tables["recommendations"]),
        batch.doc_index_of(tables["assessments"]),
        declined_in,
    ):
        is_wanted[reports] = True
    if not is_wanted.any():
        return
    by_sentence = BySentence(_entities(batch), _mentions(batch, is_wanted), _concepts(batch, is_declining))
    advice = rows_by_report(Advice, batch, tables["recommendations"], is_wanted)
    assessments = rows_by_report(Assessment, batch, tables["assessments"], is_wanted)
    declined = grouped(declined_in, (declining - batch.sentence_bounds[declined_in]).tolist())
    for n, row, sentences in with_sentences(batch, np.flatnonzero(is_wanted)):
        first = batch.sentence_bounds.item(n)
        yield Report(n, first, row, sentences, advice[n], assessments[n], declined[n], by_sentence)


def _entities(batch: Batch) -> dict[int, list[Entity]]:
    entities = batch.tables["entities"].select(["report_key", "sentence_no", *Entity._fields])
    entities = entities.filter(pc.is_in(entities["type"], pa.array(PARTS_OF_ADVICE)))
    return grouped(batch.sentence_rows(entities), rows_of(Entity, entities, np.arange(len(entities))))


def _mentions(batch: Batch, is_wanted: np.ndarray) -> dict[int, list[FindingMention]]:
    events, findings = batch.tables["events"], batch.tables["findings"]
    is_known = findings["concept"].is_valid().to_numpy() | (findings["size_mm"].to_numpy() > 0)
    is_subject = np.append(is_known & findings["is_present"].to_numpy(), False)[batch.finding_of_event]
    which = np.flatnonzero(
        is_subject & is_wanted.take(batch.doc_index_of(events)) & events["attr"].is_valid().to_numpy()
    )
    columns = (
        *columns_of(events, FindingMention._fields[:EVENT_COLUMNS], which),
        *columns_of(findings, FindingMention._fields[EVENT_COLUMNS:], batch.finding_of_event[which]),
    )
    return grouped(batch.sentence_rows(events)[which], as_rows(FindingMention, columns))


def _concepts(batch: Batch, is_declining: np.ndarray) -> dict[int, list[str | None]]:
    events = batch.tables["events"]
    which = np.flatnonzero(is_declining.take(batch.sentence_rows(events)))
    return grouped(batch.sentence_rows(events)[which], *columns_of(events, ["concept"], which))
