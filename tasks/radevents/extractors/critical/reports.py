"""A batch's radiology reports, in the forms that the steps of this extractor need."""

from bisect import bisect_right
from functools import cached_property
from typing import Any

import numpy as np

from radevents.extractors.batch import Batch
from radevents.extractors.rows import columns_of, grouped
from radevents.extractors.sections import BOILERPLATE, HEADING, ORDER_SECTIONS, TABLE_HEADER

LONGEST_SENTENCE = 600  # characters read, so that no pattern can be slow


class Reports:
    """A report is known by its place in the batch, and a sentence by its place among the batch's sentences."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.sentences, self.report_of = batch, batch.tables["sentences"], batch.report_of_sentence
        self.starts, self._bounds = batch.tokens.starts[batch.sentences.firsts], batch.sentence_bounds.tolist()
        self.is_radiology = ~batch.reports_where("report_type", "note")[self.report_of]
        self.is_order = batch.in_sections(*ORDER_SECTIONS)
        says_nothing = batch.has_role(*BOILERPLATE, HEADING, TABLE_HEADER) | batch.is_unanswered
        self.is_stated = self.is_radiology & ~self.is_order & ~says_nothing
        self.section_of, self.answer_of = (batch.coded(self.sentences, name).at for name in ("section", "answer"))
        self.whole_text = batch.tokens.reader(*batch.sentences)
        self._histories: dict[int, str] = {}

    def cell(self, report: int, column: str) -> Any:
        """A value of a report's row."""
        return self.batch.reports[column][report].as_py()

    def exam(self, report: int) -> str:
        """Its exam's description."""
        return self.batch.coded(self.batch.reports, "exam").at(report) or ""

    def text(self, sentence: int) -> str:
        """The words of a sentence, or the start of a very long one."""
        return self.whole_text(sentence)[:LONGEST_SENTENCE]

    def following(self, report: int, sentence: int, count: int) -> range:
        """So many of the next sentences, within the report."""
        return range(sentence + 1, min(sentence + 1 + count, self._bounds[report + 1]))

    def preceding(self, report: int, sentence: int) -> range:
        """The sentence before it, if the report has one."""
        return range(max(sentence - 1, self._bounds[report]), sentence)

    def section_start(self, sentence: int) -> int:
        """Where the sentence's section starts in its report's text."""
        firsts = self._section_firsts
        opening = firsts[np.searchsorted(firsts, self.batch.sentences.firsts[sentence], "right") - 1]
        return self.batch.tokens.starts[opening]

    def history(self, report: int) -> str:
        """Why the exam was done: the order's diagnosis, and the sections that come from the order."""
        if report not in self._histories:
            first, end = self._bounds[report : report + 2]
            sentences = map(self.text, (first + np.flatnonzero(self.is_order[first:end])).tolist())
            self._histories[report] = ". ".join([self.cell(report, "diagnosis") or "", *sentences])
        return self._histories[report]

    def distances(self, report: int, start: int, end: int) -> list[tuple[int, float]]:
        """The distances that a span of a report states: where each ends, and its millimetres."""
        listed = self._distances.get(report, [])
        return listed and listed[bisect_right(listed, (start,)) : bisect_right(listed, (end + 1,))]

    @cached_property
    def _section_firsts(self) -> np.ndarray:
        return self.batch.ranges_of(self.batch.tables["sections"]).firsts

    @cached_property
    def _distances(self) -> dict[int, list[tuple[int, float]]]:
        measurements = self.batch.tables["measurements"]
        which = np.flatnonzero(self.batch.coded(measurements, "quantity").among(["distance"]))
        which = which[np.argsort(measurements["end_char"].to_numpy()[which], kind="stable")]
        distances = zip(*columns_of(measurements, ("end_char", "value"), which), strict=True)
        return grouped(self.batch.doc_index_of(measurements)[which], distances)
