"""Link pairs: by rule, else by one classifier for whether they are related and one for how."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from radevents.extractors.temporal import RELATIONS
from radevents.extractors.temporal.link_selection import choose
from radevents.extractors.temporal.pairs import Pairs
from radevents.extractors.training_data import require_classes
from radevents.learn.classifier import Channels, Classifier
from radevents.learn.ranges import group_bounds

FAINT = 0.02  # a pair that is less likely to be linked is not looked at again
FEWEST_FIRINGS, LEAST_PRECISE = 5, 0.7


class Stated(NamedTuple):
    """Links, the surest first."""

    rows: np.ndarray  # of first mention, second mention and relation
    rules: np.ndarray
    probabilities: np.ndarray


@dataclass
class Linker:
    """The rules that training kept, and the two classifiers."""

    rules: Mapping[str, Mapping[str, Any]]
    related: Classifier
    relation: Classifier

    @classmethod
    def train(
        cls,
        pairs: Pairs,
        is_stated: Sequence[bool],
        gold: Sequence[str | None],
        is_own: np.ndarray,
        rules: Mapping[str, Any],
    ) -> Self:
        """Closure brings back what labels leave out, so closed links teach how a pair is related, but not whether."""
        is_related = ["yes" if stated else "no" for stated in is_stated]
        require_classes("temporal", is_related)
        require_classes("temporal", gold)
        channels = pairs.channels(is_own if is_own.any() else None)
        linked = np.flatnonzero(np.array(gold, bool))
        strength = 0.01 if is_own.any() else 0.05  # a site's features stand twice, and its labels are less regular
        related = Classifier.train(channels, is_related, rarest=3, strength=strength)
        of_linked = _take(channels, linked)
        relation = Classifier.train(of_linked, [gold[n] for n in linked.tolist()], rarest=3, strength=3 * strength)
        fired, kept = pairs.by_rules(rules)[0], {}
        for name, rule in rules.items():
            agreed = [gold[n] == rule["relation"] for n in linked[(fired[linked] == name) & is_own[linked]]]
            if len(agreed) < FEWEST_FIRINGS or np.mean(agreed) >= LEAST_PRECISE:
                kept[name] = rule
        return cls(kept, related, relation)

    def link(self, pairs: Pairs) -> Stated:
        """Choose the links among the candidate pairs. Where a rule fires, it gives the relation."""
        if not len(pairs.a):
            return Stated(np.zeros((0, 3), np.int64), np.zeros(0, object), np.zeros(0))
        channels = pairs.channels(np.ones(len(pairs.a), bool) if "own" in self.related.keys else None)
        related = self.related.probabilities(channels)[:, self.related.labels.index("yes")]
        names, ruled = pairs.by_rules(self.rules)
        kept = np.flatnonzero((related >= FAINT) | (ruled >= 0))
        related, names, ruled = related[kept], names[kept], ruled[kept]
        likely = np.zeros((len(kept), len(RELATIONS)))
        likely[:, list(map(RELATIONS.index, self.relation.labels))] = self.relation.probabilities(_take(channels, kept))
        likely[ruled >= 0], related[ruled >= 0] = np.eye(len(RELATIONS))[ruled[ruled >= 0]], 1
        doc_index = pairs.passages.tokens.doc_index[pairs.mentions.spans.firsts]
        ends = np.stack([pairs.a, pairs.b], axis=1)[kept]
        chosen, relations, shares = choose(ends, related, likely, group_bounds(doc_index, doc_index[-1] + 1))
        return Stated(
            np.column_stack([ends[chosen], relations]), names[chosen], np.where(ruled[chosen] >= 0, np.nan, shares)
        )

    def save(self, folder: Path) -> None:
        """Write it into a model's folder."""
        (folder / "rules.json").write_text(json.dumps(self.rules), encoding="utf-8")
        self.related.save(folder / "related")
        self.relation.save(folder / "relation")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        rules = json.loads((folder / "rules.json").read_text(encoding="utf-8"))
        return cls(rules, Classifier.load(folder / "related"), Classifier.load(folder / "relation"))


def _take(channels: Channels, pairs: np.ndarray) -> Channels:
    return {name: channel.take(pairs) for name, channel in channels.items()}
