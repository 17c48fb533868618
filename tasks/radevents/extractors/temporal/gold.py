"""The labelled links that the linker learns from, and how well other links agree with them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from radevents.extractors.temporal import RELATIONS, THREE_CLASSES
from radevents.extractors.temporal.closure import close, close_links, forwards
from radevents.text.labels import Label

COARSE = np.array([RELATIONS.index(THREE_CLASSES[name]) for name in RELATIONS])


class Gold(NamedTuple):
    stated: np.ndarray  # rows of first mention, second mention and relation, less those that contradict others
    closed: np.ndarray  # the same, with what follows from them
    bounds: np.ndarray  # where each note's mentions start
    first_own: int  # the first note that is the site's

    @classmethod
    def of(cls, labels: Sequence[Label], bounds: np.ndarray, first_own: int) -> Self:
        stated: list[tuple[int, int, int]] = []
        inferred: list[tuple[int, int, int]] = []
        for label, first in zip(labels, bounds.tolist(), strict=False):
            links = label.flat()[1]
            following, contradictions = close_links(links)
            for rows, some in ((stated, [k for k in links if k not in contradictions]), (inferred, following)):
                rows += [(first + k.head, first + k.child, RELATIONS.index(k.type)) for k in map(forwards, some)]
        closed = np.array(stated + inferred, np.int64).reshape(-1, 3)
        return cls(closed[: len(stated)], closed, bounds, first_own)

    def notes(self, mentions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.bounds, mentions, "right") - 1

    def of_notes(self, notes: np.ndarray) -> Self:
        stated, closed = (rows[np.isin(self.notes(rows[:, 0]), notes)] for rows in (self.stated, self.closed))
        return self._replace(stated=stated, closed=closed)

    def agreement(self, rows: np.ndarray) -> float:
        """The mean of the F1 of stated links and that of closed ones, in three classes."""
        closed = np.concatenate([rows, close(rows, self.bounds).inferred])
        return (self._f1(rows, self.stated) + self._f1(closed, self.closed)) / 2

    def _f1(self, found: np.ndarray, gold: np.ndarray) -> float:
        one, other = ((x[:, 0] * self.bounds[-1] + x[:, 1]) * len(RELATIONS) + COARSE[x[:, 2]] for x in (found, gold))
        return 2 * int(np.isin(one, other).sum()) / max(len(one) + len(other), 1)


def relations_of(a: np.ndarray, b: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The relation that some links give each pair, or -1. Of two, the first counts."""
    known = {(one, other): relation for one, other, relation in rows[::-1].tolist()}
    return np.array([known.get(pair, -1) for pair in zip(a.tolist(), b.tolist(), strict=True)], np.int64)
