"""What the sentence classifier and the entity tagger see of a sentence."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.recommendations.cues import Cues
from radevents.extractors.sections import CATEGORIES, ORDER_SECTIONS
from radevents.learn.classifier import Channel
from radevents.learn.ranges import group_index, spread
from radevents.learn.tagger import Column, Tagger
from radevents.text.tokens import Shape

STEM_LENGTH = 6
WORD_WINDOW = (-2, -1, 0, 1, 2)
NEAR = 2  # tokens to each side of a cue
# Where a sentence stands. An order's later sentences may be findings that have no header.
PLACES = ("order", "later_order", "findings", "impression", "recommendation")


class Features:
    """The cues in a batch, and each stage's features for any of its sentences."""

    def __init__(self, batch: Batch, cues: Cues) -> None:
        self.batch, self.tokens, self.sentences, self.lexicon = batch, batch.tokens, batch.sentences, cues
        self.cues, self.cue_starts = cues.read(self.tokens)
        self.stems = [form[:STEM_LENGTH] for form in self.tokens.forms]
        self.sections = pc.index_in(batch.tables["sentences"]["section"], pa.array(CATEGORIES)).to_numpy()

    def holds(self, ranges: Ranges, *classes: str) -> np.ndarray:
        """For each range, whether it holds a cue of one of these classes."""
        places = np.flatnonzero(self.lexicon.among(set(classes))[self.cue_starts])
        return np.searchsorted(places, ranges.firsts) < np.searchsorted(places, ranges.ends)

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
        strong, weak, is_participle = (
            tokens.where(words[name].__contains__) for name in ("strong", "weak", "participles")
        )
        is_command = self.lexicon.among(self.lexicon.reach["commands"])[self.cue_starts] & ~is_participle
        openings = np.append(0, np.flatnonzero(strong[:-1] | (weak[:-1] & is_command[1:])) + 1)
        requests = self._last_requests(Ranges(firsts, ends))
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
        symbols = [*(name.upper() for name in lexicon.names), *tokens.forms, "..."]
        words = np.where(is_near, ids + len(lexicon.names), len(symbols) - 1)
        mixed = np.where(is_near & (self.cues[positions] > 0), self.cue_starts[positions], words)
        places, lengths = self.places[which], np.diff(bounds)
        # Terse advice is little but the names of steps and times.
        is_plain = ~is_cue & (tokens.shapes[positions] < Shape.NUMBER)
        is_terse = (lengths <= 12) & (np.bincount(holder[is_plain], minlength=len(which)) <= 4)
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
            "opening": Channel(mixed, symbols, starts, np.minimum(starts + 1, stops)),
            "place": Channel.of_values(places, [name.replace("impression", "findings") for name in PLACES], 3.0),
        }

    def _last_requests(self, sentences: Ranges) -> np.ndarray:
        """The last word that asks for something, up to the end of each sentence."""
        places = np.append(-1, np.flatnonzero(self.lexicon.among(self.lexicon.groups["asks"])[self.cue_starts]))
        return places[np.searchsorted(places, sentences.ends) - 1]

    def _asking(self, sentences: Ranges) -> Ranges:
        """The few words around the last one that asks for something. The rest of a long sentence is its finding."""
        (firsts, ends), last = sentences, self._last_requests(sentences)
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

    def of_tokens(self, which: np.ndarray) -> tuple[dict[str, Column], np.ndarray, np.ndarray]:
        """Columns over the tokens of some sentences, the sentences' bounds among them, and the tokens' numbers."""
        tokens, names = self.tokens, self.lexicon.names
        positions, bounds = spread(*self.sentences.take(which))
        ids, cues, doc_index = tokens.ids[positions], self.cues[positions], group_index(bounds)
        at = np.arange(len(positions))

        def nearest(is_wanted: np.ndarray, values: np.ndarray, step: int) -> np.ndarray:
            """The value at the last wanted token before each (step 1) or the next after it (step -1), else 0."""
            last = np.maximum.accumulate(np.where(is_wanted[::step], at, 0))
            source = at[::step][np.roll(last, 1)][::step]
            return np.where(
                (doc_index[source] == doc_index) & is_wanted[source] & ((at - source) * step > 0), values[source], 0
            )

        def spelling(word: int) -> list[str]:
            form = tokens.forms[word]
            return [f"stem {form[:STEM_LENGTH]}", f"end {form[-3:]}", f"end {form[-2:]}"]

        def two_cues(pair: int) -> list[str]:
            return [f"{names[pair // len(names)]} {names[pair % len(names)]}"]

        # Short words and punctuation are what open and close phrases.
        is_short = np.array([len(form) <= 4 and form != "0" for form in tokens.forms], bool)[ids] & (cues == 0)
        before, after = nearest(cues > 0, cues, 1), nearest(cues > 0, cues, -1)
        request = self._last_requests(self.sentences.take(which))[doc_index]
        clause = self.last_clauses(which)[doc_index]
        has_request = request >= self.sentences.firsts[which][doc_index]
        zone = has_request * (1 + (positions >= clause) + (positions >= request - 4) + (positions > request))
        columns = {
            "zone": Column(
                zone * len(names) + cues, lambda n: [str(n // len(names)), f"{n // len(names)} {names[n % len(names)]}"]
            ),
            "word": Column(ids, lambda word: [tokens.forms[word]], WORD_WINDOW),
            "spelling": Column(ids, spelling),
            "cue": Column(cues, lambda cue: [names[cue]], (-3, *WORD_WINDOW, 3)),
            "cue_before": Column(before * len(names) + cues, two_cues),
            "cue_after": Column(after * len(names) + cues, two_cues),
            "between": Column(before * len(names) + after, two_cues),
            "last_cue": Column(before, lambda cue: [names[cue]]),
            "next_cue": Column(after, lambda cue: [names[cue]]),
            "short_before": Column(nearest(is_short, ids + 1, 1), lambda n: [tokens.forms[n - 1] if n else ""]),
            "short_after": Column(nearest(is_short, ids + 1, -1), lambda n: [tokens.forms[n - 1] if n else ""]),
            "edge": Column((at == bounds[doc_index]) + 2 * (at == bounds[doc_index + 1] - 1), offsets=(0, 1)),
        }
        return columns, bounds, positions

    def spans(self, tagger: Tagger, which: np.ndarray) -> tuple[Ranges, np.ndarray]:
        """What the tagger marks in some sentences, and the type of each span."""
        columns, bounds, positions = self.of_tokens(which)
        starts, ends, types = tagger.spans(columns, bounds)
        return Ranges(positions[starts], positions[ends - 1] + 1), types

    def before(self, which: np.ndarray) -> Ranges:
        """The sentence before each, which usually names the finding. Empty at the start of a section."""
        firsts, earlier = self.sentences.firsts, np.maximum(which - 1, 0)
        is_near = (which > 0) & (self.tokens.doc_index[firsts[earlier]] == self.tokens.doc_index[firsts[which]])
        is_near &= (self.sections[earlier] == self.sections[which]) | self.is_in(which, "recommendation")
        return Ranges(firsts[earlier], np.where(is_near, self.sentences.ends[earlier], firsts[earlier]))

    def is_in(self, which: np.ndarray, *sections: str) -> np.ndarray:
        """For each of some sentences, whether it lies in one of these sections."""
        return np.isin(self.sections[which], [CATEGORIES.index(section) for section in sections])
