"""A batch's sentences and events, in the forms that the steps of this extractor need."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.events import LEVELS, SIDES
from radevents.extractors.events.sides import Sides
from radevents.extractors.findings.anatomy import Anatomy
from radevents.extractors.sections import ORDER_SECTIONS
from radevents.learn.distinct import each_distinct

POSITIVE = LEVELS[:3]
ONE_SIDE = ("left", "right")
RADIOGRAPHS = ("CR", "DX")


class Setting(NamedTuple):
    """What a sentence's heading and exam say of the place."""

    heading: str
    heading_side: str | None
    exam: str
    exam_side: str | None
    usual_organ: str | None  # the exam's own


def values_of(column: pa.ChunkedArray | pa.Array) -> list[Any]:
    """A column of text, or of numbers with no nulls, as a list. It is several times quicker than to_pylist."""
    return column.to_numpy(zero_copy_only=False).tolist()


def is_among(column: pa.ChunkedArray, values: Iterable[str]) -> np.ndarray:
    """For each row, whether it has one of the values."""
    return pc.is_in(column, pa.array(list(values), pa.string())).to_numpy(zero_copy_only=False)


def _with(table: pa.Table, **columns: pa.ChunkedArray) -> pa.Table:
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})


class Reports:
    """A batch that has been through sections and events. A sentence is its place among the batch's sentences."""

    def __init__(self, batch: Batch, sides: Sides, anatomy: Anatomy, rewording: str) -> None:
        self.batch, self.sides, self.anatomy, self.texts = batch, sides, anatomy, batch.tokens.texts
        self.events, self.sentences = batch.tables["events"], batch.tables["sentences"]
        self.sentence_of_event = batch.sentence_rows(self.events)
        self._rescue_listed_lesions()
        self._take_rewording_as_stated(rewording)
        self.report_of_sentence = batch.tokens.doc_index[batch.sentences.firsts]
        self._columns: dict[str, list[Any]] = {"report": self.report_of_sentence.tolist()}
        self.starts, self.ends = self.column("start_char"), self.column("end_char")
        is_own = is_among(self.events["temporality"], ["current"]) & is_among(self.events["experiencer"], ["patient"])
        # The order's sections say why the exam was done, and not what it showed.
        self.is_stated = is_own & ~is_among(self.events["section"], ORDER_SECTIONS)
        of_tokens = sides.of_tokens(batch.tokens)
        self._side_tokens = np.flatnonzero(of_tokens)
        self._token_sides = of_tokens[self._side_tokens]

    def _rescue_listed_lesions(self) -> None:
        """With no header for the findings, a list of measured lesions may be taken for more of the section above it."""
        sentences, measured = self.sentences, self.batch.tables["measurements"]
        is_listed = (
            is_among(sentences["section"], ("technique", "comparison")) & sentences["item_no"].is_valid().to_numpy()
        )
        if not is_listed.any():
            return
        openers = (
            np.arange(len(sentences))
            - sentences["sentence_no"].to_numpy()
            + sentences["item_no"].fill_null(0).to_numpy()
        )
        sized = self.batch.sentence_rows(measured)[is_among(measured["quantity"], ["size"])]
        is_rescued = is_listed & np.isin(openers, openers[sized[is_listed[sized]]])
        of_events, events = is_rescued[self.sentence_of_event], self.events
        is_seen = of_events & is_among(events["certainty"], POSITIVE) & is_among(events["temporality"], ["current"])
        self.sentences = _with(sentences, section=pc.if_else(is_rescued, "findings", sentences["section"]))
        self.events = _with(
            events,
            section=pc.if_else(of_events, "findings", events["section"]),
            is_present=pc.or_(events["is_present"], pa.array(is_seen)),
        )

    def _take_rewording_as_stated(self, pattern: str) -> None:
        """An addendum's "should read" sounds like advice, but what follows it is what the report says."""
        rows = np.flatnonzero(is_among(self.events["section"], ["addendum"]))
        texts, is_reworded = self.sentences["text"].take(self.sentence_of_event[rows]), np.zeros(len(self.events), bool)
        is_reworded[rows] = pc.match_substring_regex(texts, pattern, ignore_case=True).to_numpy()
        if is_reworded.any():
            self.events = _with(
                self.events,
                temporality=pc.if_else(is_reworded, "current", self.events["temporality"]),
                is_present=pc.if_else(
                    is_reworded, is_among(self.events["certainty"], POSITIVE), self.events["is_present"]
                ),
            )

    def column(self, name: str) -> list[Any]:
        """A column of the sentences. A missing number is -1."""
        if name not in self._columns:
            column = self.sentences[name]
            self._columns[name] = values_of(column if column.type == pa.string() else column.fill_null(-1))
        return self._columns[name]

    def text(self, sentence: int) -> str:
        """The words of a sentence, on one line."""
        whole = self.texts[self._columns["report"][sentence]]
        return whole[self.starts[sentence] : self.ends[sentence]].replace("\n", " ")

    @cached_property
    def _side_places(self) -> list[tuple[int, int]]:
        tokens, at = self.batch.tokens, self._side_tokens
        return list(zip(tokens.doc_index[at].tolist(), tokens.starts[at].tolist(), strict=True))

    def sides_in(self, report: int, start: int, end: int) -> list[str]:
        """The sides that a span of a report names, in order."""
        first, last = (bisect_left(self._side_places, (report, edge)) for edge in (start, end))
        return [SIDES[side - 1] for side in self._token_sides[first:last].tolist()]

    @cached_property
    def only_sides(self) -> list[str | None]:
        """For each sentence its side, if it names just one."""
        counts = [
            np.diff(np.searchsorted(self._side_tokens[self._token_sides == number], self.batch.sentences), axis=0)[0]
            for number in range(1, len(SIDES) + 1)
        ]
        is_named = np.array(counts) > 0
        return np.array([*SIDES, None])[np.where(is_named.sum(axis=0) == 1, is_named.argmax(axis=0), -1)].tolist()

    @cached_property
    def settings(self) -> tuple[list[Setting], np.ndarray]:
        """The distinct settings, and which is each sentence's."""
        table = self.batch.reports
        # A chest radiograph's description names no finer place, and is worded in hundreds of ways.
        is_plain = is_among(table["body_region"], ["chest"]) & is_among(table["modality"], RADIOGRAPHS)
        exams = pc.if_else(is_plain, "", table["exam"].fill_null("")).combine_chunks()
        sides, regions = pa.array(self._exam_sides(exams), pa.string()), table["body_region"].combine_chunks()
        of_exams, which = each_distinct(self._exam, exams, sides, regions)
        headings = self.sentences["heading"].fill_null("").combine_chunks().dictionary_encode()
        names = headings.dictionary.to_pylist()
        heading_sides = self._sides_of(names)
        return each_distinct(
            lambda heading, exam: Setting(names[heading], heading_sides[heading], *of_exams[exam]),
            headings.indices,
            pa.array(which[self.report_of_sentence]),
        )

    def _exam_sides(self, exams: pa.Array) -> list[str | None]:
        """The side of each exam of a limb or breast. Its title or technique often has the side that its code lacks."""
        sides: list[str | None] = [None] * len(exams)
        sided = np.flatnonzero(is_among(self.batch.reports["body_region"], ("extremity", "breast")))
        for report, side in zip(sided.tolist(), self._sides_of(exams.take(sided).to_pylist()), strict=True):
            sides[report] = side
        describes = is_among(self.sentences["section"], ("exam", "technique")) & np.isin(self.report_of_sentence, sided)
        for at in np.flatnonzero(describes).tolist():
            report = self._columns["report"][at]
            sides[report] = sides[report] or self.only_sides[at]
        return sides

    def _exam(self, exam: str, side: str | None, region: str | None) -> tuple[str, str | None, str | None]:
        """A coronary CT is of the heart, though its region is the chest. One of chest and spine is of the lungs."""
        organs, usual = set(self.anatomy.organs_in(exam)), self.anatomy.regions.get(region)
        if len(organs) == 1 and not (usual and organs & self.anatomy.groups["added_to_exams"]):
            usual = organs.pop()
        return exam, side if side in ONE_SIDE else None, usual

    def _sides_of(self, texts: list[str]) -> list[str | None]:
        return [SIDES[side - 1] if side else None for side in self.sides.of_texts(texts).tolist()]
