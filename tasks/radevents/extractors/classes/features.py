"""What the report classifiers see of any set of a report's sentences."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.events.repeats import Repeats
from radevents.extractors.sections import BOILERPLATE, ORDER_SECTIONS
from radevents.learn.classifier import Channel
from radevents.learn.distinct import each_distinct
from radevents.learn.ranges import group_bounds

WORD = re.compile(r"[^\W\d_]+")
EVENT_COLUMNS = ("concept", "attr", "val", "loc", "laterality", "certainty", "change", "kind")


class Facts:
    """The facts and conclusions of lexicon.toml. A set of facts is held as bits, in the order of the file."""

    def __init__(self, lexicon: Mapping[str, Any]) -> None:
        groups = {name: set(words.split()) for name, words in lexicon["groups"].items()}
        self.facts = {
            name: {key: groups.get(value) or set(value.split()) for key, value in conditions.items()}
            for name, conditions in lexicon["facts"].items()
        }
        self.concepts = set().union(*(fact["concepts"] for fact in self.facts.values()))
        self.conclusions = {name: parts.split() for name, parts in lexicon["conclusions"].items()}
        self.words = set().union(*(fact.get("words", ()) for fact in self.facts.values()))
        self.bits = cache(self._bits)  # its keys are the lexicon's own words, never a report's
        self.features = [
            *self.facts,
            *(f"{a} & {no}{b}" for no in ("", "not ") for a in self.facts for b in self.facts),
        ]

    def _bits(self, concept: str, words: frozenset[str], side: str | None, level: str) -> int:
        event: dict[str, Any] = {"concepts": {concept}, "words": words, "sides": {side}, "certainties": {level}}
        return sum(
            1 << bit
            for bit, fact in enumerate(self.facts.values())
            if concept in fact["concepts"] and all(event[key] & wanted for key, wanted in fact.items())
        )

    def conclude(self, bits: int) -> list[str]:
        """The conclusions that follow from a set of facts."""
        holds = {name if bits >> bit & 1 else f"-{name}" for bit, name in enumerate(self.facts)}
        return [name for name, parts in self.conclusions.items() if holds.issuperset(parts)]

    def channel(self, sets: np.ndarray) -> Channel:
        """For each set of bits: the facts that hold, each with every other fact or its denial, and all together."""
        holds = (sets[:, None] >> np.arange(len(self.facts)) & 1).astype(bool)
        one, other = holds[:, :, None], holds[:, None, :]
        pairs = [part.reshape(len(sets), len(self.facts) ** 2) for part in (np.triu(one & other, 1), one & ~other)]
        items, ids = np.nonzero(np.hstack([holds, *pairs]))
        bounds = group_bounds(items, len(sets))
        ids = np.insert(ids, bounds[1:], len(self.features) + np.arange(len(sets)))
        bounds += np.arange(len(bounds))
        wholes = [" & ".join(compress(self.facts, row)) or "no fact" for row in holds.tolist()]
        return Channel(ids, [*self.features, *wholes], bounds[:-1], bounds[1:], weight=0.5)


class Features:
    """The words, events and facts of a batch's sentences, less those of the order and of boilerplate."""

    def __init__(self, batch: Batch, facts: Facts, is_read: np.ndarray) -> None:
        self.batch, self.facts = batch, facts
        self.doc_index = batch.tokens.doc_index[batch.sentences.firsts]
        is_order = pc.is_in(batch.tables["sentences"]["section"], pa.array(ORDER_SECTIONS)).to_numpy()
        self.is_finding = ~is_order & is_read[self.doc_index] & ~batch.has_role(*BOILERPLATE) & ~batch.is_unanswered
        # Under a heading or a lead-in, the same words may give other events.
        table = batch.tables["sentences"]
        has_context = pc.or_(table["heading_no"].is_valid(), table["lead_in_no"].is_valid()).to_numpy()
        self.repeats = Repeats(batch, np.flatnonzero(self.is_finding), np.cumsum(has_context) * has_context)
        events = batch.tables["events"]
        sentences, is_present = batch.sentence_rows(events), events["is_present"].to_numpy()
        is_named = events["concept"].is_valid().to_numpy()
        rows = np.flatnonzero(
            self.is_finding[sentences] & (is_named | (is_present & events["attr"].is_valid().to_numpy()))
        )
        rows = rows[np.argsort(sentences[rows], kind="stable")]
        # Of what is absent, only the concept counts.
        shown = pa.array(rows, mask=~is_present[rows])
        columns = [events[c].combine_chunks().take(rows if c == "concept" else shown) for c in EVENT_COLUMNS]
        described, which = each_distinct(self._describe, *columns)
        bounds = group_bounds(sentences[rows], len(self.doc_index))
        self._made: dict[object, dict[str, Channel]] = {}
        self.events = Channel.of_lists(features for features, _ in described).take(which).pooled(bounds)
        self.fact_bits = np.zeros(len(self.doc_index), np.int64)
        np.bitwise_or.at(self.fact_bits, sentences[rows], np.array([bits for _, bits in described], np.int64)[which])

    def _describe(
        self, concept: Any, attr: Any, val: Any, loc: Any, side: Any, level: Any, change: Any, kind: Any
    ) -> tuple[list[str], int]:
        if level is None:
            return [f"absent {concept}"], 0
        name = concept or attr.lower()
        values, places = WORD.findall((val or "").lower()), WORD.findall((loc or "").lower())
        features = [name, f"{kind} {'_'.join(values)}_{name}@{'_'.join(places)}"]
        features += [f"{name} {trait}" for trait in (*values, *places, side, level, change, kind) if trait]
        if name not in self.facts.concepts:
            return features, 0
        return features, self.facts.bits(name, frozenset(self.facts.words.intersection(values + places)), side, level)

    def of_findings(self, feature_set: str) -> dict[str, Channel]:
        """With each distinct sentence of findings as an item. All tasks share it."""
        if feature_set not in self._made:
            which = self.repeats.distinct_places
            self._made[feature_set] = self.channels(which, np.arange(len(which) + 1), feature_set)
        return self._made[feature_set]

    def of_reports(self, is_read: np.ndarray, feature_set: str, longest: int) -> dict[str, Channel]:
        """With each report as an item, of which only some sentences are read."""
        key = feature_set, is_read.tobytes()
        if key not in self._made:
            which = np.flatnonzero(is_read)
            bounds = group_bounds(self.doc_index[which], len(self.batch.reports))
            self._made[key] = self.channels(which, bounds, feature_set)
        return {n: c._replace(longest=longest) if n == "words" else c for n, c in self._made[key].items()}

    def channels(self, sentences: np.ndarray, bounds: np.ndarray, feature_set: str) -> dict[str, Channel]:
        """Each item is the sentences from one bound to the next."""
        tokens, channels = self.batch.tokens, {}
        if feature_set != "event":
            words = Channel(tokens.ids, tokens.forms, *self.batch.sentences.take(sentences), weight=0.3)
            channels["words"] = words.pooled(bounds)
        if feature_set != "baseline":
            bits = np.zeros(len(bounds) - 1, np.int64)
            np.bitwise_or.at(bits, np.repeat(np.arange(len(bits)), np.diff(bounds)), self.fact_bits[sentences])
            distinct, which = np.unique(bits, return_inverse=True)
            channels["events"] = self.events.take(sentences).pooled(bounds)._replace(weight=0.6)
            channels["facts"] = self.facts.channel(distinct).take(which)
            channels["conclusions"] = Channel.of_lists(map(self.facts.conclude, distinct.tolist()), weight=2.5).take(
                which
            )
        return channels
