"""Excel workbooks. Every sheet that has an extract's header is read, and the rows of any other are refused."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

from radevents.errors import UnreadableFile
from radevents.ingest.archives import check_size
from radevents.ingest.delimited import HEADER_WITHIN_LINES, best_header, table_rows
from radevents.ingest.rows import Rows, as_rows, as_text, find_columns, missing_columns
from radevents.settings import Source
from radevents.vocabulary import map_columns

LONGEST_CELL = 32_767
NO_HEADER = "its sheet has no header that names report_id and text: if it holds reports, copy the header to it"
PADDED = re.compile(r"0{2,}")


def read_workbook(path: Path, source: Source) -> Iterator[Rows]:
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
                if not missing_columns(map_columns(header, source.columns)):
                    usable.append(_on_sheet(name, _rows(header, chain(top[at + 1 :], numbered), source)))
                else:
                    other_headers.append(header)
                    filled = ((n, "\t".join(record)) for n, record in chain(top, numbered) if "".join(record).strip())
                    yield from _on_sheet(name, as_rows(((n, {"text": text}, NO_HEADER) for n, text in filled), {}))
            if other_headers and not usable:
                find_columns(other_headers[0], source)  # says what is missing
            yield from chain.from_iterable(usable)
    except (UnreadableFile, OSError):
        raise
    except Exception:  # openpyxl raises whatever its zip and XML layers do
        raise UnreadableFile("it is not a whole xlsx workbook, or it has a password") from None


def _rows(header: list[str], records: Iterator[tuple[int, list[str]]], source: Source) -> Iterator[Rows]:
    whole = ((n, (record + [""] * (len(header) - len(record)), _problem(record))) for n, record in records)
    return table_rows(header, whole, source)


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
