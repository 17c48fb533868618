"""What every reader gives: rows of text under the contract's column names."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from radevents.errors import UnreadableFile
from radevents.settings import Source
from radevents.vocabulary import REQUIRED, map_columns, plain

HL7_PLACE = re.compile(r"([A-Z][A-Z0-9]{2})-(\d+)(?:\.(\d+))?")
CHUNK_ROWS = 10_000
DOCUMENT_MAPPING = {"report_id": "the file's name", "text": "the file"}
Record = dict[str, str | None]


@dataclass(eq=False)
class Rows:
    numbers: list[int] = field(default_factory=list)  # as a person would count them in the file
    columns: dict[str, list[str | None]] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)  # position -> why the row could not be read
    mapping: dict[str, str] = field(default_factory=dict)  # column -> where in the file it was found
    member: str = ""  # the file within an archive, or the sheet
    places: list[int] = field(default_factory=list)  # among the rows of the file, where these are only some of them

    def take(self, positions: list[int]) -> "Rows":
        return Rows(
            [self.numbers[at] for at in positions],
            {name: [values[at] for at in positions] for name, values in self.columns.items()},
            {new: self.problems[at] for new, at in enumerate(positions) if at in self.problems},
            self.mapping,
            self.member,
            self.places and [self.places[at] for at in positions],
        )


def as_rows(records: Iterable[tuple[int, Record, str | None]], mapping: dict[str, str]) -> Iterator[Rows]:
    """From each record's number, cells and problem."""
    records = iter(records)
    while chunk := list(islice(records, CHUNK_ROWS)):
        names = set().union(*(record for _, record, _ in chunk))
        yield Rows(
            [number for number, _, _ in chunk],
            {name: [record.get(name) for _, record, _ in chunk] for name in names},
            {position: problem for position, (_, _, problem) in enumerate(chunk) if problem},
            mapping,
        )


def find_columns(header: list[str], source: Source) -> dict[str, int]:
    places = map_columns(header, source.columns)
    for column, name in source.columns.items():
        if column not in places and not HL7_PLACE.fullmatch(name):
            raise UnreadableFile(f"there is no column '{name}', which radevents.toml names for {column}")
    if missing := missing_columns(places):
        raise UnreadableFile(
            f"no column was recognised as {' or '.join(missing)}: rename it, or map it under `columns` for this source"
            " in radevents.toml"
        )
    names = [plain(name) for name in header]
    for column, place in places.items():
        if names.count(names[place]) > 1:
            raise UnreadableFile(f"two columns have the name that is read as {column}: remove or rename one")
    return places


def missing_columns(places: dict[str, int]) -> list[str]:
    """A list of withdrawals needs no text."""
    return [column for column in REQUIRED if column not in places and not (column == "text" and "status" in places)]


def as_text(values: Iterable[Any]) -> list[str | None]:
    return [value if value is None or type(value) is str else _as_text(value) for value in values]


def _as_text(value: Any) -> str | None:
    if isinstance(value, float):  # a column of whole numbers with a gap in it
        return str(int(value)) if value.is_integer() and value < 2**53 else f"{value:.15G}"
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
