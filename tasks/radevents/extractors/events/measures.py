"""Read the measurements in some sentences: lengths, attenuation, uptake, percentages, series and image.

lengths.py first joins numbers into lengths. The words on either side then say what each length is: a size now, an
earlier size, a solid part or a distance. measures.toml holds the words. All sentences are read together, in columns.
"""

import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from radevents.extractors.events.lengths import REACH, LengthFinder, Lengths, Patterns
from radevents.extractors.events.passages import Passages
from radevents.learn.ranges import of_next, of_previous

# What a length can be. Where the words around it say several of these, the first holds. "other" gives no row.
LENGTH_QUANTITIES = ("other", "distance", "retracted_size", "prior_size", "solid_size", "part_size", "size")
OTHER, DISTANCE, RETRACTED_SIZE, PRIOR_SIZE, SOLID_SIZE, PART_SIZE, SIZE = range(len(LENGTH_QUANTITIES))
LABEL_BEFORE, LABEL_AFTER = 35, 25  # characters between a length and the words "short axis"
NEAR = 4  # words
LARGEST_LONE_PART = 10  # mm, for a wall or a neck in a sentence that gives no size of the whole before it
WORD_START = r"(?<![a-z](?=[a-z]))(?=[a-z(])"
CONTEXTS_KEPT = 1 << 14  # since stock phrases come again in every batch


class Measurements(NamedTuple):
    """Measurements in the order of the text. Their offsets are into Passages.text, and a missing value is NaN."""

    sentences: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    quantities: np.ndarray  # places in Measures.quantities
    values: np.ndarray
    means: np.ndarray
    short_axes: np.ndarray


