"""Rows as a file to download, which is sent while it is written. Text stays text, and is never run as a formula."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from zipfile import ZIP_DEFLATED, ZipFile

import duckdb
import pyarrow as pa
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from starlette.responses import Response, StreamingResponse

from radevents.errors import RadeventsError, describe
from radevents.ingest.small_tables import write_small_table
from radevents.lake.database import OFFLINE, identifier

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
SHEET, END_OF_ROWS = "xl/worksheets/sheet1.xml", b"</sheetData>"
SHEET_ROWS = 2**20 - 1  # the most that Excel opens, below a header
# The format "@" keeps the zeros of 005590, also when someone edits the cell. Styles are numbered from 1 in this order.
NUMBER_FORMATS = ("@", "yyyy-mm-dd", "yyyy-mm-dd h:mm:ss")
AS_XML = r"""
    create macro as_xml(text) as left(text, 32767)
        .regexp_replace('[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]', ' ', 'g')
        .replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')
"""
DAY_NUMBER = "(epoch({}) / 86400 + 25569)"  # a spreadsheet counts days from 1899-12-30


def download(name: str, header: Sequence[str], parts: Iterable[pa.RecordBatch]) -> Response:
    """A workbook if the name ends in .xlsx, else CSV."""
    content, kind = (_workbook(header, parts), XLSX) if name.endswith(".xlsx") else (_csv(header, parts), "text/csv")
    return StreamingResponse(_quietly(content), 200, {"Content-Disposition": f'attachment; filename="{name}"'}, kind)


def _quietly(content: Iterator[bytes]) -> Iterator[bytes]:
    """The server logs an error that breaks off a download, and a library's message may quote a report."""
    try:
        yield from content
    except Exception as error:
        raise RadeventsError(f"an export was broken off: {describe(error)}") from None


def _csv(header: Sequence[str], parts: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    def lines(rows: Iterator[Sequence[object]]) -> bytes:
        write_small_table(file := io.StringIO(), next(rows), rows)  # type: ignore[arg-type]
        return file.getvalue().encode()

    yield "\N{BYTE ORDER MARK}".encode() + lines(iter([header]))
    with duckdb.connect(config=OFFLINE) as connection:
        for part in parts:
            yield lines(iter(connection.from_arrow(part).fetchall()))


def _workbook(header: Sequence[str], parts: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """openpyxl would take minutes over a long list, so it makes only the empty workbook, and SQL writes the rows."""
    sent = _Outbox()
    with (
        ZipFile(_empty_workbook(header)) as empty,
        ZipFile(sent, "w", ZIP_DEFLATED, compresslevel=1) as book,
        duckdb.connect(config=OFFLINE) as connection,
    ):
        for name in sorted({*empty.namelist()} - {SHEET}):
            book.writestr(name, empty.read(name))
        yield sent.take()
        connection.execute(AS_XML)
        before, _, after = empty.read(SHEET).partition(END_OF_ROWS)
        with book.open(SHEET, "w") as sheet:
            for xml in chain([before], (_rows_as_xml(connection, part) for part in parts), [END_OF_ROWS + after]):
                sheet.write(xml)
                yield sent.take()
    yield sent.take()


def _empty_workbook(header: Sequence[str]) -> io.BytesIO:
    book, file = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet("Worklist")
    sheet.freeze_panes = "A2"
    sheet.sheet_format.defaultColWidth = 19  # a narrower column shows a time as ###
    for style, number_format in enumerate(NUMBER_FORMATS, 1):
        cell = WriteOnlyCell(sheet)
        cell.number_format = number_format
        assert cell.style_id == style  # asking for its number adds the style to the workbook
    sheet.append(list(header))
    book.save(file)
    return file


def _rows_as_xml(connection: duckdb.DuckDBPyConnection, part: pa.RecordBatch) -> bytes:
    cells = ", ".join(f"coalesce({_cell_as_xml(field)}, '<c/>')" for field in part.schema)
    rows = connection.from_arrow(part).select(f"concat('<row>', {cells}, '</row>')").fetchall()
    return "".join(xml for (xml,) in rows).encode()


def _cell_as_xml(field: pa.Field) -> str:
    value = identifier(field.name)
    if pa.types.is_string(field.type):
        return f"""'<c s="1" t="inlineStr"><is><t xml:space="preserve">' || as_xml({value}) || '</t></is></c>'"""
    if pa.types.is_boolean(field.type):
        return f"""'<c t="b"><v>' || {value}::int || '</v></c>'"""
    if pa.types.is_temporal(field.type):
        return (
            f"""'<c s="{2 if pa.types.is_date(field.type) else 3}"><v>' || {DAY_NUMBER.format(value)} || '</v></c>'"""
        )
    return f"'<c><v>' || {value} || '</v></c>'"


class _Outbox(io.RawIOBase):
    """A file that holds only what has not been sent yet."""

    def __init__(self) -> None:
        self._waiting: list[bytes] = []

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self._waiting.append(bytes(content))
        return len(content)

    def take(self) -> bytes:
        content, self._waiting = b"".join(self._waiting), []
        return content
