"""CSV, TSV and their kin, with any common separator, title rows and empty rows."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from radevents.ingest.decoding import read_lines
from radevents.ingest.headers import Header
from radevents.ingest.pieces import PIECE
from radevents.ingest.rows import CHUNK_ROWS, Rows
from radevents.settings import Source
from radevents.vocabulary import names_of_column, plain

Place = TypeVar("Place")
SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
LONGEST_FIELD = 20_000_000
LONGEST_NAME = 80
DIGIT = re.compile(r"\d")
ID_LIKE = re.compile(r"\S*\d\S*")
BROKEN_QUOTE = "a quotation mark is not closed, or not doubled inside a quoted field"


def read_delimited(path: Path, source: Source) -> Iterator[Rows]:
    """The rows of a file whose header is among its first lines."""
    csv.field_size_limit(LONGEST_FIELD)
    lines = read_lines(path, source)
    top = list(islice(lines, HEADER_WITHIN_LINES))
    if not "".join(top).strip():
        return
    (at, separator), header = best_header(_candidates(top), source)
    is_spaced = f"{separator} " in top[at]
    records = _records(chain(top[at + 1 :], lines), separator, is_spaced, len(header.names), header.checked().id_place)
    yield from table_rows(header, enumerate(records, at + 2))


def table_rows(header: Header, records: Iterator[tuple[int, tuple[list[str], str | None]]]) -> Iterator[Rows]:
    """From each record's number, cells and problem. Where exports were pasted together, each has its own header."""
    rows, kept = Rows(), list[list[str]]()
    width, id_place, text_place = len(header.names), header.id_place, header.text_place
    for number, (record, problem) in records:
        name = record[id_place] if id_place < len(record) else ""
        if not name.strip() and not any(map(str.strip, record)):
            continue
        next_header = None if DIGIT.search(name) else _as_header(record, header.source)
        if kept and (next_header or len(kept) == CHUNK_ROWS):
            yield _filled(rows, kept, header)
            rows, kept = Rows(), []
        if next_header:
            header = next_header
            width, id_place, text_place = len(header.names), header.id_place, header.text_place
            continue
        if not problem and len(record) != width:
            if len(record) <= max(id_place, text_place) or any(map(str.strip, record[width:])):
                is_row = len(record) > 1 and _has_id(record, id_place)
                problem = f"the row has {len(record)} fields and the header has {width}" if is_row else PIECE
            record = record + [""] * (width - len(record)) * (not problem)
        if problem:
            rows.problems[len(kept)] = problem
            record = ["\t".join(record) if place == text_place else "" for place in range(width)]
        rows.numbers.append(number)
        kept.append(record)
    if kept:
        yield _filled(rows, kept, header)


def _filled(rows: Rows, records: list[list[str]], header: Header) -> Rows:
    rows.mapping = header.mapping
    rows.columns = header.read(lambda place: [record[place] for record in records], rows.problems, rows.unread)
    return rows


def _as_header(record: list[str], source: Source) -> Header | None:
    if any(len(cell) > LONGEST_NAME for cell in record):
        return None
    ids = names_of_column("report_id") + [plain(name) for name in source.columns.values()]
    if not any(plain(cell) in ids for cell in record):
        return None
    return header.checked() if (header := Header(record, source)).is_whole else None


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


def best_header(candidates: Iterable[tuple[Place, list[str]]], source: Source) -> tuple[Place, Header]:
    """The first row that names the required columns, else the one that names the most."""
    seen = []
    for place, cells in candidates:
        if (header := Header(cells, source)).is_whole:
            return place, header
        seen.append((place, header))
    return max(seen, key=lambda pair: len(pair[1].places))


def looks_like_table(lines: list[str], source: Source) -> bool:
    """So that a table whose columns are not recognised is refused, and not read as one long report."""
    filled = [line for line in lines if line.strip()]
    if any(len(filled) > 1 and filled[0].count(s) == filled[1].count(s) == filled[-1].count(s) > 1 for s in "\t|"):
        return True
    short = [line for line in filled if any(s in line for s in SEPARATORS) and not line.rstrip().endswith(".")]
    return bool(short) and _names_columns(best_header(_candidates(short), source)[1])


def _names_columns(header: Header) -> bool:
    return header.is_whole or len(header.places) > 1
