"""Match the words of events to the terms of the vocabulary, as whole numbers. concepts.toml has the rules."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numba
import numpy as np

from radevents.learn.ranges import bounds_of

ANATOMY, OUTSIDE_CHEST, EMPTY_HEAD, DEGREE = 1, 2, 4, 8  # bits for the lists that a word is in
ANCHOR, VALUE, PLACE, HEAD = 1, 2, 4, 8  # bits for where it stands in an event. A term needs a word of the HEAD.
IN_EVENT = ANCHOR | VALUE | PLACE


class Term(NamedTuple):
    """One way to name a concept."""

    words: frozenset[str]
    is_chest: bool  # whether it holds only in the chest
    concept: int


class _Lists(NamedTuple):
    """List n is items[bounds[n]:bounds[n + 1]]."""

    items: np.ndarray
    bounds: np.ndarray


class _Index(NamedTuple):
    kinds: np.ndarray  # of each word
    terms_of_word: _Lists
    words_of_term: _Lists
    exceptions_of_term: _Lists
    is_chest: np.ndarray
    concepts: np.ndarray


def _lists(lists: Sequence[Sequence[int]]) -> _Lists:
    items = np.array([item for listed in lists for item in listed], np.int64)
    return _Lists(items, bounds_of(np.array([len(listed) for listed in lists], np.int64)))


class Terms:
    """Some terms, the best first. `codes` numbers each word that has a say in naming a concept, from 1."""

    def __init__(
        self,
        terms: Sequence[Term],
        exceptions: Mapping[int, frozenset[str]],
        *,
        anatomy: frozenset[str],
        chest: frozenset[str],
        empty_heads: frozenset[str],
        degrees: frozenset[str],
    ) -> None:
        words = anatomy.union(empty_heads, degrees, *exceptions.values(), *(term.words for term in terms))
        self.codes = dict(zip(sorted(words), count(1)))

        def coded(listed: Iterable[str]) -> list[int]:
            return [self.codes[word] for word in listed]

        kinds = np.zeros(len(words) + 1, np.uint8)
        for bit, listed in ((ANATOMY, anatomy), (OUTSIDE_CHEST, anatomy - chest), (EMPTY_HEAD, empty_heads)):
            kinds[coded(listed)] |= bit
        kinds[coded(degrees)] |= DEGREE
        words_of_term = [coded(term.words) for term in terms]
        terms_of_word: list[list[int]] = [[] for _ in kinds]
        for number, codes in enumerate(words_of_term):
            for code in codes:
                terms_of_word[code].append(number)
        self._index = _Index(
            kinds,
            _lists(terms_of_word),
            _lists(words_of_term),
            _lists([coded(exceptions.get(term.concept, frozenset()) - term.words) for term in terms]),
            np.array([term.is_chest for term in terms]),
            np.array([term.concept for term in terms]),
        )

    def name(
        self, codes: np.ndarray, parts: np.ndarray, is_neutral: np.ndarray, may_be_chest: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The concepts of all events end to end, and the bounds of each event's among them.

        Each column of `parts` gives an event, ANCHOR, VALUE or PLACE, and a range of the codes. A neutral anchor, such
        as an organ, can have a concept for each of its values.
        """
        parts = parts.take(parts[0].argsort(kind="stable"), axis=1)
        bounds = parts[0].searchsorted(np.arange(len(is_neutral) + 1))
        return _name(self._index, codes, parts, bounds, is_neutral, may_be_chest)


@numba.njit(cache=True)
def _name(
    index: _Index,
    codes: np.ndarray,
    parts: np.ndarray,
    part_bounds: np.ndarray,
    is_neutral: np.ndarray,
    may_be_chest: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    kinds, (term_words, term_bounds) = index.kinds, index.words_of_term
    roles, words = np.zeros(len(kinds), np.uint8), np.empty(len(kinds), np.int64)
    concepts = np.empty((parts[3] - parts[2]).sum(), np.int64)  # each uses up a word
    bounds, concept_count = np.zeros(len(is_neutral) + 1, np.int64), 0
    for event in range(len(is_neutral)):
        word_count, is_chest, is_empty = 0, may_be_chest[event], False
        for part in range(part_bounds[event], part_bounds[event + 1]):
            for token in range(parts[2, part], parts[3, part]):
                word = codes[token]
                if word:
                    if not roles[word]:
                        words[word_count], word_count = word, word_count + 1
                    roles[word] |= parts[1, part]
                    is_chest &= kinds[word] & OUTSIDE_CHEST == 0
                    is_empty |= (parts[1, part] == ANCHOR) & (kinds[word] & EMPTY_HEAD > 0)
        for word in words[:word_count]:
            # Without its degree, or "a large area in the heart" would be a large heart.
            values_name_it = is_neutral[event] or (is_empty and not kinds[word] & DEGREE)
            if roles[word] & ANCHOR or (roles[word] & VALUE and values_name_it):
                roles[word] |= HEAD

        for _ in range(word_count):
            term = _best_term(index, words[:word_count], roles, is_chest)
            if term < 0:
                break
            if index.concepts[term] not in concepts[bounds[event] : concept_count]:
                concepts[concept_count], concept_count = index.concepts[term], concept_count + 1
            if not is_neutral[event]:
                break
            # The values that this term has not used may name another.
            for word in words[:word_count]:
                if not roles[word] & VALUE:
                    roles[word] &= IN_EVENT
            for word in term_words[term_bounds[term] : term_bounds[term + 1]]:
                roles[word] &= IN_EVENT
                if not kinds[word] & ANATOMY:
                    roles[word] &= ANCHOR | PLACE
        for word in words[:word_count]:
            roles[word] = 0
        bounds[event + 1] = concept_count
    return concepts[:concept_count], bounds


@numba.njit(cache=True)
def _best_term(index: _Index, words: np.ndarray, roles: np.ndarray, is_chest: bool) -> int:
    """The best term that has a word in the head, all of its words in the event and none of its exceptions, or -1."""
    (terms, bounds), (needed, needed_bounds) = index.terms_of_word, index.words_of_term
    (barred, barred_bounds), best = index.exceptions_of_term, -1
    for word in words:
        if not roles[word] & HEAD:
            continue
        for place in range(bounds[word], bounds[word + 1]):
            term = terms[place]
            if 0 <= best <= term:
                break
            at = needed_bounds[term]
            while at < needed_bounds[term + 1] and roles[needed[at]]:
                at += 1
            if at < needed_bounds[term + 1] or (index.is_chest[term] and not is_chest):
                continue
            at = barred_bounds[term]
            while at < barred_bounds[term + 1] and not roles[barred[at]]:
                at += 1
            if at == barred_bounds[term + 1]:
                best = term
    return best
