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

import numba
import numpy as np

from radevents.text.clues import clues_of, fold

ALPHABET = " abcdefghijklmnopqrstuvwxyz"
SYMBOLS = np.array([ALPHABET.index(fold(chr(byte))) for byte in range(256)], np.uint8)
SPACE, ENDS_CLUE = 0, len(ALPHABET)  # columns of the automaton
RECENT_TEXTS = 256  # a text is asked about several times in a row
END = sys.maxsize


class ClueIndex:
    """Finds the clues of some patterns in one pass, with an Aho-Corasick automaton that is built at first use."""

    def __init__(self, patterns: Sequence["Pattern"]) -> None:
        self.patterns = patterns
        self.candidates = lru_cache(RECENT_TEXTS)(self._candidates)

    def _candidates(self, text: str) -> bytearray:
        """For each pattern, whether the text holds a clue of it."""
        is_candidate, (states, owners) = bytearray(len(self.patterns)), self._automaton
        _scan(f" {text} ".encode("ascii", "replace"), states, owners, is_candidate)
        return is_candidate

    @cached_property
    def _automaton(self) -> tuple[np.ndarray, np.ndarray]:
        """A state is the start of a clue. Its row has the next state for each symbol, and whether a clue ends in it.

        Its row of the second array has a bit for each pattern with such a clue.
        """
        clues = [(clue, pattern.number) for pattern in self.patterns for clue in pattern.clues]
        starts = sorted({"", *(clue[: end + 1] for clue, _ in clues for end in range(len(clue)))}, key=len)
        state_of = {start: state for state, start in enumerate(starts)}
        # Small numbers keep the states in the processor's cache, on which the speed of a scan depends.
        states = np.zeros(
            (len(starts), len(ALPHABET) + 1), np.promote_types(np.uint16, np.min_scalar_type(len(starts)))
        )
        parents, symbols = [state_of[one[:-1]] for one in starts[1:]], [ALPHABET.index(one[-1]) for one in starts[1:]]
        states[parents, symbols] = np.arange(1, len(starts))
        ends, numbers = np.array([(state_of[clue], number) for clue, number in clues]).T
        owners = np.zeros((len(starts), len(self.patterns) // 64 + 1), np.int64)
        np.bitwise_or.at(owners, (ends, numbers // 64), 1 << numbers % 64)
        _add_fallbacks(states, owners)
        states[:, ENDS_CLUE] = owners.any(axis=1)
        after_space = np.flatnonzero([start.endswith(" ") for start in starts])
        states[after_space, SPACE] = after_space  # so that a run of spaces reads as one
        return states, owners


class Pattern:
    """Gives the answers of its `regex`, by the methods of the same names. Make one with `compile_pattern`."""

    def __init__(self, regex: re.Pattern[str], number: int) -> None:
        self.regex, self.number, self.pattern = regex, number, regex.pattern
        self.match, self.fullmatch = regex.match, regex.fullmatch  # they try one place only, which is quick

    @cached_property
    def clues(self) -> set[str]:
        """Every match holds one of these."""
        return clues_of(self.regex)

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


@numba.njit(cache=True)
def _add_fallbacks(states: np.ndarray, owners: np.ndarray) -> None:
    """Let each state also do what its longest ending that is a state does. Shorter states come first."""
    fallbacks = np.zeros(len(states), np.int32)
    for state in range(1, len(states)):
        for block in range(owners.shape[1]):
            owners[state, block] |= owners[fallbacks[state], block]
        for symbol in range(ENDS_CLUE):
            if states[state, symbol]:
                fallbacks[states[state, symbol]] = states[fallbacks[state], symbol]
            else:
                states[state, symbol] = states[fallbacks[state], symbol]


@numba.njit(cache=True)
def _scan(text: bytes, states: np.ndarray, owners: np.ndarray, is_candidate: bytearray) -> None:
    state, ends, count = np.uint32(0), np.empty(len(text) + 1, np.uint32), np.uint64(0)
    for byte in text:  # with no branch, which the processor could not foresee
        state = np.uint32(states[state, SYMBOLS[byte]])
        ends[count] = state
        count += np.uint64(states[state, ENDS_CLUE])
    for block in range(owners.shape[1]):
        bits = 0
        for at in range(count):
            bits |= owners[ends[at], block]
        for bit in range(min(64, len(is_candidate) - 64 * block) if bits else 0):
            is_candidate[np.uint64(64 * block + bit)] = bits >> bit & 1
