"""Split text into sentences, by rule.

Reports are hard-wrapped, listed, typed in capitals or in lower case, and often lack full stops, so the rules weigh
each stop, line end and wide gap by the words around it. List markers belong to no sentence.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numba
import numpy as np

from radevents.learn.word_tables import WordTable
from radevents.text.tokens import Gap, Shape, Tokens

# The lexicon's classes, then what the splitter works out for itself: one bit each.
CLASSES = (
    *("stop", "closer", "bullet", "marker_end", "colon", "abbreviation", "weak_abbreviation", "short_modifier"),
    *("opener", "open_ended", "often_open_ended", "lead", "list_opener", "before_name", "numbered", "number_sign"),
    *("side_letter", "letter_before_side", "sided_part"),
)
STOP, CLOSER, BULLET, MARKER_END, COLON, ABBREVIATION, WEAK_ABBREVIATION, SHORT_MODIFIER = (1 << n for n in range(8))
OPENER, OPEN_ENDED, OFTEN_OPEN_ENDED, LEAD, LIST_OPENER, BEFORE_NAME, NUMBERED, NUMBER_SIGN = (
    1 << n for n in range(8, 16)
)
SIDE_LETTER, LETTER_BEFORE_SIDE, SIDED_PART = (1 << n for n in range(16, 19))
LETTER = 1 << len(CLASSES)
NARROWEST_WRAP, USUAL_WRAP = 35, 70
LONGEST_LABEL, LONGEST_ITEM = 8, 100  # tokens
ITEM_NUMBERS = WordTable({written: n for n in range(100) for written in (str(n), f"{n:02}")})


class Boundary(IntEnum):
    """What the caller knows of the place before a token."""

    UNKNOWN = 0
    NEVER = 1
    ALWAYS = 2


class Marker(IntEnum):
    """What opens an item of a list."""

    NONE = 0
    NUMBER = 1
    LETTER = 2
    BULLET = 3


class Sentences(NamedTuple):
    """Ranges of tokens, each with the list marker before it."""

    firsts: np.ndarray
    ends: np.ndarray
    markers: np.ndarray
    leads: np.ndarray  # the marker's first token, else the sentence's


class SentenceSplitter:
    """Splits by the word classes of a lexicon."""

    def __init__(self, lexicon: Mapping[str, str]) -> None:
        bits: dict[str, int] = {}
        for bit, name in enumerate(CLASSES):
            for word in lexicon[name].split():
                bits[word] = bits.get(word, 0) | 1 << bit
        self._bits = WordTable(bits)

    def split(self, tokens: Tokens, firsts: np.ndarray, ends: np.ndarray, boundaries: np.ndarray) -> Sentences:
        """Split ranges of tokens, such as the bodies of sections. Each token has a Boundary before it."""
        flags, values = tokens.values_in(self._bits), tokens.values_in(ITEM_NUMBERS)
        flags[(tokens.ends - tokens.starts == 1) & (tokens.shapes < Shape.NUMBER)] |= LETTER
        return Sentences(*_split(flags, values, tokens.shapes, tokens.gaps, wrapped(tokens), boundaries, firsts, ends))


def wrapped(tokens: Tokens) -> np.ndarray:
    """True for a token that starts a line because it would hardly have fitted on the line before."""
    is_wrapped = np.zeros(len(tokens), bool)
    firsts = np.flatnonzero(tokens.gaps >= Gap.LINE)
    if len(firsts):
        lengths = tokens.ends[np.append(firsts[1:], len(tokens)) - 1] - tokens.starts[firsts]
        widths = np.full(len(tokens.texts), NARROWEST_WRAP)
        np.maximum.at(widths, tokens.doc_index[firsts], lengths)
        later = firsts[1:]
        needed = lengths[:-1] + 1 + tokens.ends[later] - tokens.starts[later]
        is_wrapped[later] = needed > 0.85 * np.minimum(widths[tokens.doc_index[later]], USUAL_WRAP)
    return is_wrapped


@numba.njit(cache=True)
def _names_side(flags: np.ndarray, shapes: np.ndarray, gaps: np.ndarray, at: int) -> bool:
    """Whether a letter that looks like a marker is the side of "L. kidney", and no initial or item after "K."."""
    if not flags[at] & SIDE_LETTER or shapes[at] == Shape.LOWER.value:
        return False
    if flags[at + 1] & STOP and shapes[at + 2] != Shape.LOWER.value and not flags[at + 2] & SIDED_PART:
        return False
    for back in range(at - 1, max(at - LONGEST_ITEM, -1), -1):
        if gaps[back + 1] == Gap.START.value:
            break
        if flags[back] & LETTER_BEFORE_SIDE and flags[back + 1] & MARKER_END:
            return False
    return True


@numba.njit(cache=True)
def _marker_length(
    flags: np.ndarray, values: np.ndarray, shapes: np.ndarray, gaps: np.ndarray, at: int, end: int
) -> int:
    """Of "-", "1.", "2)", "(3)" or "a)"."""
    if at + 1 < end and flags[at] & BULLET and (gaps[at + 1] or shapes[at + 1] != Shape.NUMBER.value):
        return int(gaps[at + 1] > 0 or not flags[at + 1] & BULLET)  # "---" is a ruler
    item = at + (shapes[at] == Shape.SYMBOL.value)
    if item + 2 >= end or gaps[item + 1] or not flags[item + 1] & MARKER_END:
        return 0
    if not values[item] and not (flags[item] & LETTER and gaps[item + 2]):
        return 0
    return 0 if _names_side(flags, shapes, gaps, item) else item + 2 - at


@numba.njit(cache=True)
def _starts_label(flags: np.ndarray, shapes: np.ndarray, gaps: np.ndarray, at: int, end: int, longest: int) -> bool:
    """Whether a colon follows soon on the line. One between two numbers is a time or a ratio."""
    for ahead in range(at + 1, min(at + longest + 1, end)):
        if gaps[ahead] >= Gap.LINE.value or flags[ahead] & STOP:
            break
        if flags[ahead] & COLON:
            is_after_number = shapes[ahead - 1] == Shape.NUMBER.value
            return not (is_after_number and ahead + 1 < end and not gaps[ahead + 1])
    return False


@numba.njit(cache=True)
def _stops_before(flags: np.ndarray, shapes: np.ndarray, gaps: np.ndarray, at: int, start: int) -> bool:
    stop = at - 1
    while stop > start and flags[stop] & CLOSER and not gaps[stop]:
        stop -= 1
    if stop == start or not flags[stop] & STOP or flags[at] & STOP or (flags[at] & CLOSER and not gaps[at]):
        return False
    word, shape = flags[stop - 1], shapes[at]
    if shape == Shape.SYMBOL.value and flags[at] & (OPEN_ENDED | COLON) and not flags[at] & BULLET:
        return False
    if not flags[stop] & MARKER_END:  # "?" also stands before a doubted word
        is_inside = shape == Shape.LOWER.value and stop < at - 1  # "small (?) effusion"
        return (not gaps[stop] and not is_inside) or (gaps[at] > 0 and shape != Shape.LOWER.value)
    if not gaps[at]:  # "apex.There", but neither "e.g" nor ".5 cm"
        is_shortened = word & (LETTER | ABBREVIATION) or (word & SHORT_MODIFIER and shape != Shape.TITLE.value)
        return not is_shortened and not (shape == Shape.NUMBER.value and gaps[stop])
    if gaps[stop] or stop < at - 1:
        return True
    if word & ABBREVIATION or (word & SIDE_LETTER and stop - 1 == start and flags[at] & SIDED_PART):
        return False
    if word & NUMBER_SIGN and shape == Shape.NUMBER.value and gaps[at] < Gap.LINE.value:  # "image no. 4"
        return stop - 2 >= start and shapes[stop - 2] == Shape.SYMBOL.value and not flags[stop - 2] & MARKER_END
    if word & LETTER and stop - 2 >= start and flags[stop - 2] & STOP:  # "p.m.", "Dr. A."
        is_aside = stop - 4 >= start and flags[stop - 4] & OPEN_ENDED  # ", e.g."
        return shape == Shape.TITLE.value and not gaps[stop - 1] and not is_aside
    if word & LETTER and stop - 2 >= start and flags[stop - 2] & BEFORE_NAME:
        return flags[at] & OPENER > 0 or gaps[at] >= Gap.LINE.value  # "signed by T. Ames"
    if word & SHORT_MODIFIER:
        return shape == Shape.TITLE.value or flags[at] & OPENER > 0 or gaps[at] >= Gap.BLANK_LINE.value
    has_capitals = shapes[stop - 1] != Shape.LOWER.value or shapes[start] == Shape.TITLE.value
    if word & LETTER and shape == Shape.LOWER.value and has_capitals:  # "R. lung", "E. coli", "No renal a. stenosis"
        return flags[at] & OPENER > 0
    return not word & WEAK_ABBREVIATION or shape in (Shape.TITLE.value, Shape.UPPER.value)


@numba.njit(cache=True)
def _split(
    flags: np.ndarray,
    values: np.ndarray,
    shapes: np.ndarray,
    gaps: np.ndarray,
    is_wrapped: np.ndarray,
    boundaries: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    def line_ends_before(at: int, start: int, end: int) -> bool:
        before = flags[at - 1]
        is_item = _marker_length(flags, values, shapes, gaps, at, end) > 0
        if is_item and not (values[at] > 9 and is_wrapped[at] and shapes[at + 2] != Shape.NUMBER.value):
            return not (before & OPEN_ENDED and values[at] and is_wrapped[at])
        is_label = _starts_label(flags, shapes, gaps, at, end, 4 if is_wrapped[at] else LONGEST_LABEL)
        if before & flags[at - 2] & BULLET or (flags[at] & BULLET and at + 1 < end and flags[at + 1] & BULLET):
            return True  # at a ruler
        if before & COLON:
            return is_label or (
                flags[at - 2] & LIST_OPENER > 0 and (shapes[at] == Shape.TITLE.value or not is_wrapped[at])
            )
        if before & STOP and flags[at - 2] & (ABBREVIATION | SHORT_MODIFIER):
            return is_label
        if before & OPEN_ENDED:  # but "Class A" and "Ascites: -" are whole
            return is_label and not is_wrapped[at] and shapes[at] != Shape.LOWER.value
        if before & OFTEN_OPEN_ENDED and not is_label:
            is_whole = at - 1 == start or flags[at - 2] & COLON
            return not is_wrapped[at] and (
                shapes[at] == Shape.TITLE.value or (is_whole and shapes[at] != Shape.LOWER.value)
            )
        if shapes[at] == Shape.LOWER.value and shapes[start] != Shape.LOWER.value:
            return False
        if flags[at] & LEAD and shapes[at] != Shape.TITLE.value:
            return False
        return shapes[at] == Shape.TITLE.value or is_label or not is_wrapped[at]

    def ends_before(at: int, start: int, end: int, item: int) -> bool:
        if boundaries[at]:
            return boundaries[at] == Boundary.ALWAYS.value
        if flags[at - 1] & (STOP | CLOSER) and _stops_before(flags, shapes, gaps, at, start):
            return True
        goes_on = flags[at - 1] & OPEN_ENDED > 0
        if gaps[at] == Gap.BLANK_LINE.value:  # which may only be double spacing
            is_loose = (is_wrapped[at] or goes_on) and shapes[at] != Shape.TITLE.value
            return not is_loose or line_ends_before(at, start, end)
        if gaps[at] == Gap.LINE.value:
            return line_ends_before(at, start, end)
        if item and values[at] == item + 1 and gaps[at] and not goes_on:  # the next item of a list that runs on
            length = _marker_length(flags, values, shapes, gaps, at, end)
            return length > 0 and not flags[at - 1] & NUMBERED and gaps[at + length] < Gap.LINE.value
        if gaps[at] == Gap.WIDE.value and shapes[at] != Shape.LOWER.value:  # lines that an export has joined
            is_whole = not goes_on and not flags[at - 1] & (COLON | STOP)
            is_new = shapes[at] == Shape.TITLE.value or flags[at] & OPENER > 0
            return (is_whole and is_new) or _starts_label(flags, shapes, gaps, at, end, 4)
        return False

    sentences, count = np.empty((4, len(flags)), np.int64), 0
    for body in range(len(firsts)):
        at, end, item = firsts[body], ends[body], 0
        while at < end:
            lead, marker = at, Marker.NONE.value
            length = _marker_length(flags, values, shapes, gaps, at, end)
            if length:
                number = max(values[at], values[at + 1] * (length == 3))
                marker = Marker.NUMBER.value if number else Marker.BULLET.value if length == 1 else Marker.LETTER.value
                item, at = number or item, at + length
            start, has_word = at, False
            while at < end:
                has_word |= shapes[at] != Shape.SYMBOL.value
                at += 1
                if at == end or ends_before(at, start, end, item):
                    break
            if has_word:
                sentences[0, count], sentences[1, count] = start, at
                sentences[2, count], sentences[3, count] = marker, lead
                count += 1
    kept = sentences[:, :count].copy()
    return kept[0], kept[1], kept[2], kept[3]
