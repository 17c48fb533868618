"""Word lists, read from TOML: each key names a class, and its value lists words, with _ for a space in a phrase."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

import numba
import numpy as np

from radevents.learn.word_tables import WordTable
from radevents.text.tokens import Gap, Tokens


def read_toml(path: Path) -> dict[str, Any]:
    """With or without a byte order mark."""
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def misspellings(word: str) -> set[str]:
    """The word with one letter after its first added, dropped, changed, or swapped with the next."""
    cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    dropped = {head + tail[1:] for head, tail in cuts}
    swapped = {head + tail[1:2] + tail[:1] + tail[2:] for head, tail in cuts}
    typed = {head + letter + tail[skip:] for head, tail in cuts for letter in ascii_lowercase for skip in (0, 1)}
    return (dropped | swapped | typed) - {word}


class Phrases(NamedTuple):
    """Ranges of tokens, each with its class as an index into a lexicon's names."""

    firsts: np.ndarray
    ends: np.ndarray
    classes: np.ndarray


class Lexicon:
    """Finds the longest phrase at each place, in any letter case. A phrase in two classes belongs to the first."""

    def __init__(
        self, classes: Mapping[str, str], often_misspelt: Iterable[str] = (), spans_stops: bool = False
    ) -> None:
        """With spans_stops, a phrase runs on over an abbreviation's full stop, as in "no signif. change"."""
        self.names, self._spans_stops = ["", *classes], spans_stops
        entries = [(entry, n) for n, listed in enumerate(classes.values(), 1) for entry in listed.split()]
        tokens = Tokens([entry.replace("_", " ") for entry, _ in entries])
        self._words = {word: n for n, word in enumerate(dict.fromkeys([*tokens.lower, "."]), 1)}
        words = [self._words[tokens.lower[word]] for word in tokens.ids.tolist()]
        steps: dict[int, int] = {}
        class_at: dict[int, int] = {}
        for (_, number), start, end in zip(entries, tokens.bounds.tolist(), tokens.bounds[1:].tolist(), strict=False):
            node = 0
            for word in words[start:end]:
                node = steps.setdefault(node << 32 | word, len(steps) + 1)
            class_at.setdefault(node, number)
        self._steps = np.array(sorted(steps), np.int64)
        self._targets = np.array([steps[step] for step in sorted(steps)], np.int32)
        self._first = np.array([steps.get(word, 0) for word in range(len(self._words) + 1)], np.int32)
        self._classes = np.array([class_at.get(node, 0) for node in range(len(steps) + 1)], np.int32)
        known = [word for word in often_misspelt if word in self._words]
        self._words = {typo: self._words[word] for word in known for typo in misspellings(word)} | self._words
        self._table = WordTable(self._words)

    @property
    def vocabulary(self) -> list[str]:
        """The words of all the phrases."""
        return list(self._words)

    def find(self, tokens: Tokens, breaks: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each token's class as an index into names, and the length of the phrase that starts at it, or 0."""
        return _by_token(*self.phrases_in(tokens, breaks), len(tokens))

    def phrases_in(self, tokens: Tokens, breaks: np.ndarray | None = None) -> Phrases:
        """In the order of the text. No phrase crosses a break, which by default is a blank line."""
        words, stop = self._table.of(tokens.lower), self._words["."] if self._spans_stops else -1
        breaks = tokens.gaps >= Gap.BLANK_LINE.value if breaks is None else breaks
        return Phrases(*_find(tokens.ids, words, breaks, stop, self._first, self._steps, self._targets, self._classes))


@numba.njit(cache=True)
def _find(
    ids: np.ndarray,
    words: np.ndarray,
    breaks: np.ndarray,
    stop: int,
    first: np.ndarray,
    steps: np.ndarray,
    targets: np.ndarray,
    classes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    first_of_word, openers, opener_count = first[words], np.empty(len(ids) + 1, np.int32), 0
    for token in range(len(ids)):  # with no branch, since few tokens can start a phrase
        openers[opener_count] = token
        opener_count += first_of_word[np.uint32(ids[token])] > 0
    phrases, count, reached = np.empty((3, opener_count), np.int64), 0, 0
    for start in openers[:opener_count]:
        if start < reached:
            continue
        node, at = first_of_word[ids[start]], start + 1
        best, end = classes[node], at
        while at < len(ids) and not breaks[at] and words[ids[at]]:
            word = words[ids[at]]
            step = np.int64(node) << 32 | word
            place, at = np.searchsorted(steps, step), at + 1
            if place < len(steps) and steps[place] == step:
                node = targets[place]
                if classes[node]:
                    best, end = classes[node], at
            elif word != stop:
                break
        if best:
            phrases[0, count], phrases[1, count], phrases[2, count] = start, end, best
            count, reached = count + 1, end
    return phrases[0, :count], phrases[1, :count], phrases[2, :count]


@numba.njit(cache=True)
def _by_token(firsts: np.ndarray, ends: np.ndarray, classes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    kinds, lengths = np.zeros(size, np.int32), np.zeros(size, np.int32)
    for phrase in range(len(firsts)):
        lengths[firsts[phrase]] = ends[phrase] - firsts[phrase]
        for at in range(firsts[phrase], ends[phrase]):
            kinds[at] = classes[phrase]
    return kinds, lengths
