"""Split a batch of texts into tokens, held as columns. A text is never changed, so offsets stay true."""

import copy
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Self

import numba
import numpy as np
import pyarrow as pa

from radevents.learn.ranges import bounds_of, group_bounds, spread
from radevents.learn.word_tables import Words, WordTable

SPACE, NEWLINE, LETTER, DIGIT, SYMBOL = range(5)
POINT, COMMA, APOSTROPHE, CURLY_APOSTROPHE, CR, LF = map(ord, ".,'\u2019\r\n")
TAB, FORM_FEED = map(ord, "\t\f")
NUMERAL = re.compile(r"\d+")
# White space as an export leaves it: escaped for JSON, HL7 or Excel, or as HTML.
ESCAPED_SPACE = re.compile(
    r"(?P<line>(?:\\{1,2}r)?\\{1,2}n|\\r|\\\.(?:br|sp)\\|(?:\\X0D\\)?\\X(?:0D)?0A\\|\\X0D\\"
    r"|(?i:<br ?/?>|</(?:p|div|li)>))"
    r"|\\t|_x000D_|&nbsp;|(?i:<(?:p|div|li)>|</?(?:b|i|u|ul|ol|em|strong)>)"
)


class Gap(IntEnum):
    """What stands before a token."""

    NONE = 0
    SPACE = 1
    WIDE = 2
    LINE = 3
    BLANK_LINE = 4
    START = 5


class Shape(IntEnum):
    """How a token is written."""

    LOWER = 0
    TITLE = 1
    UPPER = 2
    NUMBER = 3
    SYMBOL = 4


_LOWER, _TITLE, _UPPER, _NUMBER, _SYMBOL = map(int, Shape)  # NumPy reads plain numbers several times faster


