"""A batch's radiology reports, in the forms that the steps of this extractor need."""

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.findings.mentions import is_among, values_of
from radevents.extractors.sections import BOILERPLATE, HEADING, ORDER_SECTIONS, TABLE_HEADER

LONGEST_SENTENCE = 600  # characters read, so that no pattern can be slow


class Reports:
    """A report is known by its place in the batch, and a sentence by its place among the batch's sentences."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.sentences = batch, batch.tables["sentences"]
        self.report_of = batch.tokens.doc_index[batch.sentences.firsts]
        self.starts = batch.tokens.starts[batch.sentences.firsts]
        self.is_radiology = ~batch.reports_where("report_type", "note")[self.report_of]
        self.is_order = is_among(self.sentences["section"], ORDER_SECTIONS)
        says_nothing = batch.has_role(*BOILERPLATE, HEADING, TABLE_HEADER) | batch.is_unanswered
        self.is_stated = self.is_radiology & ~self.is_order & ~says_nothing
        self._histories: dict[int, str] = {}

    def cell(self, report: int, column: str) -> Any:
        """A value of a report's row."""
        return self.batch.reports[column][report].as_py()

    def of_sentence(self, sentence: int, column: str) -> Any:
        """A value of a sentence's row."""
        return self.sentences[column][sentence].as_py()

    def text(self, sentence: int) -> str:
        """The words of a sentence, or the start of a very long one."""
        return self.batch.tokens.read(*self.batch.sentences.take(np.array([sentence])))[0][:LONGEST_SENTENCE]

    def following(self, sentence: int, count: int) -> range:
        """So many of the next sentences, within the report."""
        end = np.searchsorted(self.report_of, self.report_of[sentence], "right")
        return range(sentence + 1, min(sentence + 1 + count, end))

    def section_start(self, sentence: int) -> int:
        """Where the sentence's section starts in its report's text."""
        firsts = self._section_firsts
        opening = firsts[np.searchsorted(firsts, self.batch.sentences.firsts[sentence], "right") - 1]
        return self.batch.tokens.starts[opening]

    def history(self, report: int) -> str:
        """Why the exam was done: the order's diagnosis, and the sections that come from the order."""
        if report not in self._histories:
            first, end = np.searchsorted(self.report_of, [report, report + 1])
            sentences = map(self.text, first + np.flatnonzero(self.is_order[first:end]))
            self._histories[report] = ". ".join([self.cell(report, "diagnosis") or "", *sentences])
        return self._histories[report]

    def distances(self, report: int, start: int, end: int) -> list[tuple[int, float]]:
        """The distances that a span of a report states: where each ends, and its millimetres."""
        listed = self._distances.get(report, [])
        return listed[bisect_right(listed, (start,)) : bisect_right(listed, (end + 1,))]

    def rows_in(self, sentences: np.ndarray, sentence_of_row: np.ndarray, table: pa.Table) -> dict[int, list[Any]]:
        """The rows of a table that lie in those sentences, for each sentence."""
        wanted, grouped = np.flatnonzero(np.isin(sentence_of_row, sentences)), defaultdict(list)
        for sentence, row in zip(sentence_of_row[wanted].tolist(), table.take(wanted).to_pylist(), strict=True):
            grouped[sentence].append(row)
        return grouped

    @cached_property
    def _section_firsts(self) -> np.ndarray:
        return self.batch.ranges_of(self.batch.tables["sections"]).firsts

    @cached_property
    def _distances(self) -> dict[int, list[tuple[int, float]]]:
        measurements, distances = self.batch.tables["measurements"], defaultdict(list)
        rows = measurements.filter(pc.equal(measurements["quantity"], "distance")).sort_by("end_char")
        columns = self.batch.doc_index_of(rows).tolist(), values_of(rows["end_char"]), values_of(rows["value"])
        for report, end, value in zip(*columns, strict=True):
            distances[report].append((end, value))
        return distances
