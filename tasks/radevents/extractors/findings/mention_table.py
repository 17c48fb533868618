"""What is known of a mention, and a batch's mentions as one table of numbers.

Nearly all steps work on whole columns of `Mentions`, or on its rows in compiled loops. Only the sentences that must be
read in order get a `Mention` object for each row.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.events import LEVELS, SIDES

POSITIVE = LEVELS[:3]
ONE_SIDE = SIDES[:2]
OFFERED = ("explains", "hedged")  # the introductions of a diagnosis
# When mentions differ, the one that calls for action shows.
CHANGES_BY_URGENCY = ("increased", "new", "changed", "decreased", "stable", "resolved")


class Measurement(NamedTuple):
    """A row of measurements, or a category. Its offsets count from the start of its sentence."""

    row: int  # among the batch's
    quantity: str
    value: float
    start: int
    end: int
    event: int  # its row of events, or -1


@dataclass(slots=True, eq=False)
class Mention:
    """One mention of one finding. A sentence that lists two sizes for one word gives two."""

    report: int  # its place in the batch
    sentence: int  # its place among the batch's sentences
    start: int  # in the batch's text
    end: int
    section: str
    attr: str | None
    concept: str | None
    val: str | None = None
    loc: str | None = None
    shared_loc: str | None = None  # the place of the group that it is one of
    certainty: str = POSITIVE[0]
    laterality: str | None = None
    change: str | None = None
    introduction: str = "none"  # a key of [introductions] in the lexicon, or anaphor as in "the mass"
    composition: str | None = None
    severity: str | None = None
    acuity: str | None = None
    organ: str | None = None
    site: str | None = None
    list_no: int | None = None
    size_mm: float | None = None
    is_present: bool = True
    is_multiple: bool = False
    is_label: bool = False  # such as a lead-in, which only says what follows and gets no row
    is_alone: bool = True  # whether its sentence mentions no other finding
    is_organ_stated: bool = False
    events: list[int] = field(default_factory=list)  # the rows of the batch's events that speak of it
    measurements: list[Measurement] = field(default_factory=list)  # of each quantity, the first counts

    def copy(self) -> "Mention":
        """A copy with no events and no measurements."""
        return Mention(*_VALUES(self))


# In the table a missing size is NaN. Text and list_no are codes of a Vocabulary, in which 0 is None.
NUMBER_TYPES: dict[Any, str] = {int: "i4", bool: "?", float | None: "f8"}
COLUMNS = fields(Mention)[:-2]
RECORD = np.dtype([(column.name, NUMBER_TYPES.get(column.type, "i4")) for column in COLUMNS], align=True)
CODED = [column.name for column in COLUMNS if column.type not in NUMBER_TYPES]
FIXED_CODES = {"laterality": SIDES, "certainty": LEVELS, "change": CHANGES_BY_URGENCY}
_VALUES = attrgetter(*(column.name for column in COLUMNS))


class Vocabulary:
    """Numbers for some values, in the order in which they come. None is 0."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self.codes: dict[Any, int] = defaultdict(count().__next__)
        for value in (None, *values):
            self.code(value)

    @property
    def values(self) -> list[Any]:
        """The value of each code."""
        return list(self.codes)

    def code(self, value: Any) -> int:
        """The code of a value."""
        return self.codes[value]

    def encode(self, values: Iterable[Any]) -> np.ndarray:
        """The code of each value."""
        return np.fromiter(map(self.codes.__getitem__, values), np.int32)

    def among(self, wanted: Collection[Any]) -> np.ndarray:
        """For each code, whether its value is one of these."""
        is_wanted = np.zeros(len(self.codes), bool)
        for value in self.codes.keys() & wanted:
            is_wanted[self.codes[value]] = True
        return is_wanted

    def to_arrow(self, codes: np.ndarray, kind: pa.DataType) -> pa.Array:
        """The values of some codes."""
        return pa.array(self.values, kind).take(pa.array(np.ascontiguousarray(codes)))


class Mentions:
    """A row for each mention, with the columns of `Mention`. The tables of one batch share their vocabularies."""

    def __init__(self, rows: np.ndarray, vocabularies: dict[str, Vocabulary]) -> None:
        self.rows, self.vocabularies = rows, vocabularies

    @classmethod
    def blank(cls, length: int, places: Vocabulary) -> "Mentions":
        """Rows with no values. Sides, certainties, changes and places have the same codes in every batch."""
        vocabularies = {name: Vocabulary(FIXED_CODES.get(name, ())) for name in CODED}
        vocabularies |= {"organ": places, "site": places, "shared_loc": vocabularies["loc"]}
        mentions = cls(np.zeros(length, RECORD), vocabularies)
        mentions["size_mm"][:] = np.nan
        return mentions

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.rows[column]

    def take(self, which: np.ndarray) -> "Mentions":
        """A copy of the rows at some places."""
        return Mentions(self.rows.take(which), self.vocabularies)

    def followed_by(self, others: "Mentions") -> "Mentions":
        """The rows of both."""
        as_bytes = np.concatenate([self.rows.view(np.uint8), others.rows.view(np.uint8)])  # far quicker than by field
        return Mentions(as_bytes.view(RECORD), self.vocabularies)

    def code(self, column: str, value: Any) -> int:
        """The code that a value has in a column."""
        return self.vocabularies[column].code(value)

    def has(self, column: str, value: Any) -> np.ndarray:
        """For each row, whether it has this value."""
        return self.rows[column] == self.code(column, value)

    def among(self, column: str, wanted: Collection[Any]) -> np.ndarray:
        """For each row, whether it has one of these values."""
        return self.vocabularies[column].among(wanted).take(self.rows[column])

    def values(self, column: str) -> list[Any]:
        """A column as `Mention` has it."""
        numbers = self.rows[column].tolist()
        if column in self.vocabularies:
            values = self.vocabularies[column].values
            return [values[code] for code in numbers]
        return [size if size == size else None for size in numbers] if column == "size_mm" else numbers

    def distinct(self, column: str, rows: np.ndarray | slice = slice(None)) -> tuple[list[str], np.ndarray]:
        """The distinct texts of a column in some rows, with "" for None, and which is each row's."""
        codes, values = self.rows[column][rows], self.vocabularies[column].values
        places = np.zeros(len(values), np.int64)
        places[codes] = 1
        used = places.nonzero()[0]
        places[used] = np.arange(len(used))
        return [values[code] or "" for code in used.tolist()], places.take(codes)

    def where(self, column: str, test: Callable[[str], bool], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For each of some rows, whether its text passes a test. Each distinct text is tested once."""
        texts, which = self.distinct(column, rows)
        return np.fromiter(map(test, texts), bool, len(texts)).take(which)

    def to_objects(self) -> list[Mention]:
        """A `Mention` for each row."""
        return list(map(Mention, *(self.values(column.name) for column in COLUMNS)))

    def of_objects(self, mentions: Sequence[Mention]) -> "Mentions":
        """Another table of the same batch."""
        rows = np.zeros(len(mentions), RECORD)
        for column, values in zip(COLUMNS, zip(*map(_VALUES, mentions), strict=True), strict=False):
            rows[column.name] = self.vocabularies[column.name].encode(values) if column.name in CODED else values
        return Mentions(rows, self.vocabularies)


class Evidence(NamedTuple):
    """Pairs of a row of events and a mention that it speaks of."""

    events: np.ndarray
    mentions: np.ndarray
