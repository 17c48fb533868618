"""What the three learned stages see of a sentence."""

from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.sections import CATEGORIES
from radevents.learn.classifier import Channel
from radevents.learn.ranges import group_index, spread
from radevents.learn.tagger import Column, Tagger
from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Tokens

STEM_LENGTH = 6
WORD_WINDOW = (-2, -1, 0, 1, 2)


class Cues(Lexicon):
    def __init__(self, lexicon: Mapping[str, Mapping[str, str]]) -> None:
        super().__init__(lexicon["cues"])
        self.groups = {name: set(classes.split()) for name, classes in lexicon["groups"].items()}
        # For each class, the first of its group, so that sets of classes that differ only within groups are one.
        leaders = {name: min(members) for members in self.groups.values() for name in members}
        self.leaders = np.array([self.names.index(leaders.get(name, "")) for name in self.names])

    def groups_of(self, classes: list[str]) -> list[str]:
        held = [f"{'-+'[not members.isdisjoint(classes)]}{name}" for name, members in self.groups.items()]
        return [*held, *_pairs(held), " ".join(held)]


def _pairs(names: list[str]) -> list[str]:
    return [f"{a} {b}" for a, b in combinations(names, 2)]


class Features:
    def __init__(self, batch: Batch, cues: Cues) -> None:
        self.batch, self.tokens, self.sentences, self.lexicon = batch, batch.tokens, batch.sentences, cues
        self.cues, lengths = cues.find(self.tokens)
        self._join_earlier_exams()
        self.cue_starts = np.where(lengths > 0, self.cues, 0)
        self.stems = [form[:STEM_LENGTH] for form in self.tokens.forms]
        self.sections = pc.index_in(batch.tables["sentences"]["section"], pa.array(CATEGORIES)).to_numpy()

    def _join_earlier_exams(self) -> None:
        """In "prior chest films" the films are no step to take."""
        prior, imaging = (self.lexicon.names.index(name) for name in ("prior", "imaging"))
        marks = np.flatnonzero((self.cues > 0) | self.tokens.where({"or", ",", "."}.__contains__))
        for _ in range(2):
            before, after = marks[:-1], marks[1:]
            self.cues[after[(self.cues[before] == prior) & (self.cues[after] == imaging) & (after - before <= 3)]] = (
                prior
            )

    def of_sentences(self, which: np.ndarray) -> dict[str, Channel]:
        tokens, names = self.tokens, self.lexicon.names
        firsts, ends = sentences = self.sentences.take(which)
        ends = ends - tokens.equal_to(".")[ends - 1]  # a full stop says nothing
        # The sentence with each cue as its class, and its other words as they are.
        mixed = np.where(self.cues > 0, self.cue_starts, tokens.ids + len(names))
        return {
            "words": Channel(tokens.ids, tokens.forms, firsts, ends, longest=3, weight=0.8),
            "stems": Channel(tokens.ids, self.stems, firsts, ends, weight=0.6),
            "mixed": Channel(mixed, [*(name.upper() for name in names), *tokens.forms], firsts, ends, 3, weight=0.8),
            "cues": Channel(self.cue_starts, names, firsts, ends, longest=2),
            "cue_pairs": self._sets(sentences, _pairs, weight=0.4),
            "groups": self._sets(sentences, self.lexicon.groups_of, 1.5, self.lexicon.leaders),
            "asking": self._sets(self._asking(sentences), self.lexicon.groups_of, 1.0, self.lexicon.leaders),
            "section_groups": self._sets(
                Ranges(firsts, np.where(self.is_in(which, "recommendation"), ends, firsts)),
                list,
                weight=2.0,
            ),
            "length": Channel.of_values(np.minimum((ends - firsts) // 10, 4), "01234"),
            "opening": Channel(mixed, [*(name.upper() for name in names), *tokens.forms], firsts, firsts + 1),
            "section": Channel.of_values(self.sections[which], CATEGORIES),
        }

    def _asking(self, sentences: Ranges) -> Ranges:
        """The few words around the last one that asks for something. The rest of a long sentence is its finding."""
        asks = [n for n, name in enumerate(self.lexicon.names) if name in self.lexicon.groups["asks"]]
        places = np.append(-1, np.flatnonzero(np.isin(self.cue_starts, asks)))
        firsts, ends = sentences
        last = places[np.searchsorted(places, ends) - 1]
        is_found = last >= firsts
        return Ranges(
            np.where(is_found, np.maximum(firsts, last - 5), firsts),
            np.where(is_found, np.minimum(ends, last + 7), firsts),
        )

    def _sets(
        self,
        ranges: Ranges,
        describe: Callable[[list[str]], list[str]],
        weight: float,
        merged: np.ndarray | None = None,
    ) -> Channel:
        """Features of the set of classes in each range, worked out once for each distinct set."""
        names = self.lexicon.names
        positions, bounds = spread(*ranges)
        found = self.cue_starts[positions] if merged is None else merged[self.cue_starts[positions]]
        sets = np.zeros(len(ranges.firsts), np.int64)
        np.bitwise_or.at(sets, group_index(bounds)[found > 0], 1 << found[found > 0].astype(np.int64))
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
        columns = {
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
        columns, bounds, positions = self.of_tokens(which)
        starts, ends, types = tagger.spans(columns, bounds)
        return Ranges(positions[starts], positions[ends - 1] + 1), types

    def of_templates(self, which: np.ndarray, tests: list[str], timeframes: list[str]) -> dict[str, Channel]:
        """For criticality: the sentence, the one before, and what is known of the order."""
        tokens, names = self.tokens, self.lexicon.names
        own, before = self.sentences.take(which), self.before(which)
        both = Ranges(np.where(before.firsts < before.ends, before.firsts, own.firsts), own.ends)
        reports = self.batch.reports.take(tokens.doc_index[own.firsts])
        orders = Tokens(self._reasons_for_exams(which, reports["diagnosis"].to_pylist()))
        order_bounds = orders.bounds[:-1], orders.bounds[1:]
        advised = Tokens(tests)
        shared = [
            ["shared"] * bool(stems & {self.stems[word] for word in tokens.ids[first:end].tolist()})
            for stems, first, end in zip(_long_stems(orders), *both, strict=True)
        ]
        return {
            "words": Channel(tokens.ids, tokens.forms, *own, longest=2, weight=0.5),
            "cues": Channel(self.cue_starts, names, *own, longest=2),
            "cue_pairs": self._sets(both, _pairs, weight=0.4),
            "stems_around": Channel(tokens.ids, self.stems, *both, weight=0.6),
            "cues_around": Channel(self.cue_starts, names, *both),
            "diagnosis": Channel(orders.ids, [f[:STEM_LENGTH] for f in orders.forms], *order_bounds, weight=0.3),
            "diagnosis_shared": Channel.of_lists(shared),
            "test": Channel(advised.ids, advised.forms, advised.bounds[:-1], advised.bounds[1:], weight=0.5),
            "timeframe": Channel.of_lists([name] for name in timeframes),
            **{
                column: Channel.of_lists(([value or ""] for value in reports[column].to_pylist()), weight=0.3)
                for column in ("setting", "modality")
            },
        }

    def before(self, which: np.ndarray) -> Ranges:
        """The sentence before each, which usually names the finding. Empty at the start of a section."""
        firsts, earlier = self.sentences.firsts, np.maximum(which - 1, 0)
        is_near = (which > 0) & (self.tokens.doc_index[firsts[earlier]] == self.tokens.doc_index[firsts[which]])
        is_near &= (self.sections[earlier] == self.sections[which]) | self.is_in(which, "recommendation")
        return Ranges(firsts[earlier], np.where(is_near, self.sentences.ends[earlier], firsts[earlier]))

    def is_in(self, which: np.ndarray, *sections: str) -> np.ndarray:
        return np.isin(self.sections[which], [CATEGORIES.index(section) for section in sections])

    def _reasons_for_exams(self, which: np.ndarray, diagnoses: list[str | None]) -> list[str]:
        """The order's diagnosis. Where the extract has none, the report's own indication stands in."""
        doc_index = self.tokens.doc_index[self.sentences.firsts]
        asked = np.flatnonzero(
            self.is_in(np.arange(len(doc_index)), "indication", "history") & np.isin(doc_index, doc_index[which])
        )
        stated: dict[int, str] = {}
        for owner, text in zip(doc_index[asked].tolist(), self.tokens.quote(*self.sentences.take(asked)), strict=True):
            stated[owner] = f"{stated.get(owner, '')} {text}"[:500]
        return [
            given or stated.get(owner, "") for given, owner in zip(diagnoses, doc_index[which].tolist(), strict=True)
        ]


def _long_stems(tokens: Tokens) -> list[set[str]]:
    stems = [form[:STEM_LENGTH] if len(form) >= STEM_LENGTH else "" for form in tokens.forms]
    return [{stems[word] for word in some.tolist()} - {""} for some in np.split(tokens.ids, tokens.bounds[1:-1])][
        : len(tokens.texts)
    ]
