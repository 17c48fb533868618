"""Link pairs: by rule, else by one classifier for whether they are related and one for how."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from radevents.extractors.lesson import require_classes
from radevents.extractors.temporal import RELATIONS, THREE_CLASSES
from radevents.extractors.temporal.pairs import Pairs
from radevents.learn.classifier import Classifier

LEAST_LIKELY = 0.4
FEWEST_FIRINGS, LEAST_PRECISE = 5, 0.7


class Stated(NamedTuple):
    """Links, the surest first."""

    rows: np.ndarray  # of first mention, second mention and relation
    rules: np.ndarray
    probabilities: np.ndarray


@dataclass
class Linker:
    rules: Mapping[str, Mapping[str, Any]]
    related: Classifier
    relation: Classifier

    @classmethod
    def train(cls, pairs: Pairs, gold: Sequence[str | None], is_own: np.ndarray, rules: Mapping[str, Any]) -> Self:
        is_related = ["yes" if name else "no" for name in gold]
        require_classes("temporal", is_related)
        require_classes("temporal", gold)
        channels = pairs.channels(is_own if is_own.any() else None)
        linked = np.flatnonzero(np.array(gold, bool))
        strength = 0.005 if is_own.any() else 0.05  # a site's features stand twice, and its labels are less regular
        related = Classifier.train(channels, is_related, rarest=3, strength=strength)
        of_linked = {name: channel.take(linked) for name, channel in channels.items()}
        relation = Classifier.train(of_linked, [gold[n] for n in linked.tolist()], rarest=3, strength=3 * strength)
        fired, kept = pairs.by_rules(rules)[0], {}
        for name, rule in rules.items():
            agreed = [gold[n] == rule["relation"] for n in linked[(fired[linked] == name) & is_own[linked]]]
            if len(agreed) < FEWEST_FIRINGS or np.mean(agreed) >= LEAST_PRECISE:
                kept[name] = rule
        return cls(kept, related, relation)

    def link(self, pairs: Pairs) -> Stated:
        if not len(pairs.a):
            return Stated(np.zeros((0, 3), np.int64), np.zeros(0, object), np.zeros(0))
        channels = pairs.channels(np.ones(len(pairs.a), bool) if "own" in self.related.keys else None)
        related = self.related.probabilities(channels)[:, self.related.labels.index("yes")]
        likely = self.relation.probabilities(channels) * related[:, None]
        # The ten ways to overlap share their evidence, so the class of three is chosen first.
        coarse = np.array([THREE_CLASSES[name] for name in self.relation.labels])
        pooled = likely @ (coarse[:, None] == coarse)
        sureness = pooled.max(axis=1)
        best = (likely * (pooled >= sureness[:, None] - 1e-9)).argmax(axis=1)
        names, ruled = pairs.by_rules(self.rules)
        relations = np.where(ruled >= 0, ruled, np.array([RELATIONS.index(n) for n in self.relation.labels])[best])
        sureness[ruled >= 0] = 1
        chosen = np.flatnonzero(sureness >= LEAST_LIKELY)
        chosen = chosen[np.argsort(-sureness[chosen], kind="stable")]
        rows = np.stack([pairs.a, pairs.b, relations], axis=1)[chosen]
        return Stated(rows, names[chosen], np.where(ruled >= 0, np.nan, sureness)[chosen])

    def save(self, folder: Path) -> None:
        (folder / "rules.json").write_text(json.dumps(self.rules), encoding="utf-8")
        self.related.save(folder / "related")
        self.relation.save(folder / "relation")

    @classmethod
    def load(cls, folder: Path) -> Self:
        rules = json.loads((folder / "rules.json").read_text(encoding="utf-8"))
        return cls(rules, Classifier.load(folder / "related"), Classifier.load(folder / "relation"))
