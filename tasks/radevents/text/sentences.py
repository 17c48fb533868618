"""Sentence boundaries. List markers belong to no sentence."""

from collections.abc import Mapping

import numba
import numpy as np

from radevents.text.tokens import Gap, Shape, Tokens

# The lexicon's classes, then what the splitter works out for itself: one bit each.
CLASSES = ("stop", "closer", "bullet", "marker_end", "colon", "abbreviation", "weak_abbreviation", "open_ended", "lead")
STOP, CLOSER, BULLET, MARKER_END, COLON, ABBREVIATION, WEAK_ABBREVIATION, OPEN_ENDED, LEAD, LETTER = (
    1 << bit for bit in range(len(CLASSES) + 1)
)
NARROWEST_WRAP, USUAL_WRAP = 35, 70


class SentenceSplitter:
    def __init__(self, lexicon: Mapping[str, str]) -> None:
        self._bits: dict[str, int] = {}
        for bit, name in enumerate(CLASSES):
            for word in lexicon[name].split():
                self._bits[word] = self._bits.get(word, 0) | 1 << bit

    def split(self, tokens: Tokens, firsts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split ranges of tokens, such as the bodies of sections, into ranges that are sentences."""
        bits = [self._bits.get(word, 0) | LETTER * (len(word) == 1 and word.isalpha()) for word in tokens.lower]
        numbers = [int(word) if word.isdecimal() and len(word) < 3 else 0 for word in tokens.lower]
        flags, values = np.array(bits, np.int32)[tokens.ids], np.array(numbers, np.int32)[tokens.ids]
        return _split(flags, values, tokens.shapes, tokens.gaps, _wrapped(tokens), firsts, ends)


def _wrapped(tokens: Tokens) -> np.ndarray:
    """True for a token that starts a line because it would hardly have fitted on the line before."""
    wrapped = np.zeros(len(tokens), bool)
    firsts = np.flatnonzero(tokens.gaps >= Gap.LINE)
    if len(firsts):
        lengths = tokens.ends[np.append(firsts[1:], len(tokens)) - 1] - tokens.starts[firsts]
        widths = np.full(len(tokens.texts), NARROWEST_WRAP)
        np.maximum.at(widths, tokens.doc_index[firsts], lengths)
        later = firsts[1:]
        needed = lengths[:-1] + 1 + tokens.ends[later] - tokens.starts[later]
        wrapped[later] = needed > 0.85 * np.minimum(widths[tokens.doc_index[later]], USUAL_WRAP)
    return wrapped


@numba.njit(cache=True)
def _split(
    flags: np.ndarray,
    values: np.ndarray,
    shapes: np.ndarray,
    gaps: np.ndarray,
    wrapped: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    def marker_length(at: int, end: int) -> int:
        """Of "-", "1.", "2)", "(3)" or "a)"."""
        if at + 1 < end and flags[at] & BULLET and (gaps[at + 1] or shapes[at + 1] != Shape.NUMBER.value):
            return 1
        item = at + (shapes[at] == Shape.SYMBOL.value)
        if item + 2 >= end or gaps[item + 1] or not flags[item + 1] & MARKER_END:
            return 0
        if not values[item] and not (flags[item] & LETTER and gaps[item + 2]):
            return 0
        return item + 2 - at

    def starts_label(at: int, end: int) -> bool:
        for ahead in range(at + 1, min(at + 5, end)):
            if gaps[ahead] >= Gap.LINE.value or shapes[ahead - 1] == Shape.NUMBER.value or flags[ahead] & STOP:
                break
            if flags[ahead] & COLON:
                return True
        return False

    def stops_before(at: int, start: int) -> bool:
        stop = at - 1
        while stop > start and flags[stop] & CLOSER and not gaps[stop]:
            stop -= 1
        if stop == start or not flags[stop] & STOP or flags[at] & STOP or (flags[at] & CLOSER and not gaps[at]):
            return False
        word = flags[stop - 1]
        if shapes[at] == Shape.SYMBOL.value and flags[at] & (OPEN_ENDED | COLON) and not flags[at] & BULLET:
            return False
        if not gaps[at]:  # "apex.There", but neither "e.g" nor ".5 cm"
            return not word & (LETTER | ABBREVIATION) and not (shapes[at] == Shape.NUMBER.value and gaps[stop])
        if not flags[stop] & MARKER_END:  # "?" and "!" also stand before a doubted word
            return not gaps[stop] or shapes[at] != Shape.LOWER.value
        if gaps[stop] or stop < at - 1:
            return True
        if word & ABBREVIATION:
            return False
        if word & LETTER and stop - 2 >= start and flags[stop - 2] & STOP:  # "p.m.", "Dr. A."
            return shapes[at] == Shape.TITLE.value and not gaps[stop - 1]
        return not word & WEAK_ABBREVIATION or shapes[at] in (Shape.TITLE.value, Shape.UPPER.value)

    def line_ends_before(at: int, start: int, end: int) -> bool:
        before = flags[at - 1]
        is_item = marker_length(at, end) > 0
        if is_item and not (values[at] and wrapped[at] and shapes[at + 2] != Shape.NUMBER.value and values[at] > 9):
            return not (before & OPEN_ENDED and values[at] and wrapped[at])
        if before & COLON:
            return starts_label(at, end)
        if before & OPEN_ENDED or (before & STOP and flags[at - 2] & ABBREVIATION):
            return False
        if shapes[at] == Shape.LOWER.value and shapes[start] != Shape.LOWER.value:
            return False
        if flags[at] & LEAD and shapes[at] != Shape.TITLE.value:
            return False
        return shapes[at] == Shape.TITLE.value or starts_label(at, end) or not wrapped[at]

    found, count = np.empty((2, len(flags)), np.int64), 0
    for body in range(len(firsts)):
        at, end, item = firsts[body], ends[body], 0
        while at < end:
            length = marker_length(at, end)
            if length:
                item = max(values[at], values[at + 1] * (length == 3)) or item
                at += length
            start, has_word = at, False
            while at < end:
                has_word |= shapes[at] != Shape.SYMBOL.value
                at += 1
                if at == end or stops_before(at, start):
                    break
                if gaps[at] == Gap.BLANK_LINE.value:  # which may only be double spacing
                    if not wrapped[at] or shapes[at] == Shape.TITLE.value or line_ends_before(at, start, end):
                        break
                elif gaps[at] == Gap.LINE.value:
                    if line_ends_before(at, start, end):
                        break
                elif item and values[at] == item + 1 and gaps[at] and not flags[at - 1] & OPEN_ENDED:
                    if marker_length(at, end):  # the next item of a list that runs on
                        break
                elif gaps[at] == Gap.WIDE.value and shapes[at] != Shape.LOWER.value and starts_label(at, end):
                    break
            if has_word:
                found[0, count], found[1, count], count = start, at, count + 1
    return found[0, :count].copy(), found[1, :count].copy()
