"""Where a section could start: at each line, and at each header inside a line."""

from typing import NamedTuple

import numba
import numpy as np

from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Gap, Shape, Tokens

LONGEST_HEADER = 7


class Lines(NamedTuple):
    """Ranges of tokens, each with its header if it has one."""

    firsts: np.ndarray
    ends: np.ndarray
    heads: np.ndarray  # the first word, after any decoration such as "**"
    header_ends: np.ndarray  # equal to firsts where there is no header
    header_classes: np.ndarray  # in the lexicon, when a known phrase is the whole header
    hints: np.ndarray  # in the lexicon, of any phrase in the header, else of one that starts the line
    has_colon: np.ndarray


def find_lines(tokens: Tokens, headers: Lexicon, is_unbroken: np.ndarray) -> Lines:
    """No line starts at a token that is marked as unbroken, unless a report does."""
    signs = _Signs(tokens, headers)
    return signs.lines(signs.line_starts(is_unbroken), is_unbroken)


class _Signs:
    """What marks a header, for each token. Most arrays have one place more, for the end of the batch."""

    def __init__(self, tokens: Tokens, headers: Lexicon) -> None:
        self.tokens, self.names, at = tokens, headers.names, np.arange(len(tokens))
        self.is_line, self.shapes = np.append(tokens.gaps >= Gap.LINE, True), np.append(tokens.shapes, Shape.SYMBOL)
        self.is_colon, self.is_stop = self.is_one_of(":") & ~self.is_line, self.is_one_of(".", "?", "!")
        self.classes, self.lengths = headers.find(tokens, self.is_line[:-1])
        is_field = self.classes == headers.names.index("field")
        self.classes[is_field] = self.lengths[is_field] = 0
        self.after = at + self.lengths  # the end of the known phrase that starts here
        is_in_number = (self.shapes[at - 1] == Shape.NUMBER) & (self.shapes[at + 1] == Shape.NUMBER)
        self.next_colon = _next(self.is_colon[:-1] & ~is_in_number)
        self.next_word = _next((tokens.shapes != Shape.SYMBOL) | self.is_line[:-1])  # or the next line
        self.next_break = _next(self.is_line[:-1] | self.is_stop[:-1])
        self.is_labelled = (self.next_colon[:-1] - at <= LONGEST_HEADER) & (self.next_colon[:-1] < self.next_break[1:])
        # "[Findings]" is a header, and "[NAME]" a placeholder.
        brackets = np.flatnonzero(tokens.equal_to("[")[:-1] & (self.lengths[1:] > 0))
        brackets = brackets[self.classes[brackets + 1] != headers.names.index("other")]
        self.is_bracketed = np.zeros(len(tokens) + 1, bool)
        self.is_bracketed[brackets] = self.is_one_of("]")[self.after[brackets + 1]]

    def is_one_of(self, *words: str) -> np.ndarray:
        return np.append(self.tokens.among(words), False)

    def line_starts(self, is_unbroken: np.ndarray) -> np.ndarray:
        tokens, shapes, is_line = self.tokens, self.tokens.shapes, self.is_line[:-1]
        is_capitals = shapes == Shape.UPPER
        follows_break = is_line | np.roll(self.is_stop, 1)[:-1] | (tokens.gaps == Gap.WIDE)
        # "clinical history:" in running text is one header, but "with a history:" is none.
        is_all_lower = shapes[tokens.bounds[tokens.doc_index]] == Shape.LOWER
        stands_out = is_all_lower | follows_break | np.roll(self.is_colon, 1)[:-1] | (shapes != Shape.LOWER)
        is_known = (self.lengths > 0) & ((self.is_colon[self.after] & stands_out) | (is_capitals & follows_break))
        is_known &= is_all_lower | follows_break | (np.roll(shapes, 1) != shapes) | is_capitals
        is_start = is_line | (follows_break & self.is_labelled & (shapes < Shape.NUMBER)) | is_known
        starts = np.flatnonzero(((is_start | self.is_bracketed[:-1]) & ~is_unbroken) | (tokens.gaps == Gap.START))
        # A known word that ends a longer header, or that follows decoration, starts nothing of its own.
        before = np.roll(starts, 1)
        is_tail = ~follows_break[starts] & (self.next_colon[before] > starts) & (self.next_break[before + 1] > starts)
        is_tail &= (starts - before <= 2) | (self.next_word[before + 1] == starts)
        return starts[~is_tail]

    def lines(self, firsts: np.ndarray, is_unbroken: np.ndarray) -> Lines:
        shapes, count = self.shapes, len(self.tokens)
        ends = np.append(firsts[1:], count)[: len(firsts)]
        heads = np.minimum(np.where(shapes[firsts] == Shape.SYMBOL, self.next_word[firsts + 1], firsts), ends - 1)
        known_end, is_known, colon = self.after[heads], self.lengths[heads] > 0, self.next_colon[heads]
        is_closed = self.is_bracketed[heads - 1] & (heads > firsts) & ~self.is_colon[np.minimum(known_end + 1, count)]
        has_colon = self.is_labelled[heads] & (colon < ends) & ~is_closed
        is_alone = is_known & (self.next_word[known_end] >= ends)
        has_dash = self.is_one_of("-", "\u2013", "\u2014")[known_end] & (np.append(self.tokens.gaps, 0)[known_end] > 0)
        changes_case = (shapes[heads] == Shape.UPPER) & np.isin(shapes[known_end], (Shape.TITLE, Shape.NUMBER))
        header_ends = np.select(
            [has_colon, is_alone, is_closed, is_known & (has_dash | changes_case)],
            [colon + 1, ends, known_end + 1, known_end + has_dash],
            firsts,
        )
        header_ends = np.where(is_unbroken[np.minimum(firsts + 1, ends - 1)], firsts, header_ends)  # in a table's row
        has_colon &= header_ends > firsts
        is_whole = np.where(has_colon, self.next_word[known_end] > colon, header_ends > firsts)
        # "ADDENDUM (2026-01-06):" and "ADDENDUM BY DR AMES" are headers too.
        is_addendum = (self.classes[heads] == self.names.index("addendum")) & (shapes[heads] != Shape.LOWER)
        is_addendum &= self.is_line[firsts] & ~(has_colon & is_whole) & ~is_alone
        if is_addendum.any():
            is_addendum &= (shapes[known_end] >= Shape.NUMBER) | self.is_one_of("by")[known_end]
            is_dated = (_next(self.tokens.shapes < Shape.NUMBER)[known_end] > colon) & (colon < ends)
            header_ends = np.where(is_addendum, np.where(is_dated, colon + 1, np.minimum(known_end, ends)), header_ends)
        known = _next(self.classes > 0)[heads]
        hints = np.where(known < np.maximum(header_ends, heads + 1), np.append(self.classes, 0)[known], 0)
        classes = np.where(is_whole | is_addendum, self.classes[heads], 0)
        return Lines(firsts, ends, heads, header_ends, classes, hints, has_colon | is_closed | is_addendum)


@numba.njit(cache=True)
def _next(is_wanted: np.ndarray) -> np.ndarray:
    """For each position and one more, the first wanted position from there on, else the length."""
    positions = np.full(len(is_wanted) + 1, len(is_wanted))
    for at in range(len(is_wanted) - 1, -1, -1):
        positions[at] = at if is_wanted[at] else positions[at + 1]
    return positions
