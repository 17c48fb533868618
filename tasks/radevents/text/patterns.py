"""Regular expressions that are tried only on a text that holds one of their clues.

Rules search each sentence for many patterns, and nearly all searches fail, slowly. So one pass over a text finds the
clues of all patterns at once (see clues.py), and a pattern with no clue in the text answers without a search.
"""

import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import compress
from operator import itemgetter
from typing import Any

import numba
import numpy as np

from radevents.learn.classifier import SCATTER
from radevents.text.clues import clues_of, fold

ALPHABET = " abcdefghijklmnopqrstuvwxyz"
SPACE, SYMBOL_BITS = 1, 5  # symbols count from 1, so that a key also shows its length
SYMBOLS = np.array([SPACE + ALPHABET.index(fold(chr(byte))) for byte in range(256)], np.uint8)
KEY_LENGTHS = (3, 4, 5, 6, 8, 11)  # a clue is cut to one of these, since each costs a look-up for each character
KEY_MASKS = tuple((1 << SYMBOL_BITS * length) - 1 for length in KEY_LENGTHS)
FILTER_BITS = 18
RECENT_TEXTS = 256  # a text is asked about several times in a row
END = sys.maxsize


class ClueIndex:
    """Finds the clues of some patterns in one pass over a text. Its table is built at first use."""

    def __init__(self, patterns: Sequence["Pattern"]) -> None:
        self.patterns = patterns
        self.candidates = lru_cache(RECENT_TEXTS)(self._candidates)

    def _candidates(self, text: str) -> bytearray:
        """For each pattern, whether the text holds a clue of it."""
        always, bloom_filter, table = self._table
        is_candidate = bytearray(always)
        _scan(f" {text} ".encode("ascii", "replace"), bloom_filter, table, is_candidate)
        return is_candidate

    def any_candidate(self, letters: bytes, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """For each span of a text that has a byte for each character, whether it holds a clue of any pattern."""
        always, bloom_filter, table = self._table
        return _scan_spans(np.frombuffer(letters, np.uint8), starts, ends, bloom_filter, table, len(always)) | any(
            always
        )

    @cached_property
    def _table(self) -> tuple[bytes, np.ndarray, np.ndarray]:
        """The patterns with a clue too short to tell, a bit for each key's hash, and a hash table of key and pattern.

        The bits are few enough to stay in the processor's cache, and spare nearly all visits to the table.
        """
        always = bytes(0 in pattern.keys for pattern in self.patterns)
        entries = [(key, one.number) for one in self.patterns if not always[one.number] for key in one.keys]
        bloom_filter = np.zeros(1 << FILTER_BITS - 3, np.uint8)
        table = np.zeros((2 << len(entries).bit_length(), 2), np.int64)
        _fill(np.array(entries, np.int64).reshape(-1, 2), bloom_filter, table)
        return always, bloom_filter, table


class Pattern:
    """Gives the answers of its `regex`, by the methods of the same names. Make one with `compile_pattern`."""

    def __init__(self, regex: re.Pattern[str], number: int) -> None:
        self.regex, self.number, self.pattern = regex, number, regex.pattern
        self.match, self.fullmatch = regex.match, regex.fullmatch  # they try one place only, which is quick

    @cached_property
    def keys(self) -> set[int]:
        """The start of each of its clues as a number, or 0 for one that is too short."""
        return set(map(_key_of, clues_of(self.regex)))

    def may_match(self, text: str) -> bool:
        """False if it surely matches neither the text nor any run of its whole words."""
        return bool(_index.candidates(text)[self.number])

    def search(self, text: str, start: int = 0, end: int = END) -> re.Match[str] | None:
        """The first match."""
        return self.regex.search(text, start, end) if _index.candidates(text[start:end])[self.number] else None

    def finditer(self, text: str, start: int = 0, end: int = END) -> Iterable[re.Match[str]]:
        """All matches."""
        return self.regex.finditer(text, start, end) if _index.candidates(text[start:end])[self.number] else ()

    def sub(self, replacement: str, text: str) -> str:
        """The text with each match replaced."""
        return self.regex.sub(replacement, text) if _index.candidates(text)[self.number] else text

    def split(self, text: str, most_cuts: int = 0) -> list[str]:
        """The text's pieces between the matches."""
        return self.regex.split(text, most_cuts) if _index.candidates(text)[self.number] else [text]


class NamedPatterns:
    """Some patterns in their order of precedence."""

    def __init__(self, patterns: Mapping[str, Pattern]) -> None:
        self._named = [(name, pattern.regex) for name, pattern in patterns.items()]
        self._pick = itemgetter(*(pattern.number for pattern in patterns.values()), 0, 0)  # always gives a tuple

    def names_in(self, text: str) -> list[str]:
        """Those that match."""
        return [name for name, regex in self._candidates(text) if regex.search(text)]

    def find(self, text: str, start: int = 0, end: int = END) -> Iterator[tuple[str, re.Match[str]]]:
        """The matches from left to right, without overlap. Of two that start at one place, the first pattern wins."""
        ahead = [(name, regex.search(text, start, end)) for name, regex in self._candidates(text[start:end])]
        while matches := [(name, match) for name, match in ahead if match]:
            name, first = min(matches, key=lambda pair: pair[1].start())
            yield name, first
            if (start := max(first.end(), first.start() + 1)) > min(end, len(text)):
                return
            ahead = [(name, m if m.start() >= start else m.re.search(text, start, end)) for name, m in matches]

    def _candidates(self, text: str) -> Iterator[tuple[str, re.Pattern[str]]]:
        return compress(self._named, self._pick(_index.candidates(text))) if self._named else iter(())


def compile_pattern(source: str, flags: int = 0) -> Pattern:
    """As re.compile. The same source gives the same Pattern, so that loading a model again adds nothing."""
    global _index
    with _COMPILING:
        if (source, flags) not in _COMPILED:
            _COMPILED[source, flags] = Pattern(re.compile(source, flags), len(_COMPILED))
            _index = ClueIndex(list(_COMPILED.values()))
        return _COMPILED[source, flags]


_COMPILED: dict[tuple[str, int], Pattern] = {}
_COMPILING = threading.Lock()  # the workbench loads models in one thread while it answers in another
_index = ClueIndex([])


def _key_of(clue: str) -> int:
    key = 0
    for character in clue[: max((length for length in KEY_LENGTHS if length <= len(clue)), default=0)]:
        key = key << SYMBOL_BITS | SPACE + ALPHABET.index(character)
    return key


@numba.njit(cache=True)
def _hash(key: int) -> np.uint64:
    return np.uint64(key * SCATTER) >> np.uint64(64 - FILTER_BITS)


@numba.njit(cache=True)
def _fill(entries: np.ndarray, bloom_filter: np.ndarray, table: np.ndarray) -> None:
    """Each entry takes the slot that its key hashes to, or the next free one."""
    for entry in range(len(entries)):
        bit = np.int64(_hash(entries[entry, 0]))
        bloom_filter[bit >> 3] |= 1 << (bit & 7)
        slot = bit & len(table) - 1
        while table[slot, 0]:
            slot = slot + 1 & len(table) - 1
        table[slot, 0], table[slot, 1] = entries[entry, 0], entries[entry, 1]


@numba.njit(cache=True)
def _scan(text: Any, bloom_filter: np.ndarray, table: np.ndarray, is_candidate: Any) -> None:
    keys, count, recent = np.empty(len(KEY_MASKS) * len(text) + 1, np.int64), np.uint64(0), 0
    for byte in text:
        if SYMBOLS[byte] == SPACE and recent & (1 << SYMBOL_BITS) - 1 == SPACE:
            continue
        recent = recent << SYMBOL_BITS | SYMBOLS[byte]
        for mask in KEY_MASKS:  # with no branch, which the processor could not foresee
            keys[count], bit = recent & mask, _hash(recent & mask)
            count += np.uint64(bloom_filter[bit >> np.uint64(3)] >> (bit & np.uint64(7)) & np.uint64(1))
    for at in range(count):
        slot = np.int64(_hash(keys[at])) & len(table) - 1
        while table[slot, 0]:
            if table[slot, 0] == keys[at]:
                is_candidate[table[slot, 1]] = 1
            slot = slot + 1 & len(table) - 1


@numba.njit(cache=True)
def _scan_spans(
    letters: np.ndarray, starts: np.ndarray, ends: np.ndarray, bloom_filter: np.ndarray, table: np.ndarray, count: int
) -> np.ndarray:
    holds_clue, is_candidate = np.zeros(len(starts), np.bool_), np.zeros(count, np.uint8)
    padded = np.empty(len(letters) + 2, np.uint8)
    for span in range(len(starts)):
        length = max(0, min(ends[span], len(letters)) - starts[span])
        for at in range(length):
            padded[np.uint64(at + 1)] = letters[np.uint64(starts[span] + at)]
        padded[0] = padded[length + 1] = 0
        _scan(padded[: length + 2], bloom_filter, table, is_candidate)
        for number in range(count):
            holds_clue[span], is_candidate[number] = holds_clue[span] or is_candidate[number], 0
    return holds_clue
