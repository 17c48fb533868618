"""Collect what could be a critical finding or a device: the events with a wanted concept, and listed terms.

A term that is no event's Attr takes its certainty from the event that has it as a value, else from the cues of negation
and speculation in its phrase.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Ranges
from radevents.extractors.critical.policy import CategoryWords
from radevents.extractors.critical.reports import Reports
from radevents.extractors.events import LEVELS
from radevents.extractors.findings.mentions import is_among, values_of
from radevents.learn.ranges import spread
from radevents.text.lexicon import Lexicon

Row = Mapping[str, Any]
LIKELY, STATED = LEVELS[:2], LEVELS[:3]
LONGEST_CONTEXT = 300  # characters on each side of a mention, so that time is linear in a sentence's length
MOST_IN_SENTENCE = 40  # events and cues that are tried for a term
PUNCTUATION = re.compile(r"[,;:]")
ASSESSED = ("certainty", "temporality", "experiencer", "change")
EVENT_COLUMNS = ("val", "loc", "laterality", *ASSESSED)
FINDING_COLUMNS = (
    *("finding_key", "concept", "certainty", "is_present"),
    *("organ", "site", "laterality", "change", "acuity"),
)


@dataclass(slots=True, eq=False)
class Mention:
    """Some words that name a concept."""

    report: int
    sentence: int
    start: int  # in the report's text
    end: int
    concept: str
    is_event: bool
    before: str  # the words of its sentence before it, its own, and those after it
    words: str
    after: str
    val: str | None
    loc: str | None
    laterality: str | None
    certainty: str
    temporality: str
    experiencer: str
    change: str | None
    finding: Row = field(init=False)  # its own row of findings, or that of another event in its sentence

    @property
    def text(self) -> str:
        """Its sentence."""
        return f"{self.before}{self.words}{self.after}"

    def phrase(self, ends: re.Pattern[str]) -> tuple[str, str]:
        """The words before and after it, as far as those that end a phrase."""
        return ends.split(PUNCTUATION.split(self.before)[-1])[-1], ends.split(PUNCTUATION.split(self.after)[0])[0]


class MentionFinder:
    """Finds the mentions of some concepts in one batch."""

    def __init__(self, reports: Reports, words: CategoryWords) -> None:
        self.reports, self.batch, self.words = reports, reports.batch, words
        self.events, tokens = self.batch.tables["events"], self.batch.tokens
        self.sentence_of = self.batch.sentence_rows(self.events)
        self.has_attr = self.events["attr_start"].is_valid().to_numpy()
        spans = (self.events[name].fill_null(0).to_numpy() for name in ("attr_start", "attr_end"))
        firsts, ends = tokens.covering(reports.report_of[self.sentence_of], *spans)
        self.attrs = Ranges(firsts, np.where(self.has_attr, ends, firsts))
        self.event_at = np.full(len(tokens), -1)  # for each token, the event whose Attr it is in
        self.event_at[spread(*self.attrs)[0]] = np.repeat(np.arange(len(firsts)), self.attrs.ends - firsts)
        self.is_wanted = is_among(self.events["certainty"], STATED) | is_among(self.events["change"], ["resolved"])
        links = self.batch.tables["finding_key"]
        by_sentence = np.argsort(self.sentence_of, kind="stable")
        opening = np.searchsorted(self.sentence_of[by_sentence], self.batch.sentence_rows(links))
        self.link_of = np.full(len(firsts), -1)  # for each event, its row of finding_key
        self.link_of[by_sentence[opening + links["event_no"].to_numpy()]] = np.arange(len(links))

    def find(self, concepts: Iterable[str], terms: Lexicon) -> list[Mention]:
        """In the order of the text, without those that an event denies. What has resolved is kept."""
        spans, names = self._spans(concepts, terms)
        rows, sentences, tokens = self.event_at[spans.ends - 1], self.batch.sentence_at(spans.firsts), self.batch.tokens
        # The words of a section's header, such as the "line" of "Bottom line:", lie in no sentence.
        is_in_sentence = spans.firsts < np.append(self.batch.sentences.ends, 0)[sentences]
        is_stated = is_in_sentence & np.append(self.reports.is_stated, False)[sentences]
        kept = np.flatnonzero(is_stated & np.append(self.is_wanted, True)[rows])
        if not len(kept):
            return []
        spans, names, rows, sentences = spans.take(kept), names[kept], rows[kept], sentences[kept]
        distinct = np.unique(sentences)
        texts = dict(zip(distinct.tolist(), tokens.read(*self.batch.sentences.take(distinct)), strict=True))
        stated = self.events.select(EVENT_COLUMNS).take(pa.array(rows, mask=rows < 0))
        starts, ends = tokens.starts[spans.firsts], tokens.ends[spans.ends - 1]
        lefts, rights = (
            (starts - self.reports.starts[sentences]).tolist(),
            (ends - self.reports.starts[sentences]).tolist(),
        )
        cuts = [(texts[sentence], left, right) for sentence, left, right in zip(sentences, lefts, rights, strict=True)]
        columns: list[list[Any]] = [
            *(
                array.tolist()
                for array in (self.reports.report_of[sentences], sentences, starts, ends, names, rows >= 0)
            ),
            [text[max(0, left - LONGEST_CONTEXT) : left] for text, left, _ in cuts],
            [text[left:right] for text, left, right in cuts],
            [text[right : right + LONGEST_CONTEXT] for text, _, right in cuts],
            *map(values_of, stated),
        ]
        mentions = [Mention(*values) for values in zip(*columns, strict=True)]
        if len(loose := np.flatnonzero(rows < 0)):
            rows[loose] = self._assess([mentions[at] for at in loose], sentences[loose])
        for mention, finding in zip(mentions, self._findings(rows), strict=True):
            mention.finding = finding
        return mentions

    def _spans(self, concepts: Iterable[str], terms: Lexicon) -> tuple[Ranges, np.ndarray]:
        """A term of several words outranks the event that it touches, and a term of one word yields to it."""
        is_named = np.append(is_among(self.events["concept"], concepts) & self.has_attr, False)
        kinds, lengths = terms.find(self.batch.tokens)
        firsts = np.flatnonzero(lengths)
        firsts = firsts[(lengths[firsts] > 1) | ~is_named[self.event_at[firsts]]]
        ends = firsts + lengths[firsts]
        is_named[self.event_at[spread(firsts, ends)[0]]] = False
        rows = np.flatnonzero(is_named)
        names = np.append(np.array(terms.names, object)[kinds[firsts]], values_of(self.events["concept"].take(rows)))
        spans = Ranges(np.append(firsts, self.attrs.firsts[rows]), np.append(ends, self.attrs.ends[rows]))
        order = np.unique(spans.firsts, return_index=True)[1]
        return spans.take(order), names[order]

    def _assess(self, mentions: Sequence[Mention], sentences: np.ndarray) -> list[int]:
        """Assess terms that are no Attr. Returns for each the event whose finding it goes with, or -1."""
        table = self.events.select(["attr", *EVENT_COLUMNS]).append_column("row", [np.arange(len(self.events))])
        events, cues = self.reports.rows_in(sentences, self.sentence_of, table), self.batch.tables["sentence_cues"]
        cues = self.reports.rows_in(sentences, self.batch.sentence_rows(cues), cues.select(["kind", "start_char"]))
        rows = []
        for mention in mentions:
            word, beside = mention.words.split()[-1], events[mention.sentence][:MOST_IN_SENTENCE]
            holders = [one for one in beside if word in f"{one['val']} {one['loc']}"]
            holder = next((one for one in holders if not one["attr"] or word in (one["val"] or "")), None)
            mention.certainty = self._by_cues(mention, cues[mention.sentence][:MOST_IN_SENTENCE])
            mention.temporality, mention.experiencer = "current", "patient"
            if holder:
                mention.certainty = max(mention.certainty, holder["certainty"], key=LEVELS.index)
                for name in ("loc", "laterality", *ASSESSED[1:]):
                    setattr(mention, name, holder[name])
            linked = (
                one for one in (*holders, *beside) if self.link_of[one["row"]] >= 0 and one["certainty"] in STATED
            )
            rows.append(next((one["row"] for one in linked), -1))
        return rows

    def _by_cues(self, mention: Mention, cues: Sequence[Row]) -> str:
        before, after = mention.phrase(self.words.phrase_ends)
        kinds = {
            cue["kind"] for cue in cues if mention.start - len(before) <= cue["start_char"] < mention.end + len(after)
        }
        if "negation" in kinds or self.words.denied.search(mention.before):
            return LEVELS[-1]
        if (answer := self.reports.of_sentence(mention.sentence, "answer")) and answer != "yes":
            return LEVELS[-1]
        if "speculation" in kinds:
            return LEVELS[1] if self.words.probable.search(f"{before} {after}") else LEVELS[2]
        return LEVELS[0]

    def _findings(self, rows: np.ndarray) -> list[Row]:
        links, findings = np.append(self.link_of, -1)[rows], self.batch.tables["findings"]
        keys = self.batch.tables["finding_key"]["finding_key"].take(pa.array(links, mask=links < 0))
        findings = findings.select(FINDING_COLUMNS).filter(pc.is_in(findings["finding_key"], keys.combine_chunks()))
        columns = findings.take(pc.index_in(keys, findings["finding_key"], skip_nulls=True))
        return [dict(zip(FINDING_COLUMNS, row, strict=True)) for row in zip(*map(values_of, columns), strict=True)]
