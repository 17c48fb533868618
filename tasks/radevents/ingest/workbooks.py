"""Excel workbooks. Every sheet that has an extract's header is read."""

import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from radevents.errors import UnreadableFile
from radevents.ingest.archives import check_size
from radevents.ingest.delimited import HEADER_WITHIN_LINES, best_header, table_rows
from radevents.ingest.rows import Rows, as_text
from radevents.ingest.vocabulary import REQUIRED, map_columns
from radevents.settings import Source

LONGEST_CELL = 32_767
PADDED = re.compile(r"0{2,}")


def read_workbook(path: Path, source: Source) -> Iterator[Rows]:
    from openpyxl import load_workbook

    check_size(path)
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            sheets = []
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some writers state them wrongly
                records = ([_text(cell) for cell in row] for row in sheet.iter_rows())
                top = list(islice(records, HEADER_WITHIN_LINES))
                if any(map(any, top)):
                    sheets.append((*best_header(enumerate(top), source), top, records))
            usable = [sheet for sheet in sheets if set(REQUIRED) <= map_columns(sheet[1], source.columns).keys()]
            for at, header, top, records in usable or sheets[:1]:
                whole = (record + [""] * (len(header) - len(record)) for record in chain(top[at + 1 :], records))
                yield from table_rows(
                    header, enumerate(((record, _problem(record)) for record in whole), at + 2), source
                )
    except (UnreadableFile, OSError):
        raise
    except Exception:  # openpyxl raises whatever its zip and XML layers do
        raise UnreadableFile("it is not a whole xlsx workbook, or it has a password") from None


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
