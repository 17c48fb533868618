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
    count = len(tokens)
    at = np.arange(count)
    is_line = np.append(tokens.gaps >= Gap.LINE, True)
    shapes = np.append(tokens.shapes, Shape.SYMBOL)
    is_colon = np.append(tokens.equal_to(":"), False) & ~is_line
    is_stop = np.append(tokens.where({".", "?", "!"}.__contains__), False)
    is_dash = np.append(tokens.where({"-", "\u2013", "\u2014"}.__contains__) & (tokens.gaps > Gap.NONE), False)
    classes, lengths = headers.find(tokens, is_line[:-1])
    # The next colon, and the next token that is no symbol or that starts a line.
    next_colon = _next(is_colon[:-1] & ~((shapes[at - 1] == Shape.NUMBER) & (shapes[at + 1] == Shape.NUMBER)))
    next_word = _next((shapes != Shape.SYMBOL)[:-1] | is_line[:-1])
    next_break = _next(is_line[:-1] | is_stop[:-1])

    after = at + lengths
    is_capitals = shapes[:-1] == Shape.UPPER
    follows_break = is_line[:-1] | is_stop[at - 1] | (tokens.gaps == Gap.WIDE)
    is_labelled = (next_colon[:-1] - at <= LONGEST_HEADER) & (next_colon[:-1] < next_break[1:])
    # "clinical history:" in running text is one header, but "with a history:" is none.
    is_all_lower = shapes[tokens.bounds[tokens.doc_index]] == Shape.LOWER
    stands_out = is_all_lower | follows_break | is_colon[at - 1] | (shapes[:-1] != Shape.LOWER)
    is_known = (lengths > 0) & ((is_colon[after] & stands_out) | (is_capitals & follows_break))
    is_known &= is_all_lower | follows_break | (shapes[at - 1] != shapes[:-1]) | is_capitals
    is_start = is_line[:-1] | (follows_break & is_labelled & (shapes[:-1] < Shape.NUMBER)) | is_known
    is_bracketed = np.zeros(count + 1, bool)  # "[Findings]"
    brackets = np.flatnonzero(tokens.equal_to("[")[:-1] & (lengths[1:] > 0))
    brackets = brackets[classes[brackets + 1] != headers.names.index("other")]  # "[NAME]" is a placeholder
    is_bracketed[brackets] = np.append(tokens.equal_to("]"), False)[after[brackets + 1]]
    is_start = ((is_start | is_bracketed[:-1]) & ~is_unbroken) | (tokens.gaps == Gap.START)
    # A known word that ends a longer header, or that follows decoration, starts nothing of its own.
    starts = np.flatnonzero(is_start)
    before = np.roll(starts, 1)
    is_tail = ~follows_break[starts] & (next_colon[before] > starts) & (next_break[before + 1] > starts)
    is_tail &= (starts - before <= 2) | (next_word[before + 1] == starts)
    firsts = starts[~is_tail]
    ends = np.append(firsts[1:], count)[: len(firsts)]

    heads = np.minimum(np.where(shapes[firsts] == Shape.SYMBOL, next_word[firsts + 1], firsts), ends - 1)
    is_closed = is_bracketed[heads - 1] & (heads > firsts) & ~is_colon[np.minimum(after[heads] + 1, count)]
    has_colon = is_labelled[heads] & (next_colon[heads] < ends) & ~is_closed
    known_end = after[heads]
    is_alone = (lengths[heads] > 0) & (next_word[known_end] >= ends)
    is_set_off = is_dash[known_end] | (is_capitals[heads] & (shapes[known_end] == Shape.TITLE))
    is_set_off = (lengths[heads] > 0) & (is_set_off | (is_capitals[heads] & (shapes[known_end] == Shape.NUMBER)))
    header_ends = np.select(
        [has_colon, is_alone, is_closed, is_set_off],
        [next_colon[heads] + 1, ends, known_end + 1, known_end + is_dash[known_end]],
        firsts,
    )
    is_whole = np.where(has_colon, next_word[known_end] > next_colon[heads], header_ends > firsts)
    next_known = np.append(classes, 0)[(known := _next(classes > 0)[heads])]
    hints = np.where(known < np.maximum(header_ends, heads + 1), next_known, 0)
    return Lines(firsts, ends, heads, header_ends, np.where(is_whole, classes[heads], 0), hints, has_colon | is_closed)


@numba.njit(cache=True)
def _next(is_wanted: np.ndarray) -> np.ndarray:
    """For each position and one more, the first wanted position from there on, else the length."""
    positions = np.full(len(is_wanted) + 1, len(is_wanted))
    for at in range(len(is_wanted) - 1, -1, -1):
        positions[at] = at if is_wanted[at] else positions[at + 1]
    return positions
