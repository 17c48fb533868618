"""Find the anatomical terms in many texts at once, and look up the organs and sites that each text names.

A word is a run of letters or of digits. Punctuation and letter case do not count, and the longest term wins.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from string import ascii_lowercase, digits
from typing import Any, NamedTuple

import numba
import numpy as np

from radevents.extractors.events import SIDES
from radevents.extractors.findings.spans import Spans
from radevents.learn.ranges import bounds_of

WORD = re.compile(r"[a-z]+|\d+")
NAME, HINT, PART = STRENGTHS = ("names", "hints", "parts")
ALPHABET = " " + ascii_lowercase + digits
SYMBOLS = np.array([max(0, ALPHABET.find(chr(byte).lower())) for byte in range(256)], np.uint8)
KINDS = (SYMBOLS > 0).astype(np.uint8) + (ALPHABET.index("0") <= SYMBOLS)  # 1 for a letter, and 2 for a digit
WORD_END, TERM = 0, len(ALPHABET)  # columns of the trie
DEAD_END, ROOT = 0, 1  # and two of its rows
IGNORED = -1  # as a term: a phrase that only looks like anatomy
ANY_ORGAN = -1  # as a set
NOT_NAMED = -1


class Terms(NamedTuple):
    """The terms of the anatomy data file, numbered from 1."""

    trie: np.ndarray  # [state, symbol]: the next state, and in the last column the term that ends here
    organs: np.ndarray  # [term, strength]: the organ that it names, and the one that it hints at
    bounds: np.ndarray  # of each term's rows among its meanings
    meanings: np.ndarray  # the site, its organ, and a bit for each side of a finding with which the term can mean it

    @classmethod
    def of(
        cls, source: Mapping[str, Any], code: Mapping[str, int], organ_of: np.ndarray, side_of: np.ndarray
    ) -> "Terms":
        """From the data file, with the code, organ and side of each place."""
        terms: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for name, site in source["sites"].items():
            listed = {term: strength for strength in STRENGTHS for term in site.get(strength, "").split()}
            for term, strength in {name.lower(): NAME, **listed}.items():
                for ending in (" ", "s "):
                    terms[" ".join(WORD.findall(term)) + ending].append((code[name], strength))
        terms |= {" ".join(WORD.findall(phrase)) + " ": [] for phrase in source["words"]["ignored"].split()}

        starts = dict.fromkeys(term[:end] for term in terms for end in range(len(term) + 1))
        state_of = {start: state for state, start in enumerate(starts, ROOT)}
        trie, later = (
            np.zeros((len(starts) + 1, len(ALPHABET) + 1), np.min_scalar_type(-len(starts) - 2)),
            list(starts)[1:],
        )
        steps = [state_of[start[:-1]] for start in later], [ALPHABET.index(start[-1]) for start in later]
        trie[steps] = np.arange(ROOT + 1, len(trie))
        trie[[state_of[term] for term in terms], TERM] = [
            n if meant else IGNORED for n, meant in enumerate(terms.values(), 1)
        ]

        organs, meanings, any_side = np.zeros((len(terms) + 1, 2), np.int32), [], (2 << len(SIDES)) - 1
        for number, meant in enumerate(terms.values(), 1):
            for site, strength in meant:
                if strength != PART and not organs[number, STRENGTHS.index(strength)]:
                    organs[number, STRENGTHS.index(strength)] = organ_of[site]
                # A site with a side is meant without one only when the term has no other meaning, as "lingula".
                sides = 1 << side_of[site] | (len(meant) == 1 and strength != PART) if side_of[site] else any_side
                meanings.append((site, organ_of[site], sides if site != organ_of[site] else 0))
        bounds = bounds_of(np.array([0, *map(len, terms.values())]))
        return cls(trie, organs, bounds, np.array(meanings, np.int32))


class TermIndex:
    """The terms and organs of some texts. A text is known by its number, and text 0 is empty."""

    def __init__(self, terms: Terms, parent_of: np.ndarray, is_within: np.ndarray) -> None:
        self._lexicon, self._hierarchy = terms, (parent_of, is_within)
        self._terms, self._organs = np.zeros(0, np.int32), np.zeros(0, np.int32)  # of all texts, end to end
        self._term_bounds, self._organ_bounds = np.zeros(2, np.int64), np.zeros(2, np.int64)
        self.organ_sets = np.zeros(1, np.int64)  # for each text

    def add(self, spans: Spans) -> np.ndarray:
        """Read some more texts. Returns their numbers."""
        letters, first = np.frombuffer(spans.letters, np.uint8), len(self.organ_sets)
        terms, term_ends, organs, organ_ends, sets = _read(letters, spans.starts, spans.ends, *self._lexicon[:2])
        self._term_bounds = np.concatenate([self._term_bounds, term_ends + len(self._terms)])
        self._organ_bounds = np.concatenate([self._organ_bounds, organ_ends + len(self._organs)])
        self._terms, self._organs = np.concatenate([self._terms, terms]), np.concatenate([self._organs, organs])
        self.organ_sets = np.concatenate([self.organ_sets, sets])
        return np.arange(first, len(self.organ_sets))

    def term_counts(self, texts: np.ndarray) -> np.ndarray:
        """How many terms each text has."""
        return self._term_bounds[texts + 1] - self._term_bounds[texts]

    def organ(self, texts: np.ndarray, allowed: np.ndarray, skipped: int = 0) -> np.ndarray:
        """Each text's first organ, after so many, that is in a set. Else 0."""
        return _first_organs(texts, allowed, skipped, self._organs, self._organ_bounds)

    def site(self, texts: np.ndarray, organs: np.ndarray, sides: np.ndarray, takes_first: np.ndarray) -> np.ndarray:
        """The site of an organ that each text names, or NOT_NAMED. One that holds another is passed over.

        Of several it is the first, or else the narrowest that holds them all, which is 0 when only the organ does.
        """
        terms = self._terms, self._term_bounds, self._lexicon.meanings, self._lexicon.bounds
        return _sites(texts, organs, sides, takes_first, *terms, *self._hierarchy)


