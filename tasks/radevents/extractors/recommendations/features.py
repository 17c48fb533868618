"""The cues in a batch's sentences, and what the sentence classifier sees of them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.recommendations.cues import Cues
from radevents.extractors.sections import CATEGORIES, ORDER_SECTIONS
from radevents.learn.classifier import Channel
from radevents.learn.ranges import group_index, holds_any, spread
from radevents.learn.word_tables import Words
from radevents.text.tokens import Shape

STEM_LENGTH = 6
NEAR = 2  # tokens to each side of a cue
# Where a sentence stands. An order's later sentences may be findings that have no header.
PLACES = ("order", "later_order", "findings", "impression", "recommendation")


class Features:
    """Every stage starts from these cues and places."""

    def __init__(self, batch: Batch, cues: Cues) -> None:
        self.batch, self.tokens, self.sentences, self.lexicon = batch, batch.tokens, batch.sentences, cues
        self.cues, self.cue_starts = cues.read(self.tokens)
        self.sections = pc.index_in(batch.tables["sentences"]["section"], pa.array(CATEGORIES)).to_numpy()

    def holds(self, ranges: Ranges, *classes: str) -> np.ndarray:
        """For each range, whether it holds a cue of one of these classes."""
        places = np.flatnonzero(self.lexicon.among(set(classes))[self.cue_starts])
        return holds_any(places, ranges.firsts, ranges.ends)

    @cached_property
    def places(self) -> np.ndarray:
        """Each sentence's number in PLACES. What is listed under "Recommend:" stands as in a recommendation section."""
        table, every = self.batch.tables["sentences"], np.arange(len(self.sections))
        numbers = table["sentence_no"].to_numpy()
        opens = (np.diff(self.sections, prepend=-1) != 0) | (numbers == 0)
        is_order, is_advised = self.is_in(every, *ORDER_SECTIONS), self.is_in(every, "recommendation")
        lead_ins = table["lead_in_no"].fill_null(-1).to_numpy()
        if (listed := np.flatnonzero(lead_ins >= 0)).size:
            above = self.sentences.take(listed - numbers[listed] + lead_ins[listed])
            names_step = self.holds(above, *self.lexicon.groups["step"], "negation", "not_advised")
            is_advised[listed] |= self.holds(above, *self.lexicon.groups["asks"]) & ~names_step
        return np.select([is_order & opens, is_order, is_advised, self.is_in(every, "findings")], [0, 1, 4, 2], 3)

    def last_clauses(self, which: np.ndarray) -> np.ndarray:
        """Where the clause with each sentence's last request starts, else where the sentence does."""
        tokens, words, (firsts, ends) = self.tokens, self.lexicon.clause_words, self.sentences.take(which)
        strong, weak, is_participle = (tokens.among(words[name]) for name in ("strong", "weak", "participles"))
        is_command = self.lexicon.among(self.lexicon.reach["commands"])[self.cue_starts] & ~is_participle
        openings = np.append(0, np.flatnonzero(strong[:-1] | (weak[:-1] & is_command[1:])) + 1)
        requests = self.last_requests(Ranges(firsts, ends))
        return np.maximum(firsts, openings[np.searchsorted(openings, np.maximum(requests, 0), "right") - 1])

    def of_sentences(self, which: np.ndarray, firsts: np.ndarray | None = None) -> dict[str, Channel]:
        """For the sentence classifier. Most of a long sentence is its finding, so the words near cues weigh most.

        With `firsts`, each sentence is read from that token on.
        """
        tokens, lexicon = self.tokens, self.lexicon
        firsts, ends = sentences = Ranges(
            self.sentences.firsts[which] if firsts is None else firsts, self.sentences.ends[which]
        )
        positions, bounds = spread(firsts, ends - tokens.equal_to(".")[ends - 1])  # a full stop says nothing
        holder, ids, starts, stops = group_index(bounds), tokens.ids[positions], bounds[:-1], bounds[1:]
        is_cue = ~lexicon.among({"", *lexicon.reach["findings"]})[self.cues[positions]]
        is_near = is_cue.copy()
        for step in range(1, NEAR + 1):
            is_same = holder[step:] == holder[:-step]
            is_near[step:] |= is_cue[:-step] & is_same
            is_near[:-step] |= is_cue[step:] & is_same
        cues = np.where(is_cue, self.cue_starts[positions], 0)
        symbols = Words([*(name.upper() for name in lexicon.names), *tokens.forms, "..."])
        words = np.where(is_near, ids + len(lexicon.names), len(symbols) - 1)
        mixed = np.where(is_near & (self.cues[positions] > 0), self.cue_starts[positions], words)
        places, lengths = self.places[which], np.diff(bounds)
        # Terse advice is little but the names of steps and times.
        is_plain = ~is_cue & (tokens.shapes[positions] < Shape.NUMBER)
        is_terse = (lengths <= 12) & (np.bincount(holder[is_plain], minlength=len(which)) <= 4)
        is_other = ~lexicon.among(lexicon.reach["bare"])[self.cues[positions]] & (
            tokens.shapes[positions] < Shape.NUMBER
        )
        is_other &= ~tokens.among(lexicon.clause_words["linking"])[positions]
        is_bare = is_terse & (lengths > 1) & (np.bincount(holder[is_other], minlength=len(which)) == 0)
        is_prose = ~is_terse & ~self.holds(sentences, *lexicon.reach["requests"])
        kinds = self.cue_sets(sentences, lambda names: [" ".join(names)], 1, lexicon.leaders)
        terse = [f"{place} {kind}" for place in PLACES for kind in kinds.words]
        return {
            "all_words": Channel(ids, tokens.forms, starts, stops, weight=0.3),
            "words": Channel(words, symbols, starts, stops, longest=3, weight=0.6),
            "mixed": Channel(mixed, symbols, starts, stops, longest=3, weight=0.8),
            "cues": Channel(cues, lexicon.names, starts, stops, longest=3),
            "groups": self.cue_sets(sentences, lexicon.groups_of, 1.0, lexicon.leaders),
            "asking": self.cue_sets(self._asking(sentences), lexicon.groups_of, 1.0, lexicon.leaders),
            "advised": self.cue_sets(
                Ranges(firsts, np.where(places == PLACES.index("recommendation"), ends, firsts)), list, 2.0
            ),
            "terse": Channel.of_values(
                np.where(is_terse, places * len(kinds.words) + kinds.ids[kinds.starts] + 1, 0), ["", *terse], 2.0
            ),
            "bare": Channel.of_values(np.where(is_bare, places + 1, 0), ["", *PLACES], 3.0),
            "prose": Channel.of_values(np.where(is_prose, places + 1, 0), ["", *PLACES], 3.0),
            "opening": Channel(mixed, symbols, starts, np.minimum(starts + 1, stops)),
            "place": Channel.of_values(places, [name.replace("impression", "findings") for name in PLACES], 3.0),
        }

    def last_requests(self, sentences: Ranges) -> np.ndarray:
        """The last word that asks for something, up to the end of each sentence."""
        places = np.append(-1, np.flatnonzero(self.lexicon.among(self.lexicon.groups["asks"])[self.cue_starts]))
        return places[np.searchsorted(places, sentences.ends) - 1]

    def _asking(self, sentences: Ranges) -> Ranges:
        """The few words around the last one that asks for something. The rest of a long sentence is its finding."""
        (firsts, ends), last = sentences, self.last_requests(sentences)
        has_one = last >= firsts
        return Ranges(
            np.where(has_one, np.maximum(firsts, last - 5), firsts),
            np.where(has_one, np.minimum(ends, last + 7), firsts),
        )

    def cue_sets(
        self,
        ranges: Ranges,
        describe: Callable[[list[str]], list[str]],
        weight: float,
        merged: np.ndarray | None = None,
    ) -> Channel:
        """Features of the set of classes in each range, worked out once for each distinct set."""
        names = self.lexicon.names
        positions, bounds = spread(*ranges)
        classes = self.cue_starts[positions] if merged is None else merged[self.cue_starts[positions]]
        sets = np.zeros(len(ranges.firsts), np.int64)
        np.bitwise_or.at(sets, group_index(bounds)[classes > 0], 1 << classes[classes > 0].astype(np.int64))
        distinct, which = np.unique(sets, return_inverse=True)
        members = ([name for n, name in enumerate(names) if bits >> n & 1] for bits in distinct.tolist())
        described = Channel.of_lists(map(describe, members), weight=weight)
        return described.take(which)

    def before(self, which: np.ndarray) -> Ranges:
        """The sentence before each, which usually names the finding. Empty at the start of a section."""
        firsts, earlier = self.sentences.firsts, np.maximum(which - 1, 0)
        is_near = (which > 0) & (self.tokens.doc_index[firsts[earlier]] == self.tokens.doc_index[firsts[which]])
        is_near &= (self.sections[earlier] == self.sections[which]) | self.is_in(which, "recommendation")
        return Ranges(firsts[earlier], np.where(is_near, self.sentences.ends[earlier], firsts[earlier]))

    def is_in(self, which: np.ndarray, *sections: str) -> np.ndarray:
        """For each of some sentences, whether it lies in one of these sections."""
        return np.isin(self.sections[which], [CATEGORIES.index(section) for section in sections])
