"""Read a sentence only once, in a batch and from batch to batch. Templates and stock phrases make most of them repeats.

Sentences are told apart by a 64-bit fingerprint. What is kept is numbers alone, in memory, and within a fixed size.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numba
import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events.readings import Readings
from radevents.learn.classifier import SCATTER
from radevents.text.tokens import Shape, Tokens

MOST_BYTES = 32 << 20  # about 130,000 sentences
DIGITS = re.compile(r"\d+")


class Fingerprints:
    """Sentences are alike when their words, letter case and spacing are. Numbers that no list names are all alike."""

    def __init__(self, listed: Iterable[str]) -> None:
        self.listed_numbers = frozenset(DIGITS.findall(" ".join(listed)))

    def of(self, tokens: Tokens, sentences: Ranges, circumstances: Sequence[np.ndarray]) -> np.ndarray:
        """Each sentence's fingerprint, which also covers these numbers of it. It holds only within this process."""
        words = tokens.lower
        hashes = np.fromiter(map(hash, words), np.int64, len(words))
        is_number = np.zeros(len(words), bool)
        is_number[tokens.ids[tokens.shapes == Shape.NUMBER.value]] = True
        for word in is_number.nonzero()[0].tolist():
            if self.listed_numbers.isdisjoint(DIGITS.findall(words[word])):
                hashes[word] = hash((tokens.forms[word],))
        numbers = np.array(circumstances, np.int64)
        return _fingerprints(hashes, tokens.ids, tokens.shapes, tokens.gaps, sentences.firsts, sentences.ends, numbers)


class _Kept(NamedTuple):
    fingerprints: np.ndarray  # ascending
    places: np.ndarray  # of each in the readings
    readings: Readings


class SentenceMemory:
    """The readings of earlier sentences. Once it is full, it keeps only those that the latest batch had."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self.most_bytes = most_bytes
        self._kept = self._nothing = _Kept(np.zeros(0, np.int64), np.zeros(0, np.int64), Readings.empty())

    def __len__(self) -> int:
        return len(self._kept.readings)

    def recall(self, fingerprints: np.ndarray, read: Callable[[np.ndarray], Readings]) -> Readings:
        """A reading for each fingerprint. `read` gets the places of those that must be read, in ascending order."""
        known, known_places, readings = self._kept  # it is replaced and never changed, so threads can share it
        distinct, firsts, which = np.unique(fingerprints, return_index=True, return_inverse=True)
        at = known.searchsorted(distinct)
        is_new = known.searchsorted(distinct, "right") == at
        places = np.zeros(len(distinct), np.int64)
        places[~is_new] = known_places[at[~is_new]]
        if not is_new.any():
            return readings.take(places[which])
        unread = np.sort(firsts[is_new])
        places[is_new] = len(readings) + unread.searchsorted(firsts[is_new])
        readings = Readings.joined([readings, read(unread)])
        if readings.size_in_bytes <= self.most_bytes:
            known = np.insert(known, at[is_new], distinct[is_new])
            self._kept = _Kept(known, np.insert(known_places, at[is_new], places[is_new]), readings)
        else:
            latest = _Kept(distinct, np.arange(len(distinct)), readings.take(places))
            self._kept = latest if latest.readings.size_in_bytes <= self.most_bytes else self._nothing
        return readings.take(places[which])


@numba.njit(cache=True)
def _fingerprints(
    hashes: np.ndarray,
    ids: np.ndarray,
    shapes: np.ndarray,
    gaps: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    circumstances: np.ndarray,
) -> np.ndarray:
    def mixed(fingerprint: int, number: int) -> int:
        fingerprint = (fingerprint + number + 1) * SCATTER
        return (fingerprint ^ fingerprint >> 32 & 0xFFFFFFFF) * SCATTER

    fingerprints = np.empty(len(firsts), np.int64)
    for sentence in range(len(firsts)):
        fingerprint = 0
        for column in range(len(circumstances)):
            fingerprint = mixed(fingerprint, circumstances[column, sentence])
        for token in range(firsts[sentence], ends[sentence]):
            gap = gaps[token] if token > firsts[sentence] else 0
            fingerprint = mixed(fingerprint, hashes[ids[token]] + 8 * np.int64(gap) + np.int64(shapes[token]))
        fingerprints[sentence] = fingerprint
    return fingerprints
