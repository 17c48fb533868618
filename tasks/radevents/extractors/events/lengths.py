"""Find the numbers of some sentences, and join them into lengths: "12 x 8 mm", "3-4 mm", "9 +/- 2 mm"."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from radevents.extractors.events.passages import Passages
from radevents.learn.ranges import of_next, of_previous

REACH = 90  # characters read on either side of a number, so that time stays linear in a sentence's length
FRACTION_SIGNS = "¼½¾"
FRACTION = rf"(?:\d{{1,2}}[ -])?(?:1/[234]|2/3|3/4)(?!\d| ?mm)|\d{{0,2}} ?[{FRACTION_SIGNS}]"
AND_A_HALF = "[ -]and[ -](?:a|one)[ -]half"
DECIMAL = r"\d{1,3}(?:[.,]\d{1,2}|\.\d{3})?(?![.,]?\d)|\.\d{1,2}(?!\d)"
TIMES = re.compile(r"x|\u00d7|\*|by|/")
LINKS = ("dimensions", "range", "list", "tolerance", "arrow")  # keys of [between] in measures.toml
UNLINKED, DIMENSIONS, RANGE, LIST, TOLERANCE, ARROW = range(len(LINKS) + 1)

Patterns = Mapping[str, re.Pattern[str]]


class Lengths(NamedTuple):
    """Lengths in the order of the text, in millimetres."""

    starts: np.ndarray
    ends: np.ndarray
    longest: np.ndarray
    shortest: np.ndarray
    means: np.ndarray  # of the two longest dimensions, or NaN
    is_span: np.ndarray  # as in "ranging from 3 to 8 mm", which is a size now
    is_before_arrow: np.ndarray  # as in "from 5 to 9 mm", which is an earlier size


class LengthFinder:
    """Finds lengths by the units, number words and patterns of measures.toml."""

    def __init__(self, source: Mapping[str, Any], between: Patterns, before: Patterns, after: Patterns) -> None:
        self.between, self.before, self.after = between, before, after
        self.units, self.number_words = source["millimetres"], source["number_words"]
        unit = rf"[\s-]{{0,2}}({'|'.join(self.units)})s?(?![a-wyz]|[23]\b)"
        tens = "|".join(f"{word}[ -]" for word, value in self.number_words.items() if value >= 20)
        spelled = rf"\b(?<!\d.and.a.)(?:{tens})?(?:{'|'.join(self.number_words)})(?:{AND_A_HALF})?"
        spelled += rf"(?=[ -](?:{'|'.join(self.units)}))"
        initials = "".join(sorted({word[0] for word in self.number_words}))
        opening = rf"(?<![\d.a-wyzåäö])(?=[\d.{initials}]| ?[{FRACTION_SIGNS}])"
        self.number = re.compile(rf"{opening}({FRACTION}|{DECIMAL}|{spelled})(?:{unit})?")
        self._value = lru_cache(maxsize=1 << 12)(self._value_of)

    def find(self, passages: Passages, search_from: np.ndarray) -> Lengths:
        """The lengths from each of some places to the end of its sentence."""
        matches = passages.find(self.number, search_from)
        starts = np.fromiter(map(re.Match.start, matches), np.int64, len(matches))
        ends = np.fromiter(map(re.Match.end, matches), np.int64, len(matches))
        values = np.array([self._value(match[1]) for match in matches], float)
        units = np.array([self.units.get(match[2], 0) for match in matches], float)
        sentence_starts = passages.starts[passages.sentence_at(starts)]
        before = np.maximum(sentence_starts, starts - REACH), starts

        def follows(name: str, where: np.ndarray) -> np.ndarray:
            return passages.holds(self.before[name].search, *before, where)

        links = self._links(passages, starts, ends, sentence_starts, units)
        is_slashed = passages.holds(lambda gap: gap.strip() == "/", of_previous(ends), starts, links == DIMENSIONS)
        links[of_previous(follows("slashed_places", of_next(is_slashed)))] = LIST
        links[passages.holds(self.after["slashed_places"].match, ends, ends + REACH, is_slashed)] = LIST
        opens_range = of_next(links) == RANGE
        is_span = follows("span", opens_range)
        is_growth = follows("prior_size", opens_range & ~is_span)  # "from 5 to 9 mm"
        links[of_previous(opens_range & (units == 0) & (values >= of_next(values)))] = UNLINKED  # "image 42 - 5 mm"
        links[of_previous(is_growth)] = ARROW

        # A number with no unit takes that of the next, if the two are linked. In a list that takes a word like "are".
        next_links = of_next(links)
        is_listed = (links == LIST) | of_next(is_slashed) | follows("listed", (next_links == LIST) & (units == 0))
        takes_unit = (units == 0) & (next_links != UNLINKED) & ((next_links != LIST) | is_listed)
        givers = (~takes_unit).nonzero()[0]
        units = units[givers[givers.searchsorted(np.arange(len(units)))]]
        links[of_previous(units == 0)] = UNLINKED
        kept = units.nonzero()[0]
        values = (values * units).round(3)
        firsts, lengths = _join(starts[kept], ends[kept], values[kept], links[kept])
        # A range may also follow other dimensions, as in "2 x 3-4 mm".
        has_range = np.zeros(len(starts), bool)
        has_range[kept[firsts[firsts.searchsorted((links[kept] == RANGE).nonzero()[0], "right") - 1]]] = True
        is_span = (is_span & has_range) | follows("span", has_range & ~opens_range)
        return Lengths(*lengths, is_span[kept[firsts]], of_next(links[kept[firsts]]) == ARROW)  # type: ignore[call-arg]

    def _links(
        self, passages: Passages, starts: np.ndarray, ends: np.ndarray, sentence_starts: np.ndarray, units: np.ndarray
    ) -> np.ndarray:
        """What joins each number to the one before it."""
        gap_starts = of_previous(ends)
        is_near = (gap_starts > sentence_starts) & (starts - gap_starts < REACH // 2)
        links = passages.read(self._link, gap_starts, starts, is_near)
        # In "segment 7 transverse 12 mm" the first number is no length.
        is_doubtful = (links == DIMENSIONS) & (of_previous(units) == 0)
        links[is_doubtful & ~passages.holds(TIMES.search, gap_starts, starts, is_doubtful)] = UNLINKED
        return links

    def _link(self, gap: str) -> int:
        return next((link for link, name in enumerate(LINKS, 1) if self.between[name].fullmatch(gap)), UNLINKED)

    def _value_of(self, written: str) -> float:
        if written[0].isalpha():  # "twenty-two", "one and a half"
            words = re.split("[ -]", re.sub(AND_A_HALF, " half", written))
            return float(sum(self.number_words.get(word, 0) for word in words))
        if written[-1] in FRACTION_SIGNS:
            return float(written[:-1].strip() or 0) + unicodedata.numeric(written[-1])
        if "/" in written:
            return float(written[:-4] or 0) + int(written[-3]) / int(written[-1])
        return float(written.replace(",", "."))


def _join(
    starts: np.ndarray, ends: np.ndarray, values: np.ndarray, links: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """From numbers that have a unit: the first number of each length, and the first five columns of Lengths."""
    is_first = (links == UNLINKED) | (links == LIST) | (links == ARROW)
    opens_dimension = is_first | (links == DIMENSIONS)
    # A dimension is the upper end of its range, and leaves out its tolerance.
    dimensions = np.maximum.reduceat(values * (links != TOLERANCE), opens_dimension.nonzero()[0])
    dimensions = dimensions[np.lexsort((dimensions, is_first[opens_dimension].cumsum()))]
    bounds = np.append(is_first[opens_dimension], True).nonzero()[0]
    shortest, longest = bounds[:-1], bounds[1:] - 1
    means = np.where(longest > shortest, ((dimensions[longest] + dimensions[longest - 1]) / 2).round(3), np.nan)
    edges = np.append(is_first, True).nonzero()[0]
    firsts, lasts = edges[:-1], edges[1:] - 1
    return firsts, (starts[firsts], ends[lasts], dimensions[longest], dimensions[shortest], means)
