"""Collect what could be a critical finding or a device: the events with a wanted concept, and listed terms."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.all_tables import with_column
from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events import LEVELS
from radevents.extractors.findings import FINDING_KEY
from radevents.extractors.findings.mentions import is_among, values_of
from radevents.extractors.sections import BOILERPLATE, HEADING, ORDER_SECTIONS, TABLE_HEADER
from radevents.learn.ranges import spread
from radevents.text.lexicon import Lexicon

Row = Mapping[str, Any]
LIKELY, STATED = LEVELS[:2], LEVELS[:3]
LONGEST_CONTEXT = 300  # characters on each side of a mention, so that time is linear in a sentence's length
PUNCTUATION = re.compile(r"[,;:]")
EVENT_COLUMNS = ("val", "loc", "certainty", "temporality", "experiencer", "change", "laterality")
FINDING_COLUMNS = (
    "finding_key",
    "concept",
    "certainty",
    "is_present",
    "organ",
    "site",
    "laterality",
    "change",
    "acuity",
)


@dataclass(slots=True, eq=False)
class Mention:
    """Some words that name a concept. Until it is assessed, one that is no event has no certainty."""

    report: int  # its place in the batch
    sentence: int  # its place among the batch's sentences
    tokens: tuple[int, int]
    start: int  # in the report's text
    end: int
    concept: str
    is_event: bool
    before: str  # the words of its sentence before it, its own, and those after it
    words: str
    after: str
    finding: Row  # its own row of findings, or that of the nearest event in its sentence
    val: str | None
    loc: str | None
    certainty: str | None
    temporality: str | None
    experiencer: str | None
    change: str | None
    laterality: str | None

    @property
    def text(self) -> str:
        """Its sentence."""
        return f"{self.before}{self.words}{self.after}"

    @property
    def is_current(self) -> bool:
        """Whether it is said of this patient, now."""
        return self.temporality == "current" and self.experiencer == "patient"

    def phrase(self, ends: re.Pattern[str]) -> tuple[str, str]:
        """The words before and after it, as far as those that end a phrase."""
        return ends.split(PUNCTUATION.split(self.before)[-1])[-1], ends.split(PUNCTUATION.split(self.after)[0])[0]


class Reports:
    """A batch's radiology reports, in the forms that the steps need."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.sentences = batch, batch.tables["sentences"]
        self.report_of = batch.tokens.doc_index[batch.sentences.firsts]
        self.is_radiology = ~batch.reports_where("report_type", "note")[self.report_of]
        self.is_order = is_among(self.sentences["section"], ORDER_SECTIONS)
        self.is_stated = self.is_radiology & ~self.is_order & ~batch.has_role(*BOILERPLATE, HEADING, TABLE_HEADER)
        self.is_stated &= ~batch.is_unanswered
        self.starts = batch.tokens.starts[batch.sentences.firsts]
        self._histories: dict[int, str] = {}

    def cell(self, report: int, column: str) -> Any:
        """A value of a report's row."""
        return self.batch.reports[column][report].as_py()

    def of_sentence(self, sentence: int, column: str) -> Any:
        """A value of a sentence's row."""
        return self.sentences[column][sentence].as_py()

    def text(self, sentence: int) -> str:
        """The words of a sentence, or the start of a very long one."""
        return self._texts[sentence][: 2 * LONGEST_CONTEXT]

    @cached_property
    def _texts(self) -> list[str]:
        return self.batch.tokens.read(*self.batch.sentences)

    def following(self, sentence: int, count: int) -> range:
        """So many of the next sentences, within the report."""
        end = np.searchsorted(self.report_of, self.report_of[sentence], "right")
        return range(sentence + 1, min(sentence + 1 + count, end))

    def section_start(self, sentence: int) -> int:
        """Where the sentence's section starts in its report's text."""
        firsts = self._sections.firsts
        return self.batch.tokens.starts[
            firsts[np.searchsorted(firsts, self.batch.sentences.firsts[sentence], "right") - 1]
        ]

    @cached_property
    def _sections(self) -> Ranges:
        return self.batch.ranges_of(self.batch.tables["sections"])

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

    @cached_property
    def _distances(self) -> dict[int, list[tuple[int, float]]]:
        measurements, distances = self.batch.tables["measurements"], defaultdict(list)
        rows = measurements.filter(pc.equal(measurements["quantity"], "distance")).sort_by("end_char")
        columns = self.batch.doc_index_of(rows).tolist(), values_of(rows["end_char"]), values_of(rows["value"])
        for report, end, value in zip(*columns, strict=True):
            distances[report].append((end, value))
        return distances

    @cached_property
    def _events(self) -> tuple[pa.Table, Ranges, np.ndarray]:
        """The events that have an Attr, its tokens, and for each token the event whose Attr it is in, or -1."""
        events, tokens = self.batch.tables["events"], self.batch.tokens
        events = events.select([*FINDING_KEY.table.key, "attr_start", "attr_end", "concept", *EVENT_COLUMNS])
        events = with_column(events, FINDING_KEY, self.batch.tables[FINDING_KEY.name])
        events = events.filter(events["attr_start"].is_valid())
        spans = (events[name].to_numpy() for name in ("attr_start", "attr_end"))
        ranges, event_at = Ranges(*tokens.covering(self.batch.doc_index_of(events), *spans)), np.full(len(tokens), -1)
        event_at[spread(*ranges)[0]] = np.repeat(np.arange(len(events)), ranges.ends - ranges.firsts)
        return events, ranges, event_at

    def mentions(self, concepts: Iterable[str], terms: Lexicon) -> list[Mention]:
        """In the order of the text, without those that an event denies. What has resolved is kept."""
        events, _, event_at = self._events
        spans, names = self._spans(concepts, terms)
        rows, sentences = event_at[spans.ends - 1], self.batch.sentence_at(spans.firsts)
        is_wanted = is_among(events["certainty"], STATED) | is_among(events["change"], ["resolved"])
        kept = np.flatnonzero(self.is_stated[sentences] & np.append(is_wanted, True)[rows])
        spans, names, rows, sentences = spans.take(kept), names[kept], rows[kept], sentences[kept]
        stated = events.select(EVENT_COLUMNS).take(pa.array(rows, mask=rows < 0))
        findings, tokens, mentions = self._findings(spans, rows, sentences), self.batch.tokens, []
        places = self.report_of[sentences], sentences, *spans, tokens.starts[spans.firsts], tokens.ends[spans.ends - 1]
        columns = (*(array.tolist() for array in (*places, names, rows >= 0)), findings, *map(values_of, stated))
        for report, sentence, first, last, start, end, name, is_event, *values in zip(*columns, strict=True):
            text, opening = self._texts[sentence], int(self.starts[sentence])
            left, right = start - opening, end - opening
            before, after = text[max(0, left - LONGEST_CONTEXT) : left], text[right : right + LONGEST_CONTEXT]
            place = report, sentence, (first, last), start, end
            mentions.append(Mention(*place, name, is_event, before, text[left:right], after, *values))
        return mentions

    def _spans(self, concepts: Iterable[str], terms: Lexicon) -> tuple[Ranges, np.ndarray]:
        """A term of several words outranks the event that it touches, and a term of one word yields to it."""
        events, ranges, event_at = self._events
        is_named = np.append(is_among(events["concept"], concepts), False)
        kinds, lengths = terms.find(self.batch.tokens)
        firsts = np.flatnonzero(lengths)
        firsts = firsts[(lengths[firsts] > 1) | ~is_named[event_at[firsts]]]
        ends = firsts + lengths[firsts]
        is_named[event_at[spread(firsts, ends)[0]]] = False
        rows = np.flatnonzero(is_named)
        names = np.append(np.array(terms.names, object)[kinds[firsts]], values_of(events["concept"].take(rows)))
        firsts, order = np.unique(np.append(firsts, ranges.firsts[rows]), return_index=True)
        return Ranges(firsts, np.append(ends, ranges.ends[rows])[order]), names[order]

    def _findings(self, spans: Ranges, rows: np.ndarray, sentences: np.ndarray) -> list[Row]:
        events, ranges, _ = self._events
        findings = self.batch.tables["findings"]
        rows = rows.copy()
        if len(loose := np.flatnonzero(rows < 0)):
            keyed = np.flatnonzero(pc.and_(events["finding_key"].is_valid(), is_among(events["certainty"], STATED)))
            keyed = keyed[np.argsort(ranges.firsts[keyed], kind="stable")]
            for at, following in zip(loose, np.searchsorted(ranges.firsts[keyed], spans.firsts[loose]), strict=True):
                beside = keyed[max(0, following - 1) : following + 1]
                beside = beside[self.batch.sentence_at(ranges.firsts[beside]) == sentences[at]]
                rows[at] = min(beside, key=lambda row: abs(ranges.firsts[row] - spans.firsts[at]), default=-1)
        keys = events["finding_key"].take(pa.array(rows, mask=rows < 0))
        own = findings.select(FINDING_COLUMNS).take(pc.index_in(keys, findings["finding_key"], skip_nulls=True))
        return [dict(zip(FINDING_COLUMNS, row, strict=True)) for row in zip(*map(values_of, own), strict=True)]
