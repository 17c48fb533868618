"""CSV, TSV and their kin, with any common separator, title rows and empty rows."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from radevents.ingest.decoding import read_lines
from radevents.ingest.pieces import PIECE
from radevents.ingest.rows import CHUNK_ROWS, Rows, find_columns
from radevents.settings import Source
from radevents.vocabulary import REQUIRED, map_columns

Place = TypeVar("Place")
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
    (at, separator), header = best_header(_candidates(top), source)
    id_place, is_spaced = find_columns(header, source)["report_id"], f"{separator} " in top[at]
    records = _records(chain(top[at + 1 :], lines), separator, is_spaced, len(header), id_place)
    yield from table_rows(header, enumerate(records, at + 2), source)


def table_rows(
    header: list[str], records: Iterator[tuple[int, tuple[list[str], str | None]]], source: Source
) -> Iterator[Rows]:
    """From each record's number, cells and problem."""
    places, width = find_columns(header, source), len(header)
    needed = max(places.get(column, 0) for column in REQUIRED)
    while chunk := list(islice(records, CHUNK_ROWS)):
        rows = Rows(mapping={column: header[place] for column, place in places.items()})
        kept: list[list[str]] = []
        for number, (record, problem) in chunk:
            if not any(map(str.strip, record)) or record == header:
                continue
            if not problem and len(record) != width and (len(record) <= needed or any(map(str.strip, record[width:]))):
                is_row = len(record) > 1 and _has_id(record, places["report_id"])
                problem = f"the row has {len(record)} fields and the header has {width}" if is_row else PIECE
            if problem:
                rows.problems[len(kept)] = problem
                record = ["\t".join(record) if place == places.get("text") else "" for place in range(width)]
            rows.numbers.append(number)
            kept.append(record + [""] * (width - len(record)))
        rows.columns = {column: [record[place] for record in kept] for column, place in places.items()}
        yield rows


def _records(
    lines: Iterator[str], separator: str, is_spaced: bool, width: int, id_place: int
) -> Iterator[tuple[list[str], str | None]]:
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
        return len(record) == width and _has_id(record, id_place)

    while True:
        try:
            for record in csv.reader(feed(), delimiter=separator, skipinitialspace=is_spaced, strict=True):
                if separator == "\t" and len(taken) > 1 and all(is_row(line.split("\t")) for line in taken[:2]):
                    raise csv.Error
                is_adrift = is_adrift and not is_row(record)
                taken.clear()
                yield record, PIECE if is_adrift else None
        except csv.Error:
            first, *swallowed = taken
            again.extendleft(reversed(swallowed))
            taken.clear()
            # Many programs write TSV with no quoting at all.
            literal = first.rstrip("\r\n").split("\t")
            cells = first.split(separator)
            problem = PIECE if is_adrift and not (len(cells) >= width and _has_id(cells, id_place)) else BROKEN_QUOTE
            is_adrift = not (separator == "\t" and is_row(literal) and _is_followed_by_row(again, lines, is_row))
            yield ([first], problem) if is_adrift else (literal, None)
        else:
            return


def _has_id(record: list[str], place: int) -> bool:
    return place < len(record) and bool(ID_LIKE.fullmatch(record[place].strip()))


def _is_followed_by_row(again: deque[str], lines: Iterator[str], is_row: Callable[[list[str]], bool]) -> bool:
    if not again:
        again.extend(islice(lines, 1))
    return not again or is_row(again[0].split("\t"))


def _candidates(lines: list[str]) -> Iterator[tuple[tuple[int, str], list[str]]]:
    for at, line in enumerate(lines):
        for separator in SEPARATORS:
            reader = csv.reader([line[:100_000].replace("\0", "")], delimiter=separator, skipinitialspace=True)
            yield (at, separator), next(reader, [])


def best_header(candidates: Iterable[tuple[Place, list[str]]], source: Source) -> tuple[Place, list[str]]:
    """The first row that names the required columns, else the one that names the most."""
    seen = []
    for place, cells in candidates:
        if set(REQUIRED) <= (found := map_columns(cells, source.columns)).keys():
            return place, cells
        seen.append((len(found), place, cells))
    return max(seen, key=lambda row: row[0])[1:]


def looks_like_table(lines: list[str], source: Source) -> bool:
    """So that a table whose columns are not recognised is refused, and not read as one long report."""
    filled = [line for line in lines if line.strip()]
    if any(len(filled) > 1 and filled[0].count(s) == filled[1].count(s) == filled[-1].count(s) > 1 for s in "\t|"):
        return True
    short = [line for line in filled if any(s in line for s in SEPARATORS) and not line.rstrip().endswith(".")]
    return bool(short) and len(map_columns(best_header(_candidates(short), source)[1], source.columns)) > 1
