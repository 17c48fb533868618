"""Read the measurements in a sentence: lengths, attenuation, uptake, percentages, series and image.

Numbers are first joined into measurements ("12 x 8 mm", "3-4 mm"). The words on either side then say what each length
is: a size now, an earlier size, a solid part or a distance. measures.toml holds the words.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

REACH = 90  # characters read on either side of a number, so that time stays linear in a sentence's length
FRACTION = r"(?:\d{1,2}[ -])?(?:1/[234]|2/3|3/4)(?!\d)|\d{0,2} ?[¼½¾]"
AND_A_HALF = "[ -]and[ -](?:a|one)[ -]half"
DECIMAL = r"\d{1,3}(?:[.,]\d{1,2}|\.\d{3})?(?![.,]?\d)|\.\d{1,2}(?!\d)"


@dataclass
class Measurement:
    """One measurement, and where it stands in its sentence. A length is in millimetres."""

    start: int
    end: int
    quantity: str
    values: list[float]
    short_axis: float | None = None

    @property
    def mean(self) -> float | None:
        """The mean of the two longest dimensions."""
        return round(sum(sorted(self.values)[-2:]) / 2, 3) if len(self.values) > 1 else None


@dataclass
class _Number:
    start: int
    end: int
    value: float
    unit: int | None  # in millimetres
    link: str | None = None  # what joins it to the number before: a key of [between]


class Measures:
    """The reader of measurements."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        def compiled(pattern: str, ending: str = "") -> re.Pattern[str]:
            whole = re.sub(r"<([a-z]+)>", lambda name: f"(?:{source['pieces'][name[1]]})", pattern)
            return re.compile(f"(?:{whole}){ending}".replace("#", r"\#"), re.I | re.X)

        self.between, self.after, self.columns, self.quantities = (
            {name: compiled(pattern) for name, pattern in source[part].items()}
            for part in ("between", "after", "columns", "quantities")
        )
        self.before = {name: compiled(pattern, "$") for name, pattern in source["before"].items()}
        self.short_axis, self.compiled = compiled(source["short_axis"]["label"]), compiled
        self.units, self.number_words = source["millimetres"], source["number_words"]
        unit = rf"[\s-]{{0,2}}({'|'.join(self.units)})s?(?![a-wyz]|[23]\b)"
        tens = "|".join(f"{word}[ -]" for word, value in self.number_words.items() if value >= 20)
        spelled = rf"\b(?<!\d.and.a.)(?:{tens})?(?:{'|'.join(self.number_words)})(?:{AND_A_HALF})?"
        spelled += rf"(?=[ -](?:{'|'.join(self.units)}))"
        self.number = re.compile(rf"(?<![\d.a-wyzåäö])({FRACTION}|{DECIMAL}|{spelled})(?:{unit})?", re.I)

    def read(self, text: str, header: str = "") -> list[Measurement]:
        """The measurements of a sentence, in order. The header is that of its table, if it is a row of one."""
        lengths = list(self._lengths(text))
        edges = zip([0, *(m.end for m in lengths)], [*(m.start for m in lengths[1:]), len(text)], strict=False)
        contexts = [
            (text[max(first, m.start - REACH) : m.start], text[m.end : min(last + 1, m.end + REACH)])
            for m, (first, last) in zip(lengths, edges, strict=False)
        ]
        for number, (length, (before, after)) in enumerate(zip(lengths, contexts, strict=True)):
            length.quantity = length.quantity or self._quantity(before, after, lengths[number - 1] if number else None)
            if self.short_axis.search(before[-35:].rpartition(",")[2]) or self.short_axis.search(after[:25]):
                length.short_axis = min(length.values)
                self._share_short_axis(lengths[number - 1] if number else None, length, before)
        self._tell_then_from_now([(m, *c) for m, c in zip(lengths, contexts, strict=True) if m.quantity == "size"])
        if header:
            self._read_columns(text, [m for m in lengths if m.quantity == "size"], header)
        others = [
            Measurement(
                *match.span(match.lastindex or 0), name, [float(match[match.lastindex or 0].replace("\u2212", "-"))]
            )
            for name, pattern in self.quantities.items()
            for match in pattern.finditer(text)
        ]
        return sorted([*(m for m in lengths if m.quantity != "other"), *others], key=lambda m: m.start)

    def _share_short_axis(self, previous: Measurement | None, length: Measurement, before: str) -> None:
        """In "13 and 18 mm in short axis" both are. In "24 x 16 mm (short axis 16 mm)" there is only one size."""
        if not previous or previous.quantity != "size" or previous.short_axis:
            return
        if self.between["list"].fullmatch(before):
            previous.short_axis = min(previous.values)
        elif self.short_axis.search(before[-35:]) and max(length.values) <= max(previous.values):
            previous.short_axis, length.quantity = length.short_axis, "other"

    def _numbers(self, text: str) -> list[_Number]:
        numbers: list[_Number] = []
        for match in self.number.finditer(text):
            unit = self.units[match[2].lower()] if match[2] else None
            number = _Number(*match.span(), self._value(match[1]), unit)
            if numbers and match.start() - numbers[-1].end < REACH // 2:
                gap = text[numbers[-1].end : match.start()]
                number.link = next((name for name, link in self.between.items() if link.fullmatch(gap)), None)
                # In "segment 7 transverse 12 mm" the first number is no length.
                if number.link == "dimensions" and not numbers[-1].unit and not re.search(r"(?i)x|\u00d7|\*|by|/", gap):
                    number.link = None
            numbers.append(number)
        return numbers

    def _value(self, written: str) -> float:
        if written[0].isalpha():  # "twenty-two", "one and a half"
            words = re.split("[ -]", re.sub(AND_A_HALF, " half", written.lower()))
            return float(sum(self.number_words.get(word, 0) for word in words))
        if written[-1] in "¼½¾":
            return float(written[:-1].strip() or 0) + unicodedata.numeric(written[-1])
        if "/" in written:
            return float(written[:-4] or 0) + int(written[-3]) / int(written[-1])
        return float(written.replace(",", "."))

    def _lengths(self, text: str) -> Iterator[Measurement]:
        """Each length. Its quantity is still empty, unless the numbers alone settle it."""
        numbers = self._numbers(text)
        for number, following in zip(numbers[-2::-1], numbers[:0:-1], strict=True):
            before = text[max(0, number.start - REACH) : number.start]
            if following.link == "range":
                if self.before["prior_size"].search(before) and not self.before["span"].search(before):
                    following.link = "arrow"  # "from 5 to 9 mm"
                elif not number.unit and number.value >= following.value:
                    following.link = None  # "image 42 - 5 mm"
            is_shared = following.link in ("dimensions", "range", "arrow", "tolerance") or (
                following.link == "list" and (number.link == "list" or self.before["listed"].search(before))
            )
            number.unit = number.unit or (following.unit if is_shared else None)
        length = None
        for number in numbers:
            if not number.unit:
                if length:
                    yield length
                length = None
                continue
            value = round(number.value * number.unit, 3)
            if length and number.link == "dimensions":
                length.end, length.values = number.end, [*length.values, value]
            elif length and number.link == "tolerance":
                length.end = number.end
            elif length and number.link == "range":
                length.end, length.values = number.end, [*length.values[:-1], max(value, length.values[-1])]
                length.quantity = "size" if self.before["span"].search(text[: length.start][-REACH:]) else ""
            else:
                if length:
                    length.quantity = "prior_size" if number.link == "arrow" else length.quantity
                    yield length
                length = Measurement(number.start, number.end, "", [value])
        if length:
            yield length

    def _quantity(self, before: str, after: str, previous: Measurement | None) -> str:
        def says(name: str) -> bool:
            return bool(
                (name in self.before and self.before[name].search(before))
                or (name in self.after and self.after[name].match(after))
            )

        if says("other") or (previous and says("mean")):
            return "other"
        if says("distance"):
            return "distance"
        if says("retracted"):
            return "retracted_size"
        if says("prior_size"):
            return "other" if previous and previous.quantity in ("solid_size", "part_size") else "prior_size"
        if says("solid_size"):
            return "solid_size"
        if previous and previous.quantity == "prior_size" and self.between["list"].fullmatch(before):
            return "prior_size"
        return "part_size" if previous and says("part") else "size"

    def _tell_then_from_now(self, sizes: list[tuple[Measurement, str, str]]) -> None:
        """Of two sizes side by side, weak words are enough to mark one as the earlier."""

        def is_now(before: str, after: str) -> bool:
            return bool(self.before["now"].search(before) or self.after["now"].match(after))

        def is_past(before: str, after: str) -> bool:
            return bool(self.before["past"].search(before) or self.after["dated"].match(after))

        for (first, *around_first), (second, *around_second) in pairwise(sizes):
            if first.quantity != "size":
                continue
            is_near = len(around_second[0].split()) <= 4
            if is_now(*around_second) and not is_now(*around_first):
                if is_near or is_past(*around_first) or self.before["remembered"].search(around_first[0]):
                    first.quantity = "prior_size"
            elif is_near and is_past(*around_second) and not is_past(*around_first):
                second.quantity = "prior_size"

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

    def _read_columns(self, text: str, sizes: list[Measurement], header: str) -> None:
        """A cell such as "resolved" keeps the place of a size."""
        ages = self._column_ages(header)
        cells = [(size.start, size) for size in sizes] + [
            (blank.start(), None) for blank in self.columns["blank"].finditer(text)
        ]
        in_order = [size for _, size in sorted(cells, key=lambda cell: cell[0])] if len(sizes) < len(ages) else sizes
        if len(in_order) >= len(ages) > 1:
            by_age = [
                size for _, size in sorted(zip(ages, in_order, strict=False), key=lambda pair: pair[0], reverse=True)
            ]
            for size, quantity in zip(by_age, ["size", "prior_size", *["other"] * len(ages)], strict=False):
                if size:
                    size.quantity = quantity
