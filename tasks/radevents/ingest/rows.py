"""What every reader gives: rows of text under the contract's column names."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

CHUNK_ROWS = 10_000
DOCUMENT_MAPPING = {"report_id": "the file's name", "text": "the file"}
# Four words in a row, or two that end a sentence.
PROSE = re.compile(r"(?<!\w)(?:(?:[^\W\d]{1,30}[,;:]? ){3}[^\W\d]{2}|[^\W\d]{2,30} [^\W\d]{2,30}\.(?!\w))")
Record = dict[str, str | None]


class Unread(dict[str, bool]):
    """The columns, segments or elements of a file that were not read, and whether each holds prose."""

    def note(self, name: str, cells: Iterable[str | None]) -> None:
        """Record that these cells were passed over. Empty ones do not count."""
        if not self.get(name) and (filled := set(filter(None, cells))):
            self[name] = any(PROSE.search(cell) for cell in filled if " " in cell)

    def add(self, other: Mapping[str, bool]) -> None:
        """Take in what was left unread in other rows of the file."""
        for name, is_prose in other.items():
            self[name] = is_prose or self.get(name, False)


@dataclass(eq=False)
class Rows:
    """Some rows of one file, column by column."""

    numbers: list[int] = field(default_factory=list)  # as a person would count them in the file
    columns: dict[str, list[str | None]] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)  # position -> why the row could not be read
    mapping: dict[str, str] = field(default_factory=dict)  # column -> where in the file it was found
    unread: Unread = field(default_factory=Unread)
    member: str = ""  # the file within an archive, or the sheet
    places: list[int] = field(default_factory=list)  # among the rows of the file, where these are only some of them

    def take(self, positions: list[int]) -> "Rows":
        """The rows at these positions."""
        return replace(
            self,
            numbers=[self.numbers[at] for at in positions],
            columns={name: [values[at] for at in positions] for name, values in self.columns.items()},
            problems={new: self.problems[at] for new, at in enumerate(positions) if at in self.problems},
            places=self.places and [self.places[at] for at in positions],
        )


def as_rows(
    records: Iterable[tuple[int, Record, str | None]], mapping: dict[str, str], unread: Unread | None = None
) -> Iterator[Rows]:
    """From each record's number, cells and problem."""
    records, unread = iter(records), Unread() if unread is None else unread
    while chunk := list(islice(records, CHUNK_ROWS)):
        cells = [record for _, record, _ in chunk]
        yield Rows(
            [number for number, _, _ in chunk],
            {name: [record.get(name) for record in cells] for name in set().union(*cells)},
            {position: problem for position, (_, _, problem) in enumerate(chunk) if problem},
            mapping,
            unread,
        )


def as_text(values: Iterable[Any]) -> list[str | None]:
    """Typed cells as the text that a person would have written."""
    return [value if value is None or type(value) is str else _as_text(value) for value in values]


def _as_text(value: Any) -> str | None:
    if isinstance(value, float):  # a column of whole numbers with a gap in it
        return str(int(value)) if value.is_integer() and value < 2**53 else f"{value:.15G}"
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
