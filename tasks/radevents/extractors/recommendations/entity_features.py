"""What the tagger of Reason, Test and Time sees of each token of a recommendation."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Ranges
from radevents.extractors.recommendations.features import STEM_LENGTH, Features
from radevents.learn.ranges import group_index, spread
from radevents.learn.tagger import Column, Revision, Tagger
from radevents.text.tokens import Shape

WORD_WINDOW = (-2, -1, 0, 1, 2)
TREE_TYPES = ("", "Attr", "Val", "Loc", "Cos", "Dhead", "Ref", "Conj", "Versus", "Negation")


class TokenFeatures:
    """The tokens of some sentences, end to end. `positions` are their numbers, and `bounds` part the sentences."""

    def __init__(self, features: Features, which: np.ndarray) -> None:
        self.features, self.which, self.tokens, self.lexicon = features, which, features.tokens, features.lexicon
        self.positions, self.bounds = spread(*features.sentences.take(which))
        self.cues, self.holders = features.cues[self.positions], group_index(self.bounds)
        self.at = np.arange(len(self.positions))

    def spans(self, tagger: Tagger, revise: Revision | None = None) -> tuple[Ranges, np.ndarray]:
        """What the tagger marks, and the type of each span."""
        starts, ends, types = tagger.spans(self.columns(), self.bounds, revise=revise)
        return Ranges(self.positions[starts], self.positions[ends - 1] + 1), types

    def columns(self) -> dict[str, Column]:
        """The tagger's columns."""
        forms, names, cues, at = self.tokens.forms, self.lexicon.names, self.cues, self.at
        ids, trees = self.tokens.ids[self.positions], self._tree_types()

        def spelling(word: int) -> list[str]:
            return [f"stem {forms[word][:STEM_LENGTH]}", f"end {forms[word][-3:]}", f"end {forms[word][-2:]}"]

        def two_cues(pair: int) -> list[str]:
            return [f"{names[pair // len(names)]} {names[pair % len(names)]}"]

        def zone_and_cue(pair: int) -> list[str]:
            return [str(pair // len(names)), f"{pair // len(names)} {names[pair % len(names)]}"]

        # Short words and punctuation are what open and close phrases.
        is_short = np.array([len(forms[word]) <= 4 and forms[word] != "0" for word in ids.tolist()], bool) & (cues == 0)
        before, after = self._nearest(cues > 0, cues, 1), self._nearest(cues > 0, cues, -1)
        is_first, is_last = at == self.bounds[self.holders], at == self.bounds[self.holders + 1] - 1
        return {
            "length": Column(self._lengths_of_time(), offsets=(-1, 0, 1)),
            "purpose": Column(self._purposes(trees > 0, is_first), offsets=(-1, 0, 1)),
            "tree": Column(trees, lambda n: [TREE_TYPES[n // 2], f"{TREE_TYPES[n // 2]} {n % 2}"], WORD_WINDOW),
            "zone": Column(self._zones() * len(names) + cues, zone_and_cue),
            "word": Column(ids, lambda word: [forms[word]], WORD_WINDOW),
            "spelling": Column(ids, spelling),
            "cue": Column(cues, lambda cue: [names[cue]], (-3, *WORD_WINDOW, 3)),
            "cue_before": Column(before * len(names) + cues, two_cues),
            "cue_after": Column(after * len(names) + cues, two_cues),
            "between": Column(before * len(names) + after, two_cues),
            "last_cue": Column(before, lambda cue: [names[cue]]),
            "next_cue": Column(after, lambda cue: [names[cue]]),
            "short_before": Column(self._nearest(is_short, ids + 1, 1), lambda n: [forms[n - 1] if n else ""]),
            "short_after": Column(self._nearest(is_short, ids + 1, -1), lambda n: [forms[n - 1] if n else ""]),
            "edge": Column(is_first + 2 * is_last, offsets=(0, 1)),
        }

    def _ahead(self, is_marked: np.ndarray, steps: int) -> np.ndarray:
        """Whether the token so many steps on is marked, and in the same sentence."""
        there = (self.at + steps).clip(0, max(len(self.at) - 1, 0))
        return is_marked[there] & (self.holders[there] == self.holders) & (there == self.at + steps)

    def _nearest(self, is_wanted: np.ndarray, values: np.ndarray, step: int) -> np.ndarray:
        """The value at the last wanted token before each (step 1) or the next after it (step -1), else 0."""
        at = self.at
        last = np.maximum.accumulate(np.where(is_wanted[::step], at, 0))
        source = at[::step][np.roll(last, 1)][::step]
        is_near = (self.holders[source] == self.holders) & is_wanted[source] & ((at - source) * step > 0)
        return np.where(is_near, values[source], 0)

    def _zones(self) -> np.ndarray:
        """From 1 before the clause of the last request, to 4 after the request. 0 in a sentence with none."""
        sentences, positions = self.features.sentences.take(self.which), self.positions
        request = self.features.last_requests(sentences)[self.holders]
        is_in_clause = positions >= self.features.last_clauses(self.which)[self.holders]
        zones = 1 + is_in_clause + (positions >= request - 4) + (positions > request)
        return zones * (request >= sentences.firsts[self.holders])

    def _purposes(self, is_in_tree: np.ndarray, is_first: np.ndarray) -> np.ndarray:
        """A purpose runs from "to exclude" to the next comma, request or test. Its number shows if it names a thing."""
        lexicon = self.lexicon
        is_aim = lexicon.among(lexicon.groups["aims"])[self.cues]
        opens = self.tokens.among(lexicon.clause_words["purpose"])[self.positions]
        opens &= self._ahead(is_aim, 1) | self._ahead(is_aim, 2) | self._ahead(is_aim, 3)
        closes = lexicon.among(lexicon.reach["after_purpose"])[self.cues] | self.tokens.among(",;.(")[self.positions]
        starts_phrase = opens | closes | is_first
        phrases = np.cumsum(starts_phrase) - 1
        names_thing = np.bincount(phrases, is_in_tree)[phrases] > 0
        return opens[starts_phrase][phrases] * (1 + opens + 2 * names_thing)

    def _lengths_of_time(self) -> np.ndarray:
        """1 for a unit of time, and 2 for the number or range before it."""
        names, positions = self.lexicon.names, self.positions
        is_count = (self.tokens.shapes[positions] == Shape.NUMBER) | (self.cues == names.index("number"))
        is_between = self._ahead(is_count, -1) & self._ahead(is_count, 1)
        is_count |= is_between & self.tokens.among(self.lexicon.range_words)[positions]
        is_length = self.cues == names.index("time_unit")
        for _ in range(3):
            is_length |= self._ahead(is_length, 1) & is_count
        return is_length * (1 + is_count)

    def _tree_types(self) -> np.ndarray:
        """Twice the place in TREE_TYPES of each token's entity, and 1 more in a finding that is present."""
        batch, types = self.features.batch, np.zeros(len(self.tokens), np.int64)
        is_wanted = np.zeros(len(batch.sentences.firsts), bool)
        is_wanted[self.which] = True
        entities = batch.tables["entities"].select(["report_key", "sentence_no", "start_char", "end_char", "type"])
        entities = entities.filter(is_wanted[batch.sentence_rows(entities)])
        firsts, ends = batch.ranges_of(entities)
        numbers = pc.index_in(entities["type"], pa.array(TREE_TYPES)).fill_null(0).to_numpy()
        types[spread(firsts, ends)[0]] = np.repeat(2 * numbers, ends - firsts)
        events = batch.tables["events"]
        is_present = events["is_present"].to_numpy() & events["attr_start"].is_valid().to_numpy()
        names = events.select(["report_key", "attr_start", "attr_end"])
        names = names.filter(is_present & is_wanted[batch.sentence_rows(events)])
        types[spread(*batch.ranges_of(names.rename_columns(["report_key", "start_char", "end_char"])))[0]] |= 1
        return types[self.positions]
