"""Rows as a file to download. In both formats text stays text, and is never run as a formula."""

import io
from collections.abc import Iterable, Sequence

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from starlette.responses import Response

from radevents.ingest.small_tables import write_small_table

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def download(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Response:
    """A workbook if the name ends in .xlsx, else CSV."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    if name.endswith(".xlsx"):
        return Response(_workbook(header, rows), media_type=XLSX, headers=headers)
    file = io.StringIO()
    write_small_table(file, header, rows)
    return Response(file.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


def _workbook(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    book, file = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet("Worklist")
    sheet.freeze_panes = "A2"

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type, text.number_format = "s", "@"  # so that 005590 keeps its zeros, also when someone edits it
        return text

    sheet.append(list(header))
    for row in rows:
        sheet.append(list(map(cell, row)))
    book.save(file)
    return file.getvalue()
