"""CSV, TSV and their kin, with any common separator, title rows and empty rows."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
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
ID_LIKE = re.compile(r"\S*\d\S*")
BROKEN_QUOTE = "a quotation mark is not closed, or not doubled inside a quoted field"


def read_delimited(path: Path, source: Source) -> Iterator[Rows]:
    csv.field_size_limit(LONGEST_FIELD)
    lines = read_lines(path, source)
    top = list(islice(lines, HEADER_WITHIN_LINES))
    if not "".join(top).strip():
        return
    at, separator, header = _find_header(top, source)
    places = find_columns(header, source)
    needed = max(places.get(column, 0) for column in REQUIRED)
    records = enumerate(_records(chain(top[at + 1 :], lines), separator, len(header), places["report_id"]), at + 2)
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


def _records(lines: Iterator[str], separator: str, width: int, id_place: int) -> Iterator[tuple[list[str], str | None]]:
    """A broken quote costs its own row only: the lines that it swallowed are read again. Until one of them is clearly
    a row, they are taken for the rest of the broken report's text."""
    again: deque[str] = deque()
    taken: list[str] = []
    is_adrift = False

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    def is_row(record: list[str]) -> bool:
        return len(record) == width and bool(ID_LIKE.fullmatch(record[id_place].strip()))

    while True:
        try:
            for record in csv.reader(feed(), delimiter=separator, strict=True):
                if separator == "\t" and len(taken) > 1 and all(is_row(line.split("\t")) for line in taken[:2]):
                    raise csv.Error
                is_adrift = is_adrift and not is_row(record)
                taken.clear()
                yield record, BROKEN_QUOTE if is_adrift else None
        except csv.Error:
            first, *swallowed = taken
            again.extendleft(reversed(swallowed))
            taken.clear()
            # Many programs write TSV with no quoting at all.
            literal = first.rstrip("\r\n").split("\t")
            is_adrift = not (separator == "\t" and is_row(literal) and _is_followed_by_row(again, lines, is_row))
            yield ([first], BROKEN_QUOTE) if is_adrift else (literal, None)
        else:
            return


def _is_followed_by_row(again: deque[str], lines: Iterator[str], is_row: Callable[[list[str]], bool]) -> bool:
    if not again:
        again.extend(islice(lines, 1))
    return not again or is_row(again[0].split("\t"))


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
