"""Scores from pairs of (gold, predicted). None stands for nothing marked."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

Pair = tuple[str | None, str | None]
RESAMPLES = 1000


class Score(NamedTuple):
    """Shares from 0 to 1, and the number of gold items."""

    precision: float
    recall: float
    f1: float
    support: int


class Tally:
    """Pairs in groups, such as patients, that are resampled together."""

    def __init__(self, groups: Sequence[Sequence[Pair]], unscored: Collection[str | None] = ()) -> None:
        self.confusion = Counter(pair for group in groups for pair in group)
        self.classes = sorted({name for pair in self.confusion for name in pair if name and name not in unscored})
        self.counts = np.zeros((len(groups), len(self.classes), 3))  # hits, gold, predicted
        for row, group in zip(self.counts, groups, strict=True):
            for (gold, predicted), count in Counter(group).items():
                if gold in self.classes:
                    row[self.classes.index(gold), :2] += count * (gold == predicted), count
                if predicted in self.classes:
                    row[self.classes.index(predicted), 2] += count

    def of(self, name: str | None = None) -> Score:
        """Of one class, or the micro average."""
        totals = self.counts.sum(axis=0)
        hits, gold, predicted = totals[np.array([name in (None, label) for label in self.classes], bool)].sum(axis=0)
        shares = hits / max(predicted, 1), hits / max(gold, 1), 2 * hits / max(gold + predicted, 1)
        return Score(float(shares[0]), float(shares[1]), float(shares[2]), int(gold))

    def f1(self, average: str) -> float:
        """The "micro" or the "macro" average."""
        return float(_f1(self.counts.sum(axis=0), average))

    def resampled(self, average: str) -> np.ndarray:
        """The same draws for any tally of as many groups, so that two models can be compared draw by draw."""
        size = len(self.counts)
        draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
        return _f1(np.tensordot(draws, self.counts, 1), average)

    def interval(self, average: str) -> tuple[float, float]:
        """The 95% bootstrap interval of F1."""
        low, high = np.percentile(self.resampled(average), [2.5, 97.5])
        return float(low), float(high)

    def kappa(self, scale: Sequence[str] | None = None) -> float:
        """Cohen's. With a scale, weighted by the distance along it."""
        names = list(scale or {name for pair in self.confusion for name in pair})
        seen = np.array([[self.confusion[a, b] for b in names] for a in names], float).reshape(len(names), len(names))
        costs = abs(np.subtract.outer(np.arange(len(names)), np.arange(len(names))))
        costs = costs if scale else np.sign(costs)
        by_chance = (costs * np.outer(seen.sum(axis=1), seen.sum(axis=0))).sum() / max(seen.sum(), 1)
        return float(1 - (costs * seen).sum() / by_chance) if by_chance else 1.0


def _f1(counts: np.ndarray, average: str) -> np.ndarray:
    """A macro average is over the classes that have gold items."""
    hits, gold, predicted = np.moveaxis(counts.sum(axis=-2, keepdims=True) if average == "micro" else counts, -1, 0)
    return (2 * hits / np.maximum(gold + predicted, 1)).sum(axis=-1) / np.maximum((gold > 0).sum(axis=-1), 1)
