"""Collect what could be a critical finding or a device: the events with a wanted concept, and listed terms.

A term that is no event's Attr takes its certainty from the event that has it as a value, else from the cues of negation
and speculation in its phrase.
"""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Ranges
from radevents.extractors.critical.policy import CategoryWords
from radevents.extractors.critical.reports import Reports
from radevents.extractors.events import LEVELS
from radevents.extractors.rows import CACHED, columns_of, grouped, rows_of
from radevents.learn.ranges import spread
from radevents.text.lexicon import Lexicon, Phrases
from radevents.text.patterns import Pattern

LIKELY, STATED = LEVELS[:2], LEVELS[:3]
LONGEST_CONTEXT = 300  # characters on each side of a mention, so that time is linear in a sentence's length
MOST_IN_SENTENCE = 40  # events and cues that are tried for a term
PUNCTUATION = re.compile(r"[,;:]")


class Event(NamedTuple):
    """A row of `events`."""

    attr: str | None
    val: str | None
    loc: str | None
    laterality: str | None
    certainty: str
    temporality: str
    experiencer: str
    change: str | None


class Finding(NamedTuple):
    """A row of `findings`, or none."""

    finding_key: str | None = None
    concept: str | None = None
    certainty: str | None = None
    is_present: bool | None = None
    organ: str | None = None
    site: str | None = None
    laterality: str | None = None
    change: str | None = None
    acuity: str | None = None


@dataclass(slots=True, eq=False)
class Mention:
    """Some words that name a concept."""

    report: int
    sentence: int
    start: int  # in the report's text
    end: int
    concept: str
    is_event: bool
    before: str  # the words of its sentence before it, its own, those after it, and all three together
    words: str
    after: str
    text: str
    val: str | None
    loc: str | None
    laterality: str | None
    certainty: str
    temporality: str
    experiencer: str
    change: str | None
    finding: Finding = field(init=False)  # its own, or that of another event in its sentence


@lru_cache(CACHED)
def phrase_around(before: str, after: str, ends: Pattern) -> tuple[str, str]:
    """The words before and after a mention, as far as those that end a phrase."""
    return ends.split(PUNCTUATION.split(before)[-1])[-1], ends.split(PUNCTUATION.split(after, 1)[0], 1)[0]