class Measures:
    """The reader of measurements."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        self.pieces = source["pieces"]
        self.between, self.after, self.columns, self.other_numbers = (
            {name: self.compiled(pattern) for name, pattern in source[part].items()}
            for part in ("between", "after", "columns", "quantities")
        )
        self.before = {name: self.compiled(pattern, "$") for name, pattern in source["before"].items()}
        self.short_axis = self.compiled(source["short_axis"]["label"])
        self.lengths = LengthFinder(source, self.between, self.before, self.after)
        self.quantities = (*LENGTH_QUANTITIES, *self.other_numbers)
        telling = LENGTH_QUANTITIES[:PART_SIZE]
        self._telling_before = [self.before[name].search for name in telling]
        # Nearly always none of them matches, which one search that tries only the starts of words finds soonest.
        self._any_before = re.compile(rf"{WORD_START}(?:{'|'.join(self.before[n].pattern for n in telling)})", re.X)
        self._said_before = lru_cache(CONTEXTS_KEPT)(self._first_said_before)
        self._said_after = lru_cache(CONTEXTS_KEPT)(partial(_first_said, [self.after[name].match for name in telling]))

    def compiled(self, pattern: str, ending: str = "") -> re.Pattern[str]:
        """A pattern of measures.toml, with its pieces filled in."""
        whole = re.sub(r"<([a-z]+)>", lambda name: f"(?:{self.pieces[name[1]]})", pattern)
        return re.compile(f"(?:{whole}){ending}".replace("#", r"\#"), re.X)

    def read(
        self, passages: Passages, search_from: Mapping[str, np.ndarray], headers: Mapping[int, str]
    ) -> Measurements:
        """The measurements of the sentences, of which those that are rows of a table have its header.

        "length" and each other quantity is looked for from some places, each to the end of its sentence.
        """
        lengths = self.lengths.find(passages, search_from["length"])
        sentences = passages.sentence_at(lengths.starts)
        around = _Around(passages, lengths, sentences, self.before, self.after)
        quantities, short_axes = self._quantities(around, lengths)
        self._tell_then_from_now(around, quantities, sentences)
        for sentence, header in headers.items():
            in_row = np.arange(*sentences.searchsorted([sentence, sentence + 1]))
            sizes = in_row[quantities[in_row] == SIZE]
            start, end = passages.starts[sentence], passages.ends[sentence]
            row = passages.text[start:end]
            quantities[sizes] = self._read_columns(row, (lengths.starts[sizes] - start).tolist(), header.lower())

        parts = [(lengths.starts, lengths.ends, quantities, lengths.longest, lengths.means, short_axes)]
        for name, pattern in self.other_numbers.items():
            if matches := passages.find(pattern, search_from[name]):
                starts = np.array([match.start(match.lastindex or 0) for match in matches])
                written = [match[match.lastindex or 0] for match in matches]
                values = np.array([float(number.replace("\u2212", "-")) for number in written])
                ends, missing = starts + list(map(len, written)), np.full(len(matches), np.nan)
                quantities = np.full(len(matches), self.quantities.index(name))
                parts.append((starts, ends, quantities, values, missing, missing))
        starts, ends, quantities, *numbers = map(np.concatenate, zip(*parts, strict=True))
        order = starts.argsort(kind="stable")
        order = order[quantities[order] != OTHER]
        columns = (column[order] for column in (starts, ends, quantities, *numbers))
        return Measurements(passages.sentence_at(starts[order]), *columns)

    def _quantities(self, around: "_Around", lengths: Lengths) -> tuple[np.ndarray, np.ndarray]:
        """What each length is, and its short axis if the text names one."""
        passages, before, after, has_previous = around.passages, around.before, around.after, around.has_previous
        said = np.minimum(passages.read(self._said_before, *before), passages.read(self._said_after, *after))
        is_plain, is_told = said == PART_SIZE, lengths.is_span | lengths.is_before_arrow
        is_first = is_plain & ~has_previous
        is_part = around.says("part", "part", is_plain & has_previous) | around.says_before("named_part", is_first)
        is_part |= around.says_before("own_part", is_first & (lengths.longest < LARGEST_LONE_PART))
        is_part |= around.says_before("has_part", around.says_after("lone_part", is_first))
        quantities = np.where(is_plain & ~is_part, SIZE, said)
        quantities[around.says_before("mean", has_previous)] = OTHER
        quantities[lengths.is_span], quantities[lengths.is_before_arrow] = SIZE, PRIOR_SIZE

        label_starts = np.maximum(before[0], lengths.starts - LABEL_BEFORE)
        follows_label = passages.holds(self.short_axis.search, label_starts, lengths.starts)
        is_short_axis = passages.holds(self._names_short_axis, label_starts, lengths.starts, follows_label)
        is_short_axis |= passages.holds(self.short_axis.search, after[0], np.minimum(after[1], after[0] + LABEL_AFTER))
        short_axes = np.where(is_short_axis, lengths.shortest, np.nan)

        # What is left depends on the length before, and so is settled in order.
        is_listed = passages.holds(self.between["list"].fullmatch, *before, has_previous)
        for at in (has_previous & (is_listed | is_short_axis | (quantities == PRIOR_SIZE))).nonzero()[0].tolist():
            previous, quantity = quantities[at - 1], quantities[at]
            if not is_told[at]:
                if quantity == PRIOR_SIZE and previous in (SOLID_SIZE, PART_SIZE):
                    quantities[at] = OTHER  # the earlier size of a part
                elif quantity in (SIZE, PART_SIZE) and previous == PRIOR_SIZE and is_listed[at]:
                    quantities[at] = PRIOR_SIZE
            if is_short_axis[at] and previous == SIZE and not short_axes[at - 1] > 0:
                if is_listed[at]:  # in "13 and 18 mm in short axis" both are
                    short_axes[at - 1] = lengths.shortest[at - 1]
                elif follows_label[at] and lengths.longest[at] <= lengths.longest[at - 1]:
                    short_axes[at - 1], quantities[at] = short_axes[at], OTHER  # "24 x 16 mm (short axis 16 mm)"
        return quantities, short_axes

    def _first_said_before(self, words: str) -> int:
        return _first_said(self._telling_before, words) if self._any_before.search(words) else PART_SIZE

    def _names_short_axis(self, before: str) -> bool:
        return bool(self.short_axis.search(before.rpartition(",")[2]))

    def _tell_then_from_now(self, around: "_Around", quantities: np.ndarray, sentences: np.ndarray) -> None:
        """Of two sizes side by side, weak words are enough to mark one as the earlier."""
        sizes = (quantities == SIZE).nonzero()[0]
        is_pair = sentences[sizes[:-1]] == sentences[sizes[1:]]
        first, second = sizes[:-1][is_pair], sizes[1:][is_pair]
        if not len(first):
            return
        is_paired = np.zeros(len(quantities), bool)
        is_paired[first] = is_paired[second] = True
        is_now, is_past = around.says("now", "now", is_paired), around.says("past", "dated", is_paired)
        is_near = around.passages.holds(is_few_words, *around.before, is_paired)[second]
        goes_on = around.says_before("same_finding", is_past)[second]
        turns_to_now = is_now[second] & ~is_now[first]
        is_remembered = around.says_before("remembered", is_paired & ~is_now & is_now.any())
        quantities[first[turns_to_now & (is_near | is_past[first] | is_remembered[first])]] = PRIOR_SIZE
        quantities[second[~turns_to_now & (is_near | goes_on) & is_past[second] & ~is_past[first]]] = PRIOR_SIZE

    def _column_ages(self, header: str) -> list[tuple[int, ...]]:
        """For each column of sizes, a key by which the current one sorts last and the latest earlier one next."""
        ages: list[tuple[int, ...]] = []
        for cell in self.between["columns"].split(header):
            if self.columns["now"].search(cell):
                ages.append((2,))
            elif day := self.columns["date"].search(cell):
                first, middle, last = (int(part or 0) for part in day.groups())
                ages.append((1, first % 100, middle, last) if first > 31 else (1, last % 100, first, middle))
            elif self.columns["earlier"].search(cell):
                ages.append((0, not self.columns["oldest"].search(cell)))
            elif self.columns["size"].search(cell):
                ages.append((2, -1))
        dated = [age for age in ages if age != (2, -1)]
        return dated if len(dated) > 1 else ages if dated and dated[0] < (2,) else []

    def _read_columns(self, row: str, size_starts: list[int], header: str) -> list[int]:
        """What each size in a table's row is, by its column. A cell such as "resolved" keeps the place of a size."""
        ages, cells = self._column_ages(header), size_starts
        if len(cells) < len(ages):
            cells = sorted([*cells, *(blank.start() for blank in self.columns["blank"].finditer(row))])
        quantity_at = {}
        if len(cells) >= len(ages) > 1:
            by_age = sorted(zip(ages, cells, strict=False), key=lambda pair: pair[0], reverse=True)
            quantities = [SIZE, PRIOR_SIZE, *[OTHER] * len(ages)]
            quantity_at = {cell: quantity for (_, cell), quantity in zip(by_age, quantities, strict=False)}
        return [quantity_at.get(start, SIZE) for start in size_starts]


