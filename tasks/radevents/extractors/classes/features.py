"""What the report classifiers see of any set of a report's sentences."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch
from radevents.extractors.rows import CACHED
from radevents.extractors.sections import BOILERPLATE, ORDER_SECTIONS
from radevents.learn.classifier import Channel
from radevents.learn.distinct import each_distinct
from radevents.learn.ranges import group_bounds
from radevents.learn.word_tables import Words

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
        self.conclusions = {name: self._needs(parts.split()) for name, parts in lexicon["conclusions"].items()}
        self.words = set().union(*(fact.get("words", ()) for fact in self.facts.values()))
        self.features = [
            *self.facts,
            *(f"{a} & {no}{b}" for no in ("", "not ") for a in self.facts for b in self.facts),
        ]
        self._allowed_by = lru_cache(CACHED)(self._facts_allowed_by)
        self.describe = lru_cache(CACHED)(self._describe)

    def _describe(
        self, concept: Any, attr: Any, val: Any, loc: Any, side: Any, level: Any, change: Any, kind: Any
    ) -> tuple[list[str], int]:
        """From the EVENT_COLUMNS of an event, its features and the facts that it makes true."""
        if level is None:
            return [f"absent {concept}"], 0
        name, values, places = concept or attr.lower(), _words_of(val), _words_of(loc)
        features = [f"{name} {trait}" for trait in (*values, *places, side, level, change, kind) if trait]
        features = [name, f"{kind} {'_'.join(values)}_{name}@{'_'.join(places)}", *features]
        if name not in self.concepts:
            return features, 0
        allowed = self._allowed_by
        by_words = allowed("words", *self.words.intersection(values + places))
        return features, allowed("concepts", name) & by_words & allowed("sides", side) & allowed("certainties", level)

    def _facts_allowed_by(self, condition: str, *given: str | None) -> int:
        """Those that have no such condition, or one that any of the given values meets."""
        facts = enumerate(self.facts.values())
        return sum([1 << bit for bit, fact in facts if condition not in fact or not fact[condition].isdisjoint(given)])

    def _needs(self, parts: list[str]) -> tuple[int, int]:
        """Of a conclusion, the facts that must hold, and those that must not."""
        bits = {name: 1 << bit for bit, name in enumerate(self.facts)}
        return sum(bits[p] for p in parts if p[0] != "-"), sum(bits[p[1:]] for p in parts if p[0] == "-")

    def conclude(self, sets: np.ndarray) -> Channel:
        """For each set of bits, the conclusions that follow."""
        needed, excluded = np.array(list(self.conclusions.values()), np.int64).reshape(-1, 2).T
        items, ids = np.nonzero(sets[:, None] & (needed | excluded) == needed)
        bounds = group_bounds(items, len(sets))
        return Channel(ids, list(self.conclusions), bounds[:-1], bounds[1:], weight=2.5)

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
        return Channel(ids, Words([*self.features, *wholes]), bounds[:-1], bounds[1:], weight=0.5)


class Features:
    """The words, events and facts of a batch's sentences, less those of the order and of boilerplate."""

    def __init__(self, batch: Batch, facts: Facts, is_read: np.ndarray) -> None:
        self.batch, self.facts = batch, facts
        self.doc_index, says_nothing = batch.report_of_sentence, batch.has_role(*BOILERPLATE) | batch.is_unanswered
        self.is_finding = is_read[self.doc_index] & ~batch.in_sections(*ORDER_SECTIONS) & ~says_nothing
        events = batch.tables["events"]
        sentences, is_present = batch.sentence_rows(events), events["is_present"].to_numpy()
        is_named = events["concept"].is_valid().to_numpy()
        rows = np.flatnonzero(
            self.is_finding[sentences] & (is_named | (is_present & events["attr"].is_valid().to_numpy()))
        )
        rows = rows[np.argsort(sentences[rows], kind="stable")]
        # Of what is absent, only the concept counts.
        shown = pa.array(rows, mask=~is_present[rows])
        traits = events.select(EVENT_COLUMNS[1:]).take(shown).columns
        columns = (column.combine_chunks() for column in (events["concept"].take(rows), *traits))
        described, which = each_distinct(facts.describe, *columns)
        bounds = group_bounds(sentences[rows], len(self.doc_index))
        self._made: dict[object, dict[str, Channel]] = {}
        distinct = Channel.of_lists([features for features, _ in described])
        self.events = distinct._replace(words=Words(distinct.words)).take(which).pooled(bounds)
        self.fact_bits = np.zeros(len(self.doc_index), np.int64)
        np.bitwise_or.at(self.fact_bits, sentences[rows], np.array([bits for _, bits in described], np.int64)[which])

    def of_findings(self, feature_set: str) -> dict[str, Channel]:
        """With each sentence of findings as an item. All tasks share it."""
        if feature_set not in self._made:
            which = np.flatnonzero(self.is_finding)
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
            channels["conclusions"] = self.facts.conclude(distinct).take(which)
        return channels


@lru_cache(CACHED)
def _words_of(text: str | None) -> tuple[str, ...]:
    return tuple(WORD.findall((text or "").lower()))
