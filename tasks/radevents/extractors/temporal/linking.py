"""Link pairs: by rule, else by one classifier for whether they are related and one for how."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from radevents.extractors.lesson import require_classes
from radevents.extractors.temporal import RELATIONS
from radevents.extractors.temporal.gold import COARSE, Gold, relations_of
from radevents.extractors.temporal.pairs import Pairs
from radevents.learn.classifier import Channels, Classifier

FEWEST_FIRINGS, LEAST_PRECISE = 5, 0.7
THRESHOLDS = (0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
FOLDS, FEWEST_NOTES = 3, 9  # for choosing among the thresholds
OVERLAP = RELATIONS.index("overlap")


class Stated(NamedTuple):
    """Links, the surest first."""

    rows: np.ndarray  # of first mention, second mention and relation
    rules: np.ndarray
    probabilities: np.ndarray  # of the class of three, given that the two are related
    sureness: np.ndarray  # the probability that a label states it

    def take(self, links: np.ndarray) -> "Stated":
        return Stated(*(column[links] for column in self))

    def above(self, order: float, overlap: float) -> "Stated":
        return self.take(self.sureness >= np.where(COARSE[self.rows[:, 2]] == OVERLAP, overlap, order))


@dataclass
class Linker:
    rules: Mapping[str, Mapping[str, Any]]
    related: Classifier
    relation: Classifier
    thresholds: tuple[float, float] = (0.2, 0.2)  # the least sureness for before or after, and for any overlap

    @classmethod
    def train(cls, pairs: Pairs, gold: Gold, rules: Mapping[str, Any]) -> Self:
        stated, closed = (relations_of(pairs.a, pairs.b, rows) for rows in (gold.stated, gold.closed))
        is_related, names = np.where(stated >= 0, "yes", "no"), np.array([*RELATIONS, None])[closed]
        require_classes("temporal", is_related)
        require_classes("temporal", names)
        notes = gold.notes(pairs.a)
        is_own, fired, kept = notes >= gold.first_own, pairs.by_rules(rules)[0], {}
        for name, rule in rules.items():
            agreed = names[(fired == name) & is_own & (closed >= 0)] == rule["relation"]
            if len(agreed) < FEWEST_FIRINGS or np.mean(agreed) >= LEAST_PRECISE:
                kept[name] = rule
        channels = pairs.channels(is_own if is_own.any() else None)
        strength = 0.01 if is_own.any() else 0.05  # a site's features stand twice, and its labels are less regular

        def fit(is_seen: np.ndarray) -> Self:
            """Closure brings back the pairs that labels leave out, so only how they are related is learned from them."""
            seen, linked = np.flatnonzero(is_seen), np.flatnonzero(is_seen & (closed >= 0))
            related = Classifier.train(_take(channels, seen), is_related[seen].tolist(), rarest=3, strength=strength)
            how = Classifier.train(_take(channels, linked), names[linked].tolist(), rarest=3, strength=3 * strength)
            return cls(kept, related, how)

        # Sites differ in how freely they link, so the thresholds are those that do best on notes held out in turn.
        linker, tried = fit(np.ones(len(notes), bool)), np.unique(notes[is_own] if is_own.any() else notes)
        folds = [np.isin(notes, tried[fold::FOLDS]) for fold in range(FOLDS)]
        if len(tried) < FEWEST_NOTES or any(
            len({*x[~held]} - {None}) < 2 for held in folds for x in (is_related, names)
        ):
            return linker
        found = [fit(~held).candidates(pairs, channels, np.flatnonzero(held), THRESHOLDS[0]) for held in folds]
        links, gold = Stated(*map(np.concatenate, zip(*found, strict=True))), gold.of_notes(tried)
        order, overlap = max(product(THRESHOLDS, repeat=2), key=lambda least: gold.agreement(links.above(*least).rows))
        return replace(linker, thresholds=(order, overlap))

    def link(self, pairs: Pairs) -> Stated:
        if not len(pairs.a):
            return Stated(np.zeros((0, 3), np.int64), np.zeros(0, object), np.zeros(0), np.zeros(0))
        channels = pairs.channels(np.ones(len(pairs.a), bool) if "own" in self.related.keys else None)
        return self.candidates(pairs, channels, np.arange(len(pairs.a)), min(self.thresholds)).above(*self.thresholds)

    def candidates(self, pairs: Pairs, channels: Channels, among: np.ndarray, least: float) -> Stated:
        """The best link for each of some pairs, if a rule gives one or the two are at least so likely to be related."""
        related = self.related.probabilities(_take(channels, among))[:, self.related.labels.index("yes")]
        names, ruled = pairs.by_rules(self.rules)
        is_likely = (related >= least) | (ruled[among] >= 0)
        among, related = among[is_likely], related[is_likely]
        likely, is_ruled = self.relation.probabilities(_take(channels, among)), ruled[among] >= 0
        # The ten ways to overlap share their evidence, so the class of three is chosen first.
        known = np.array([RELATIONS.index(name) for name in self.relation.labels])
        pooled = likely @ (COARSE[known, None] == COARSE[known])
        share = pooled.max(axis=1)
        best = known[(likely * (pooled >= share[:, None] - 1e-9)).argmax(axis=1)]
        rows = np.stack([pairs.a[among], pairs.b[among], np.where(is_ruled, ruled[among], best)], axis=1)
        links = Stated(rows, names[among], np.where(is_ruled, np.nan, share), np.where(is_ruled, 1, related * share))
        return links.take(np.argsort(-links.sureness, kind="stable"))

    def save(self, folder: Path) -> None:
        choices = {"rules": self.rules, "thresholds": self.thresholds}
        (folder / "links.json").write_text(json.dumps(choices), encoding="utf-8")
        self.related.save(folder / "related")
        self.relation.save(folder / "relation")

    @classmethod
    def load(cls, folder: Path) -> Self:
        choices = json.loads((folder / "links.json").read_text(encoding="utf-8"))
        related, relation = Classifier.load(folder / "related"), Classifier.load(folder / "relation")
        return cls(choices["rules"], related, relation, tuple(choices["thresholds"]))


def _take(channels: Channels, pairs: np.ndarray) -> Channels:
    return {name: channel.take(pairs) for name, channel in channels.items()}
