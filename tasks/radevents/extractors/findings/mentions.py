"""Pick the events that name a finding, and hold what is known of each mention."""

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.events import LEVELS, SIDES
from radevents.extractors.events.sides import Sides
from radevents.extractors.findings.wording import Wording
from radevents.extractors.sections import HEADING, ORDER_SECTIONS, TABLE_HEADER
from radevents.learn.distinct import each_distinct

POSITIVE = LEVELS[:3]
LONGEST_INTRODUCTION = 120  # characters


@dataclass(slots=True, eq=False)
class Mention:
    """One mention of one thing. A sentence that lists two sizes for one word gives two."""

    events: list[int]  # the rows of the batch's events that speak of it
    report: int  # its place in the batch
    sentence: int  # its place among the batch's sentences
    start: int  # in the report's text
    end: int
    attr: str | None
    loc: str | None
    concept: str | None
    certainty: str = POSITIVE[0]
    is_present: bool = True
    laterality: str | None = None
    change: str | None = None
    section: str = ""
    introduction: str = "none"  # a key of [introductions] in the lexicon
    is_multiple: bool = False
    is_label: bool = False  # a heading or lead-in, which only says what kind of thing follows
    is_alone: bool = True  # whether its sentence mentions no other finding
    composition: str | None = None
    severity: str | None = None
    acuity: str | None = None
    shared_loc: str | None = None  # the place of the group that it is one of
    organ: str | None = None
    site: str | None = None
    is_organ_stated: bool = False
    is_in_addendum: bool = False  # of a whole thing: whether an addendum mentions it
    list_no: int | None = None
    size_mm: float | None = None
    details: dict[str, Any] = field(default_factory=dict)  # the columns of findings that few things have


def values_of(column: pa.ChunkedArray | pa.Array) -> list[Any]:
    """A column of text, or of numbers with no nulls, as a list. It is several times quicker than to_pylist."""
    return column.to_numpy(zero_copy_only=False).tolist()


def is_among(column: pa.ChunkedArray, values: Any) -> np.ndarray:
    """For each row, whether it has one of the values."""
    return pc.is_in(column, pa.array(list(values), pa.string())).to_numpy(zero_copy_only=False)


class Reports:
    """A batch's sentences and events, in the forms that the steps need."""

    def __init__(self, batch: Batch, sides: Sides) -> None:
        self.batch, self.sides, self.texts = batch, sides, batch.tokens.texts
        self.events, self.sentences = batch.tables["events"], batch.tables["sentences"]
        self.sentence_of_event = batch.sentence_rows(self.events)
        self.report_of_sentence = batch.tokens.doc_index[batch.sentences.firsts]
        self._columns: dict[str, list[Any]] = {"report": self.report_of_sentence.tolist()}
        self.starts, self.ends = self.column("start_char"), self.column("end_char")
        self.settings: list[Any] = []  # the distinct headings and exams, which places.py fills
        self.setting_of = np.zeros(0, np.int64)  # and each sentence's
        is_own = is_among(self.events["temporality"], ["current"]) & is_among(self.events["experiencer"], ["patient"])
        # The order's sections say why the exam was done, and not what it showed.
        self.is_stated = is_own & ~is_among(self.events["section"], ORDER_SECTIONS)

    def column(self, name: str) -> list[Any]:
        """A column of the sentences. A missing number is -1."""
        if name not in self._columns:
            column = self.sentences[name]
            self._columns[name] = values_of(column if column.type == pa.string() else column.fill_null(-1))
        return self._columns[name]

    def text(self, sentence: int) -> str:
        """The words of a sentence, on one line."""
        return self.texts[self._columns["report"][sentence]][self.starts[sentence] : self.ends[sentence]].replace(
            "\n", " "
        )

    @cached_property
    def _side_words(self) -> tuple[list[tuple[int, int]], list[int]]:
        tokens, sides = self.batch.tokens, self.sides.of_tokens(self.batch.tokens)
        at = np.flatnonzero(sides)
        return list(zip(tokens.doc_index[at].tolist(), tokens.starts[at].tolist(), strict=True)), sides[at].tolist()

    def sides_in(self, report: int, start: int, end: int) -> list[str]:
        """The sides that a span of a report names, in order."""
        places, sides = self._side_words
        return [
            SIDES[side - 1] for side in sides[bisect_left(places, (report, start)) : bisect_left(places, (report, end))]
        ]

    def side_of(self, report: int, start: int, end: int) -> str | None:
        """The side of a span of a report. Left and right together are bilateral."""
        sides = set(self.sides_in(report, start, end))
        return "bilateral" if len(sides) > 1 else next(iter(sides), None)


def find_mentions(reports: Reports, wording: Wording) -> list[Mention]:
    """The mentions of what is present or has resolved, in the order of the text."""
    rows = _rows_of_findings(reports, wording)
    events, sentences = reports.events.take(rows), reports.sentence_of_event[rows].tolist()
    names = ("attr", "val", "loc", "concept", "certainty", "is_present", "laterality", "change", "section")
    columns = [values_of(events[name]) for name in names]
    columns += [values_of(events[name].fill_null(-1)) for name in ("attr_start", "attr_end")]
    report_of, roles = reports.column("report"), reports.column("role")
    mentions: list[Mention] = []
    for row, sentence, attr, val, loc, *stated, start, end in zip(rows.tolist(), sentences, *columns, strict=True):
        report, opening = report_of[sentence], reports.starts[sentence]
        previous = mentions[-1] if mentions and mentions[-1].sentence == sentence else None
        if start < 0:  # a statement such as "the heart is enlarged"
            word = (val or loc or "").partition(" ")[0]
            start = max(
                opening, reports.texts[report].find(word, previous.end if previous else opening, reports.ends[sentence])
            )
            end = start + len(word)
        mention = Mention([row], report, sentence, start, end, attr, loc, *stated)
        before = max(previous.end if previous else opening, start - LONGEST_INTRODUCTION)
        mention.introduction = wording.introduction(reports.texts[report][before:start])
        if previous:
            mention.is_alone = previous.is_alone = False
            if mention.introduction == "alternative" or (start - before < 3 and previous.introduction == "explains"):
                mention.introduction = (
                    previous.introduction if previous.introduction in ("explains", "hedged") else "alternative"
                )
        mention.composition, mention.severity, mention.acuity, mention.is_multiple = wording.described(val, attr)
        mention.is_label = roles[sentence] in (HEADING, TABLE_HEADER)
        mentions.append(mention)
    return mentions


def _rows_of_findings(reports: Reports, wording: Wording) -> np.ndarray:
    """Events with a concept, and those without one whose word is known as a finding."""
    events = reports.events
    is_present = events["is_present"].to_numpy()
    has_resolved = is_among(events["change"], ["resolved"]) & reports.is_stated
    is_finding = events["concept"].is_valid().to_numpy() & ~is_among(
        events["concept"], wording.concepts["not_findings"]
    )
    unnamed = np.flatnonzero(is_present & reports.is_stated & events["concept"].is_null().to_numpy())
    answers, which = each_distinct(
        wording.names_a_finding, *(events[n].take(unnamed).combine_chunks() for n in ("attr", "val"))
    )
    is_finding[unnamed] = np.array(answers, bool)[which]
    rows = np.flatnonzero(is_finding & (is_present | has_resolved))
    return rows[np.argsort(reports.sentence_of_event[rows], kind="stable")]
