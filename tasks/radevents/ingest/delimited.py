"""CSV, TSV and their kin, with any common separator, title rows and empty rows."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from radevents.errors import UnreadableFile
from radevents.ingest.decoding import read_lines
from radevents.ingest.rows import CHUNK_ROWS, Rows, find_columns
from radevents.ingest.vocabulary import REQUIRED, map_columns
from radevents.settings import Source

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
LONGEST_FIELD = 20_000_000


def read_delimited(path: Path, source: Source) -> Iterator[Rows]:
    csv.field_size_limit(LONGEST_FIELD)
    lines = read_lines(path, source)
    top = list(islice(lines, HEADER_WITHIN_LINES))
    if not "".join(top).strip():
        return
    at, separator, header = _find_header(top, source)
    places = find_columns(header, source)
    needed = max(places.get(column, 0) for column in REQUIRED)
    records = enumerate(read_records(chain(top[at + 1 :], lines), separator), at + 2)
    while chunk := list(islice(records, CHUNK_ROWS)):
        rows = Rows()
        kept: list[list[str]] = []
        for number, (record, problem) in chunk:
            if not any(map(str.strip, record)) or record == header:
                continue
            if not problem and (len(record) <= needed or any(map(str.strip, record[len(header) :]))):
                problem = f"the row has {len(record)} fields and the header has {len(header)}"
            if problem:
                rows.problems[len(kept)] = problem
                record = [separator.join(record) if place == places.get("text") else "" for place in range(len(header))]
            rows.numbers.append(number)
            kept.append(record + [""] * (len(header) - len(record)))
        rows.columns = {column: [record[place] for record in kept] for column, place in places.items()}
        yield rows


def read_records(lines: Iterator[str], separator: str) -> Iterator[tuple[list[str], str | None]]:
    """A broken quote costs its own line only: the lines that it swallowed are read again."""
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    while True:
        try:
            for record in csv.reader(feed(), delimiter=separator, strict=True):
                taken.clear()
                yield record, None
        except csv.Error:
            first, *swallowed = taken
            again.extendleft(reversed(swallowed))
            taken.clear()
            yield [first], "a quotation mark is not closed, or not doubled inside a quoted field"
        else:
            return


def _find_header(lines: list[str], source: Source) -> tuple[int, str, list[str]]:
    """The first line that names the required columns, else the one that names the most."""
    best: tuple[int, int, str, list[str]] | None = None
    for at, line in enumerate(lines):
        for separator in SEPARATORS:
            header = next(
                csv.reader([line[:100_000].replace("\0", "")], delimiter=separator, skipinitialspace=True), []
            )
            places = map_columns(header, source.columns)
            if all(column in places for column in REQUIRED):
                return at, separator, header
            if best is None or len(places) > best[0]:
                best = len(places), at, separator, header
    if best is None:
        raise UnreadableFile("it has no header")
    return best[1:]