@numba.njit(cache=True, inline="always")
def _longest_term(letters: np.ndarray, start: int, end: int, trie: np.ndarray) -> tuple[int, int]:
    """The longest term from the start of a word, and where it ends. Else 0 and the end of that word."""
    state, term, at, after = ROOT, 0, start, start
    while at < end and state != DEAD_END:
        kind = KINDS[letters[np.uint64(at)]]
        if not kind:
            at += 1
            continue
        while at < end and KINDS[letters[np.uint64(at)]] == kind:
            state = trie[np.uint64(state), SYMBOLS[letters[np.uint64(at)]]]
            at += 1
        state = trie[state, WORD_END]
        if trie[state, TERM] or after == start:
            term, after = trie[state, TERM], at
    return term, after


@numba.njit(cache=True)
def _read(
    letters: np.ndarray, starts: np.ndarray, ends: np.ndarray, trie: np.ndarray, organs_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Hints count only in a text that names no organ. Of terms in a row, as "hepatic artery", the last counts."""
    room = (ends - starts).sum()
    terms, organs, is_next = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.bool_)
    term_ends, organ_ends, sets = np.zeros_like(starts), np.zeros_like(starts), np.zeros_like(starts)
    term_count = organ_count = 0
    for text in range(len(starts)):
        at, end, first_term, first_organ, follows_term = starts[text], ends[text], term_count, organ_count, False
        while at < end:
            if not KINDS[letters[at]]:
                at += 1
                continue
            term, at = _longest_term(letters, at, end, trie)
            if term > 0:
                terms[term_count], is_next[term_count], term_count = term, follows_term, term_count + 1
            follows_term = term > 0
        for strength in range(2):
            for number in range(first_term, term_count):
                organ = organs_of[terms[number], strength]
                if organ:
                    replaces = is_next[number] and organs_of[terms[number - 1], strength] > 0
                    organ_count += not replaces
                    organs[organ_count - 1] = organ
            if organ_count > first_organ:
                break
        for number in range(first_organ, organ_count):
            sets[text] |= 1 << organs[number]
        term_ends[text], organ_ends[text] = term_count, organ_count
    return terms[:term_count], term_ends, organs[:organ_count], organ_ends, sets


@numba.njit(cache=True)
def _first_organs(
    texts: np.ndarray, allowed: np.ndarray, skipped: int, organs: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    firsts = np.zeros(len(texts), np.int64)
    for row, text in enumerate(texts):
        for at in range(bounds[text] + skipped, bounds[text + 1]):
            if allowed[row] >> organs[at] & 1:
                firsts[row] = organs[at]
                break
    return firsts


@numba.njit(cache=True)
def _sites(
    texts: np.ndarray,
    organs: np.ndarray,
    sides: np.ndarray,
    takes_first: np.ndarray,
    terms: np.ndarray,
    term_bounds: np.ndarray,
    meanings: np.ndarray,
    meaning_bounds: np.ndarray,
    parent_of: np.ndarray,
    is_within: np.ndarray,
) -> np.ndarray:
    chosen, named = np.full(len(texts), NOT_NAMED), np.empty(len(parent_of), np.int64)
    last_named_in = np.full(len(parent_of), -1)
    for row, text in enumerate(texts):
        count = 0
        for at in range(term_bounds[text], term_bounds[text + 1]):
            for meaning in range(meaning_bounds[terms[at]], meaning_bounds[terms[at] + 1]):
                site, organ, its_sides = meanings[meaning, 0], meanings[meaning, 1], meanings[meaning, 2]
                if organ == organs[row] and its_sides >> sides[row] & 1 and last_named_in[site] != row:
                    named[count], last_named_in[site], count = site, row, count + 1
        for number in range(count):
            site, holds_another = named[number], False
            for other in range(count):
                holds_another |= other != number and is_within[named[other], site]
            if holds_another:
                continue
            if chosen[row] == NOT_NAMED:
                chosen[row] = site
            while not takes_first[row] and not is_within[site, chosen[row]]:
                chosen[row] = parent_of[chosen[row]]
        if chosen[row] == organs[row]:
            chosen[row] = 0
    return chosen