class Tokens:
    """Token n is words[ids[n]], and lies in text doc_index[n] from starts[n] to ends[n]."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        joined = "".join(texts)
        readable = self._readable = "".join(map(_unescape, texts)) if _may_hold_escapes(joined) else joined
        points = self._points = np.frombuffer(readable.encode("utf-32-le", "surrogatepass"), np.uint32)
        classes = np.resize(ASCII_CLASSES, int(points.max(initial=0)) + 1)
        for point in np.unique(points[points > 127]).tolist():
            classes[point] = _character_class(chr(point))
        self._text_starts = bounds_of(np.array([len(text) for text in texts], np.int64))
        self._starts, self._ends, self.doc_index, self.gaps = _split(points, classes, self._text_starts)
        self.ids, firsts = _number_words(points, self._starts, self._ends)
        self.words = [
            joined[a:b] for a, b in zip(self._starts[firsts].tolist(), self._ends[firsts].tolist(), strict=True)
        ]
        self._bytes = np.frombuffer(joined.encode("utf-8", "surrogatepass"), np.uint8)
        self.starts = (self._starts - self._text_starts[self.doc_index]).astype(np.int32)
        self.ends = (self._ends - self._text_starts[self.doc_index]).astype(np.int32)
        self.bounds = group_bounds(self.doc_index, len(texts))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def lower(self) -> Words:
        """Each word in lower case, with a plain apostrophe."""
        return Words(" ".join(self.words).lower().replace("\u2019", "'").split(" ") if self.words else ())

    @cached_property
    def forms(self) -> Words:
        """Each word in lower case, with all numbers alike."""
        numbers = [(place, word) for place, word in enumerate(self.lower) if word[0].isdigit()]
        return self.lower.replaced({at: "0" if word.isdecimal() else NUMERAL.sub("0", word) for at, word in numbers})

    def stems(self, length: int) -> Words:
        """The first letters of each of `forms`."""
        return Words([form[:length] for form in self.forms])

    @cached_property
    def shapes(self) -> np.ndarray:
        """A Shape for each token."""
        return _of_tokens(np.fromiter(map(_shape, self.words), np.uint8, len(self.words)), self.ids)

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        """For each token, whether its lower case passes the test."""
        return _of_tokens(np.fromiter(map(bool, map(test, self.lower)), bool, len(self.words)), self.ids)

    def equal_to(self, word: str) -> np.ndarray:
        """For each token, whether its lower case is this."""
        return self.among((word,))

    def among(self, words: Iterable[str]) -> np.ndarray:
        """For each token, whether its lower case is one of a few words."""
        numbers, number_of_word = self._lower_numbers
        is_listed = np.zeros(len(numbers) + 1, bool)
        is_listed[[numbers.get(word, -1) for word in words]] = True
        return _of_tokens(is_listed[number_of_word], self.ids) if is_listed[:-1].any() else np.zeros(len(self), bool)

    @cached_property
    def _lower_numbers(self) -> tuple[dict[str, int], np.ndarray]:
        numbers = dict(zip(dict.fromkeys(self.lower), itertools.count()))
        return numbers, np.fromiter(map(numbers.__getitem__, self.lower), np.int64, len(self.lower))

    def look_up(self, numbers: Mapping[str, int], default: int = 0) -> np.ndarray:
        """For each token, the number that its lower case has."""
        return _of_tokens(np.fromiter(map(numbers.get, self.lower, itertools.repeat(default)), np.int64), self.ids)

    def values_in(self, table: WordTable) -> np.ndarray:
        """The same as `look_up`, and far quicker, for a table that is made once."""
        return _of_tokens(table.of(self.lower), self.ids)

    def respelled(self, lower: Words) -> Self:
        """The same tokens, with each of `lower` read as another word. Offsets and quotations stay as written."""
        view = copy.copy(self)
        view.ids, view.lower, view.shapes = self.ids.copy(), lower, self.shapes
        for derived in ("_lower_numbers", "forms"):
            vars(view).pop(derived, None)
        return view

    def of_ranges(self, firsts: np.ndarray, ends: np.ndarray) -> tuple[Self, np.ndarray]:
        """The tokens of some ascending ranges, with only the words that they use, and each range's bounds among them.

        Each range begins as a text does, so that nothing tells what stood before it.
        """
        (positions, bounds), kept = spread(firsts, ends), copy.copy(self)
        for column in ("_starts", "_ends", "starts", "ends", "doc_index", "gaps", "ids", "shapes"):
            setattr(kept, column, getattr(self, column).take(positions))
        is_used = np.zeros(len(self.words), bool)
        is_used[kept.ids] = True
        kept.words, kept.lower = (
            list(itertools.compress(self.words, is_used.tolist())),
            self.lower.take(is_used.nonzero()[0]),
        )
        kept.ids = (is_used.cumsum(dtype=np.int32) - 1).take(kept.ids)
        for derived in ("_lower_numbers", "forms", "_byte_spans"):
            vars(kept).pop(derived, None)
        kept.bounds = group_bounds(kept.doc_index, len(self.texts))
        kept.gaps[bounds[:-1]] = Gap.START
        return kept, bounds

    def mask(self, which: np.ndarray) -> None:
        """For training: let these tokens read as a de-identifier's placeholder."""
        self.ids[which], self.words, self.lower = len(self.words), [*self.words, "XXXX"], Words([*self.lower, "xxxx"])
        for derived in ("_lower_numbers", "forms", "shapes"):
            vars(self).pop(derived, None)

    def without(self, is_dropped: np.ndarray) -> "Tokens":
        """The other tokens, which keep their offsets. A quoted range still holds the dropped text that lies in it."""
        kept = copy.copy(self)
        points = self._points.copy()
        points[spread(self._starts[is_dropped], self._ends[is_dropped])[0]] = ord(" ")
        kept._readable = points.tobytes().decode("utf-32-le", "surrogatepass")
        for column in ("_starts", "_ends", "starts", "ends", "doc_index", "gaps", "ids"):
            setattr(kept, column, getattr(self, column)[~is_dropped])
        for derived in ("shapes", "_byte_spans"):
            vars(kept).pop(derived, None)
        kept.bounds = group_bounds(kept.doc_index, len(self.texts))
        kept.gaps[np.diff(kept.doc_index, prepend=-1) != 0] = Gap.START
        return kept

    def columns_of(self, which: np.ndarray) -> np.ndarray:
        """How many characters stand before each of these tokens on its line."""
        line_starts = np.append(0, np.flatnonzero(self._points == LF) + 1)
        starts = self._starts[which]
        return np.minimum(starts - line_starts[np.searchsorted(line_starts, starts, "right") - 1], self.starts[which])

    def covering(self, doc_index: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ranges of tokens that spans of characters touch."""
        shift = self._text_starts[doc_index]
        return np.searchsorted(self._ends, shift + starts, "right"), np.searchsorted(self._starts, shift + ends)

    def quote(self, firsts: np.ndarray, ends: np.ndarray) -> list[str]:
        """The text of ranges of tokens."""
        return self.column(firsts, ends).to_pylist()

    def read(self, firsts: np.ndarray, ends: np.ndarray) -> list[str]:
        """The same text for a pattern to search, with white space in the place of escapes and dropped tokens."""
        spans = zip(self._starts[firsts].tolist(), self._ends[ends - 1].tolist(), strict=True)
        return [self._readable[start:end] for start, end in spans]

    def reader(self, firsts: np.ndarray, ends: np.ndarray) -> Callable[[int], str]:
        """The same for one range at a time, by its place among these."""
        start_of, end_of, text = self._starts[firsts].item, self._ends[ends - 1].item, self._readable
        return lambda at: text[start_of(at) : end_of(at)]

    def column(self, firsts: np.ndarray, ends: np.ndarray) -> pa.Array:
        """The same as an Arrow array, with no Python object for each."""
        starts, stops = self._byte_spans
        data, bounds = _gather(self._bytes, starts[firsts], stops[ends - 1])
        return pa.StringArray.from_buffers(len(firsts), pa.py_buffer(bounds), pa.py_buffer(data))

    @cached_property
    def _byte_spans(self) -> tuple[np.ndarray, np.ndarray]:
        if len(self._bytes) == self._text_starts[-1]:
            return self._starts, self._ends
        further = np.flatnonzero(self._bytes >> 6 == 0b10)  # the bytes that are not their character's first
        characters = further - np.arange(1, len(further) + 1)
        return _in_bytes(self._starts, characters), _in_bytes(self._ends, characters)


def _may_hold_escapes(text: str) -> bool:
    return any(sign in text for sign in "\\<&_")


def _unescape(text: str) -> str:
    """The text with white space of the same length in place of each escape, so that offsets hold."""
    if not _may_hold_escapes(text):
        return text
    return ESCAPED_SPACE.sub(lambda escape: ("\n" if escape["line"] else " ").rjust(len(escape[0])), text)


def _shape(word: str) -> int:
    first = word[0]
    if first.isalpha():
        return _LOWER if not first.isupper() else _UPPER if word[1:].isupper() else _TITLE
    return _NUMBER if first.isdigit() else _SYMBOL


def _character_class(character: str) -> int:
    category = unicodedata.category(character)
    if character in "\n\r\v\f\x85\u2028\u2029":
        return NEWLINE
    if character.isspace() or category in ("Cc", "Cf"):
        return SPACE
    return DIGIT if category == "Nd" else LETTER if category[0] in "LM" else SYMBOL


ASCII_CLASSES = np.array([_character_class(chr(point)) for point in range(128)], np.uint8)


@numba.njit(cache=True)
def _split(
    points: np.ndarray, classes: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A token is a run of letters ("don't"), a number ("1.5") or one other character."""
    starts, ends = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    doc_index, gaps, count = np.empty(len(points), np.int32), np.empty(len(points), np.uint8), 0
    for text in range(len(bounds) - 1):
        at, end, first, spaces, lines = bounds[text], bounds[text + 1], count, 0, 0
        while at < end:
            start, kind = at, classes[points[at]]
            at += 1
            if kind == SPACE:
                spaces += 1 + (points[start] == TAB)
                continue
            if kind == NEWLINE:
                # A new page goes on from the last line, and opens no paragraph.
                is_new_page = points[start] == FORM_FEED
                lines = 1 if is_new_page else lines + (not (points[start] == CR and at < end and points[at] == LF))
                continue
            while kind != SYMBOL and at < end:
                point = points[at]
                if classes[point] != kind:
                    one, other = (POINT, COMMA) if kind == DIGIT else (APOSTROPHE, CURLY_APOSTROPHE)
                    if (point != one and point != other) or at + 1 == end or classes[points[at + 1]] != kind:
                        break
                at += 1
            gap = Gap.WIDE.value + min(lines, 2) if lines else min(spaces, Gap.WIDE.value)
            gaps[count] = Gap.START.value if count == first else gap
            starts[count], ends[count], doc_index[count] = start, at, text
            count, spaces, lines = count + 1, 0, 0
    return starts[:count].copy(), ends[:count].copy(), doc_index[:count].copy(), gaps[:count].copy()


@numba.njit(cache=True)
def _in_bytes(places: np.ndarray, characters: np.ndarray) -> np.ndarray:
    """Ascending places, each moved on by as many of the ascending characters as stand before it."""
    moved, passed = np.empty_like(places), 0
    for at in range(len(places)):
        while passed < len(characters) and characters[passed] < places[at]:
            passed += 1
        moved[at] = places[at] + passed
    return moved


@numba.njit(cache=True)
def _of_tokens(of_words: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """As of_words.take(ids), which would first copy the ids to make them wider."""
    values = np.empty(len(ids), of_words.dtype)
    for token in range(len(ids)):
        values[token] = of_words[np.uint32(ids[token])]
    return values


@numba.njit(cache=True)
def _gather(source: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bounds = np.zeros(len(starts) + 1, np.int32)
    bounds[1:] = np.cumsum(np.maximum(ends - starts, 0))
    data = np.empty(bounds[-1], np.uint8)
    for n in range(len(starts)):
        to, start = np.uint64(bounds[n]), np.uint64(starts[n])  # with no sign, the loop copies many bytes at once
        for at in range(np.uint64(bounds[n + 1] - bounds[n])):
            data[to + at] = source[start + at]
    return data, bounds


@numba.njit(cache=True)
def _number_words(points: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give equal tokens one number, and return the first token of each."""
    size = 2 * len(starts) + 1
    slots = np.full(size, -1, np.int32)
    ids, firsts, count = np.empty(len(starts), np.int32), np.empty(len(starts), np.int64), 0
    for token in range(len(starts)):
        start, length, code = starts[token], ends[token] - starts[token], 0
        for at in range(start, start + length):
            code = (code * 1000003 + points[at]) & 0xFFFFFFFFFF
        slot = code % size
        while slots[slot] >= 0:
            other, same = firsts[slots[slot]], 0
            if ends[other] - starts[other] == length:
                while same < length and points[start + same] == points[starts[other] + same]:
                    same += 1
            if same == length:
                break
            slot = (slot + 1) % size
        if slots[slot] < 0:
            slots[slot], firsts[count], count = count, token, count + 1
        ids[token] = slots[slot]
    return ids, firsts[:count]
