"""A batch's text, sentences and events, in the forms that the steps of this extractor need."""

from bisect import bisect_left
from collections.abc import Collection
from functools import cached_property

import numpy as np

from radevents.extractors.batch import Batch
from radevents.extractors.events import SIDES
from radevents.extractors.events.sides import Sides
from radevents.extractors.findings.anatomy import Anatomy
from radevents.extractors.findings.groups import marked
from radevents.extractors.findings.mention_table import POSITIVE, Mentions
from radevents.extractors.findings.spans import Spans
from radevents.extractors.findings.wording import Wording
from radevents.extractors.sections import ORDER_SECTIONS

PADDING = " " * 32  # between reports, so that a look at the words around a mention never sees another report


class Reports:
    """A batch that has been through sections and events. A sentence is its place among the batch's sentences.

    `events` has a row for each event, as if it were a mention. All offsets count from the start of `text`.
    """

    def __init__(self, batch: Batch, sides: Sides, anatomy: Anatomy, wording: Wording) -> None:
        self.batch, self.sides, self.anatomy, self.wording = batch, sides, anatomy, wording
        self.report_spans = Spans.of(batch.tokens.texts, PADDING)
        self.text, self.report_of_sentence = self.report_spans.text, batch.report_of_sentence
        self.layout, shift = batch.tables["sentences"], self.report_spans.starts[self.report_of_sentence]
        self.sentences = self.report_spans.at(*(self.layout[n].to_numpy() + shift for n in ("start_char", "end_char")))
        self.sentence_numbers = self.layout["sentence_no"].to_numpy()
        self.item_numbers = self.layout["item_no"].fill_null(-1).to_numpy()
        self.lead_in_numbers = self.layout["lead_in_no"].fill_null(-1).to_numpy()

        table = batch.tables["events"]
        self.sentence_of_event = batch.sentence_rows(table)
        self.events, sections = self._events(), batch.coded(self.layout, "section")
        self.sections = self.events.vocabularies["section"].encode(sections.values).take(sections.codes)
        is_current = batch.coded(table, "temporality").among(["current"])
        self._rescue_listed_lesions(is_current)
        self.events["section"][:] = self.sections[self.sentence_of_event]
        is_current[self._take_rewording_as_stated()] = True
        # The order's sections say why the exam was done, and not what it showed.
        self.is_stated = is_current & batch.coded(table, "experiencer").among(["patient"])
        self.is_stated &= ~self.events.among("section", ORDER_SECTIONS)

        of_tokens = sides.of_tokens(batch.tokens)
        self._side_tokens = (of_tokens != 0).nonzero()[0]
        self._token_sides = of_tokens[self._side_tokens]

    def _events(self) -> Mentions:
        """An event with no attr starts at -1."""
        table = self.batch.tables["events"]
        events = Mentions.blank(len(table), self.anatomy.places)
        for name in ("attr", "val", "loc", "concept", "certainty", "laterality", "change"):
            column = self.batch.coded(table, name)
            events[name][:] = events.vocabularies[name].encode(column.values).take(column.codes)
        reports = self.report_of_sentence[self.sentence_of_event]
        events["sentence"][:], events["report"][:] = self.sentence_of_event, reports
        events["is_present"][:], shift = table["is_present"].to_numpy(), self.report_spans.starts[reports]
        for name in ("start", "end"):
            offsets = table[f"attr_{name}"].fill_null(-1).to_numpy()
            events[name][:] = np.where(offsets < 0, -1, offsets + shift)
        return events

    def _rescue_listed_lesions(self, is_current: np.ndarray) -> None:
        """With no header for the findings, a list of measured lesions may be taken for more of the section above it."""
        is_listed = self.in_sections(("technique", "comparison")) & (self.item_numbers >= 0)
        if not is_listed.any():
            return
        openers, measured = np.arange(len(is_listed)) - self.sentence_numbers, self.batch.tables["measurements"]
        openers += np.maximum(self.item_numbers, 0)
        sized = self.batch.sentence_rows(measured)[self.batch.coded(measured, "quantity").among(["size"])]
        is_rescued = is_listed & marked(openers[sized[is_listed[sized]]], len(openers))[openers]
        self.sections[is_rescued] = self.events.code("section", "findings")
        is_seen = is_rescued[self.sentence_of_event] & self.events.among("certainty", POSITIVE) & is_current
        self.events["is_present"][is_seen] = True

    def _take_rewording_as_stated(self) -> np.ndarray:
        """An addendum's "should read" sounds like advice, but the events after it are what the report says."""
        rows = self.events.has("section", "addendum").nonzero()[0]
        if len(rows):
            rows = rows[self.wording.is_said_in("rewords", self.sentences.take(self.sentence_of_event[rows]))]
            self.events["is_present"][rows] = self.events.among("certainty", POSITIVE)[rows]
        return rows

    def in_sections(self, sections: Collection[str]) -> np.ndarray:
        """For each sentence, whether its section is one of these."""
        return self.events.vocabularies["section"].among(sections).take(self.sections)

    def in_text_order(self, is_wanted: np.ndarray) -> np.ndarray:
        """The rows of some events, by sentence."""
        rows = is_wanted.nonzero()[0]
        return rows[self.sentence_of_event[rows].argsort(kind="stable")]

    def text_of(self, sentence: int) -> str:
        """The words of a sentence, on one line."""
        return self.text[self.sentences.starts[sentence] : self.sentences.ends[sentence]]

    @cached_property
    def has_concept(self) -> np.ndarray:
        """For each event, whether its concept is a finding. A symptom is one in a note, but no exam shows it."""
        events, concepts = self.events, self.wording.concepts
        is_in_note = self.batch.reports_where("report_type", "note").take(events["report"])
        is_symptom = events.among("concept", concepts["symptoms"]) & ~is_in_note
        return ~events.among("concept", (None, *concepts["not_findings"])) & ~is_symptom

    @cached_property
    def _side_words(self) -> tuple[list[int], list[str]]:
        tokens, at = self.batch.tokens, self._side_tokens
        starts = tokens.starts[at] + self.report_spans.starts[tokens.doc_index[at]]
        return starts.tolist(), [SIDES[side - 1] for side in self._token_sides.tolist()]

    def sides_in(self, start: int, end: int) -> list[str]:
        """The sides that a span of the text names, in order."""
        starts, sides = self._side_words
        return sides[bisect_left(starts, start) : bisect_left(starts, end)]

    @cached_property
    def only_sides(self) -> np.ndarray:
        """For each sentence the code of its side, if it names just one."""
        sentences, sides = self.batch.sentence_holding(self._side_tokens), np.zeros(len(self.sections) + 1, np.int32)
        sides[sentences] = self._token_sides
        sides[sentences[sides[sentences] != self._token_sides]] = 0
        return sides[:-1]