class _Around:
    """The words before and after each length, as far as its neighbours."""

    def __init__(
        self, passages: Passages, lengths: Lengths, sentences: np.ndarray, before: Patterns, after: Patterns
    ) -> None:
        self.passages, self._before_patterns, self._after_patterns = passages, before, after
        starts, ends = lengths.starts, lengths.ends
        self.has_previous = of_previous(ends) > passages.starts[sentences]
        self.before = np.maximum(np.maximum(of_previous(ends), passages.starts[sentences]), starts - REACH), starts
        last = np.where(of_next(self.has_previous), of_next(starts) + 1, passages.ends[sentences])
        self.after = ends, np.minimum(last, ends + REACH)

    def says_before(self, name: str, where: np.ndarray) -> np.ndarray:
        """For some lengths, whether the named pattern of [before] matches."""
        return self.passages.holds(self._before_patterns[name].search, *self.before, where)

    def says_after(self, name: str, where: np.ndarray) -> np.ndarray:
        """For some lengths, whether the named pattern of [after] matches."""
        return self.passages.holds(self._after_patterns[name].match, *self.after, where)

    def says(self, before: str, after: str, where: np.ndarray) -> np.ndarray:
        """For some lengths, whether either pattern matches."""
        return self.says_before(before, where) | self.says_after(after, where)


def _first_said(tests: list[Any], words: str) -> int:
    for number, test in enumerate(tests):
        if test(words):
            return number
    return len(tests)


def is_few_words(words: str) -> bool:
    """Whether what stands on the two sides of these words is near each other."""
    return len(words.split()) <= NEAR
