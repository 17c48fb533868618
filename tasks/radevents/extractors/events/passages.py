"""Some sentences as one lower-case text, so that a pattern is tried once on each distinct piece of them."""

import re
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from radevents.learn.ranges import bounds_of

BETWEEN_SENTENCES = "\0"  # which no pattern takes for a letter or a space


class Passages:
    """Sentence n is text[starts[n]:ends[n]]."""

    def __init__(self, sentences: Sequence[str]) -> None:
        # The dotted capital I is the one letter whose lower case is longer, which would shift the offsets.
        self.text = BETWEEN_SENTENCES.join(sentences).replace("\n", " ").replace("\u0130", "i").lower()
        bounds = bounds_of(np.fromiter(map(len, sentences), np.int64, len(sentences)) + 1)
        self.starts, self.ends = bounds[:-1], bounds[1:] - 1

    def sentence_at(self, places: np.ndarray) -> np.ndarray:
        """The sentence that each of some places lies in."""
        return self.starts.searchsorted(places, "right") - 1

    def find(self, pattern: re.Pattern[str], starts: np.ndarray) -> list[re.Match[str]]:
        """The matches from each of some places to the end of its sentence."""
        ends = self.ends[self.sentence_at(starts)]
        return list(chain.from_iterable(map(pattern.finditer, repeat(self.text), starts.tolist(), ends.tolist())))

    def read(
        self,
        reader: Callable[[str], Any],
        starts: np.ndarray,
        ends: np.ndarray,
        where: np.ndarray | None = None,
        kind: type = int,
    ) -> np.ndarray:
        """What a function makes of each piece of the text. It is 0 for the pieces that `where` leaves out."""
        answers: np.ndarray = np.zeros(len(starts), kind)
        text = self.text
        rows = np.arange(len(starts)) if where is None else where.nonzero()[0]
        if len(rows):
            pieces = [text[start:end] for start, end in zip(starts[rows].tolist(), ends[rows].tolist(), strict=True)]
            distinct = set(pieces)
            answer_to = dict(zip(distinct, map(kind, map(reader, distinct)), strict=True))
            answers[rows] = np.fromiter(map(answer_to.__getitem__, pieces), kind, len(pieces))
        return answers

    def holds(
        self, test: Callable[[str], Any], starts: np.ndarray, ends: np.ndarray, where: np.ndarray | None = None
    ) -> np.ndarray:
        """Whether each piece passes a test, such as a pattern's `search`."""
        return self.read(test, starts, ends, where, bool)