class MentionFinder:
    """Finds the mentions of some concepts in one batch. An event's Attr always lies in the event's own sentence."""

    def __init__(self, reports: Reports, words: CategoryWords) -> None:
        self.reports, self.batch, self.words = reports, reports.batch, words
        batch, self.events = self.batch, self.batch.tables["events"]
        self.sentence_of, self.concepts = batch.sentence_rows(self.events), batch.coded(self.events, "concept")
        self.has_attr = self.events["attr_start"].is_valid().to_numpy()
        self.attr_spans = [self.events[name].fill_null(0).to_numpy() for name in ("attr_start", "attr_end")]
        is_stated = batch.coded(self.events, "certainty").among(STATED)
        # The last place stands for no event.
        self.is_wanted = np.append(is_stated | batch.coded(self.events, "change").among(["resolved"]), True)
        self.finding_of = np.append(batch.finding_of_event, -1)

    def find(self, concepts: Container[str], terms: Lexicon) -> list[Mention]:
        """In the order of the text, without those that an event denies. What has resolved is kept."""
        spans, names, rows = self._spans(concepts, terms)
        # The words of a section's header, such as the "line" of "Bottom line:", lie in no sentence.
        sentences, reports, tokens = self.batch.sentence_holding(spans.firsts), self.reports, self.batch.tokens
        kept = np.flatnonzero(np.append(reports.is_stated, False)[sentences] & self.is_wanted[rows])
        if not len(kept):
            return []
        spans, rows, sentences = spans.take(kept), rows[kept], sentences[kept]
        starts, ends = tokens.starts[spans.firsts], tokens.ends[spans.ends - 1]
        places = reports.report_of[sentences], sentences, starts, ends, names[kept], rows >= 0
        words = self._words(sentences, starts - reports.starts[sentences], ends - reports.starts[sentences])
        stated = columns_of(self.events, Event._fields[1:], _or_null(rows))
        mentions = list(map(Mention, *(column.tolist() for column in places), *zip(*words, strict=True), *stated))
        if len(loose := np.flatnonzero(rows < 0)):
            rows[loose] = self._assess([mentions[at] for at in loose.tolist()], sentences[loose])
        findings = rows_of(Finding, self.batch.tables["findings"], _or_null(self.finding_of[rows]))
        for mention, finding in zip(mentions, findings, strict=True):
            mention.finding = finding
        return mentions

    def _spans(self, concepts: Container[str], terms: Lexicon) -> tuple[Ranges, np.ndarray, np.ndarray]:
        """The tokens of each mention, its concept, and its event or -1.

        A term of several words outranks the event that it touches, and a term of one word yields to it.
        """
        is_named = self.concepts.among(concepts) & self.has_attr
        phrases = terms.phrases_in(self.batch.tokens)
        near, attrs, event_at = self._attrs_near(phrases, is_named)
        is_named = np.append(is_named, False)
        is_term = (phrases.ends - phrases.firsts > 1) | ~is_named[event_at[phrases.firsts]]
        firsts, ends, classes = (column[is_term] for column in phrases)
        is_named[event_at[spread(firsts, ends)[0]]] = False
        attrs, named = attrs.take(is_named[near]), self.concepts.codes[near[is_named[near]]]
        names = np.array([*terms.names, *self.concepts.values], object)[np.append(classes, len(terms.names) + named)]
        firsts, order = np.unique(np.append(firsts, attrs.firsts), return_index=True)
        ends = np.append(ends, attrs.ends)[order]
        return Ranges(firsts, ends), names[order], event_at[ends - 1]

    def _attrs_near(self, phrases: Phrases, is_named: np.ndarray) -> tuple[np.ndarray, Ranges, np.ndarray]:
        """The events that may touch a term or a named event, their Attrs, and for each token the one that holds it."""
        batch, is_read = self.batch, np.zeros(len(self.reports.starts) + 1, bool)
        is_read[batch.sentence_at(np.append(phrases.firsts, phrases.ends - 1))] = True
        is_read[self.sentence_of[is_named]] = True
        near = np.flatnonzero(is_read.take(self.sentence_of) & self.has_attr)
        spans = (offsets[near] for offsets in self.attr_spans)
        attrs = Ranges(*batch.tokens.covering(batch.doc_index_of(self.events)[near], *spans))
        event_at = np.full(len(batch.tokens), -1, np.int32)
        event_at[spread(*attrs)[0]] = np.repeat(near, attrs.ends - attrs.firsts)
        return near, attrs, event_at

    def _words(self, sentences: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> list[tuple[str, str, str, str]]:
        """From offsets within the sentences, the four texts of each Mention."""
        texts = {sentence: self.reports.whole_text(sentence) for sentence in set(sentences.tolist())}
        firsts, lasts = np.maximum(starts - LONGEST_CONTEXT, 0).tolist(), (ends + LONGEST_CONTEXT).tolist()
        cuts = zip(
            map(texts.__getitem__, sentences.tolist()), firsts, starts.tolist(), ends.tolist(), lasts, strict=True
        )
        return [(t[first:start], t[start:end], t[end:last], t[first:last]) for t, first, start, end, last in cuts]

    def _assess(self, mentions: Sequence[Mention], sentences: np.ndarray) -> list[int]:
        """Assess terms that are no Attr. Returns for each the event whose finding it goes with, or -1."""
        is_read, cues = np.zeros(len(self.reports.starts), bool), self.batch.tables["sentence_cues"]
        is_read[sentences] = True
        which = np.flatnonzero(is_read.take(self.sentence_of))
        linked = np.where(self.finding_of[which] >= 0, which, -1).tolist()
        events = grouped(self.sentence_of[which], zip(rows_of(Event, self.events, which), linked, strict=True))
        cued = self.batch.sentence_rows(cues)
        which = np.flatnonzero(is_read.take(cued))
        cues_in = grouped(cued[which], zip(*columns_of(cues, ("kind", "start_char"), which), strict=True))
        rows = []
        for mention in mentions:
            word, beside = mention.words.split()[-1], events[mention.sentence][:MOST_IN_SENTENCE]
            holders = [(one, row) for one, row in beside if word in f"{one.val} {one.loc}"]
            mention.certainty = self._by_cues(mention, cues_in[mention.sentence][:MOST_IN_SENTENCE])
            mention.temporality, mention.experiencer = "current", "patient"
            if holder := next((one for one, _ in holders if not one.attr or word in (one.val or "")), None):
                mention.certainty = max(mention.certainty, holder.certainty, key=LEVELS.index)
                mention.loc, mention.laterality, mention.change = holder.loc, holder.laterality, holder.change
                mention.temporality, mention.experiencer = holder.temporality, holder.experiencer
            rows.append(next((row for one, row in (*holders, *beside) if row >= 0 and one.certainty in STATED), -1))
        return rows

    def _by_cues(self, mention: Mention, cues: Sequence[tuple[str, int]]) -> str:
        if self.words.denied.search(mention.before) or self.reports.answer_of(mention.sentence) not in (None, "yes"):
            return LEVELS[-1]
        if not cues:
            return LEVELS[0]
        before, after = phrase_around(mention.before, mention.after, self.words.phrase_ends)
        kinds = {kind for kind, start in cues if mention.start - len(before) <= start < mention.end + len(after)}
        if "negation" in kinds:
            return LEVELS[-1]
        if "speculation" in kinds:
            return LEVELS[1] if self.words.probable.search(f"{before} {after}") else LEVELS[2]
        return LEVELS[0]


def _or_null(rows: np.ndarray) -> pa.Array:
    """Places to take from a table, in which -1 gives a row of nulls."""
    return pa.array(rows, mask=rows < 0)
