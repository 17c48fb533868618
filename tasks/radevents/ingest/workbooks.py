"""Excel workbooks. Every sheet that has an extract's header is read, and the rows of any other are refused."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, dropwhile, islice, zip_longest
from pathlib import Path
from typing import Any

from radevents.errors import UnreadableFile
from radevents.ingest.archives import check_size
from radevents.ingest.delimited import HEADER_WITHIN_LINES, best_header, table_rows
from radevents.ingest.headers import Header
from radevents.ingest.rows import Rows, as_rows, as_text
from radevents.settings import Source

LONGEST_CELL = 32_767
NO_HEADER = "its sheet has no header that names report_id and text: if it holds reports, copy the header to it"
PADDED = re.compile(r"0{2,}")


def read_workbook(path: Path, source: Source) -> Iterator[Rows]:
    """The rows of each sheet in turn."""
    from openpyxl import load_workbook

    check_size(path)
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            usable, other_headers = [], []
            for number, sheet in enumerate(load_workbook(file, read_only=True, data_only=True).worksheets, 1):
                sheet.reset_dimensions()  # some writers state them wrongly
                records = ([_text(cell) for cell in row] for row in sheet.iter_rows())
                numbered = dropwhile(lambda row: not any(row[1]), enumerate(records, 1))
                top = list(islice(numbered, HEADER_WITHIN_LINES))
                if not top:
                    continue
                at, header = best_header(enumerate(record for _, record in top), source)
                name = f"sheet {number}" if number > 1 else ""
                if not header.missing:
                    usable.append(_on_sheet(name, _rows(header.checked(), chain(top[at + 1 :], numbered))))
                else:
                    other_headers.append(header)
                    filled = ((n, "\t".join(record)) for n, record in chain(top, numbered) if "".join(record).strip())
                    yield from _on_sheet(name, as_rows(((n, {"text": text}, NO_HEADER) for n, text in filled), {}))
            if other_headers and not usable:
                other_headers[0].checked()  # says what is missing
            yield from chain.from_iterable(usable)
    except (UnreadableFile, OSError):
        raise
    except Exception:  # openpyxl raises whatever its zip and XML layers do
        raise UnreadableFile("it is not a whole xlsx workbook, or it has a password") from None


def _rows(header: Header, records: Iterator[tuple[int, list[str]]]) -> Iterator[Rows]:
    return table_rows(header, _with_continuations(header, records))


def _with_continuations(
    header: Header, records: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, tuple[list[str], str | None]]]:
    """A row with text and no ids or dates, right under another, goes on with its report, as under merged cells."""
    text_places, group, first = {*header.body, *header.parts}, list[list[str]](), 0
    other_places = {*header.places.values()} - text_places
    for number, record in chain(records, [(0, [])]):
        filled = {place for place, cell in enumerate(record) if cell.strip()}
        if group and not (filled & text_places and filled.isdisjoint(other_places)):
            columns = zip_longest(*group, [""] * len(header.names), fillvalue="")
            problem = _problem([cell for row in group for cell in row])
            yield first, (["\n".join(filter(None, cells)) for cells in columns], problem)
            group = []
        if filled:
            first = first if group else number
            group.append(record)


def _on_sheet(name: str, chunks: Iterator[Rows]) -> Iterator[Rows]:
    return (replace(rows, member=name) for rows in chunks)


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    text = as_text([cell.value])[0] or ""
    if isinstance(cell.value, str):
        return unescape(text)
    if text.isdigit() and len(text) > 15:  # Excel keeps 15 digits
        return f"{cell.value:.14E}"
    return text.zfill(len(cell.number_format)) if text.isdigit() and PADDED.fullmatch(cell.number_format) else text


def _problem(record: list[str]) -> str | None:
    return "a cell is as long as Excel allows, so it was cut off" if LONGEST_CELL in map(len, record) else None
