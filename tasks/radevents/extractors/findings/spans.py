"""Many short texts at once, and a sieve that spares a pattern the texts in which it cannot match."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radevents.learn.ranges import bounds_of
from radevents.text.patterns import ClueIndex, Pattern


class Spans(NamedTuple):
    """Spans of one long text. `letters` has a byte for each of its characters, for compiled loops to read."""

    text: str
    letters: bytes
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str], padding: str = "") -> "Spans":
        """Some texts end to end, with some padding between them."""
        lengths, text = np.fromiter(map(len, texts), np.int64, len(texts)), padding.join(texts).replace("\n", " ")
        starts = bounds_of(lengths + len(padding))[:-1]
        return cls(text, text.encode("ascii", "replace"), starts, starts + lengths)

    def at(self, starts: np.ndarray, ends: np.ndarray) -> "Spans":
        """Other spans of the same text."""
        return Spans(self.text, self.letters, starts.astype(np.int64), ends.astype(np.int64))

    def take(self, which: np.ndarray) -> "Spans":
        """Some of the spans."""
        return Spans(self.text, self.letters, self.starts[which], self.ends[which])

    def texts(self) -> list[str]:
        """The text of each span."""
        text = self.text
        return [text[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]


class Sieve:
    """Passes the texts that hold a clue of one of some patterns. See text/clues.py."""

    def __init__(self, *patterns: re.Pattern[str]) -> None:
        self._clues = ClueIndex([Pattern(pattern, number) for number, pattern in enumerate(patterns)])

    def passes(self, spans: Spans) -> np.ndarray:
        """For each span, False if none of the patterns can match in it."""
        return self._clues.any_candidate(spans.letters, spans.starts, spans.ends)
