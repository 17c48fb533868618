"""DICOM Structured Reports, through pydicom.

Each file is one record. `codes.toml` says which objects are reports and where each column is looked for, `cells`
reads the columns, and `content` makes the text. Images and other objects are told by their first bytes, and passed
over. A document that names a predecessor from the same study is a later version of that one's report.
"""

import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from radevents.errors import UnreadableRow
from radevents.ingest.bodies import ONLY_PDF
from radevents.ingest.decoding import encoding_of
from radevents.ingest.dicom.cells import KEYWORD, cells_of, values_at
from radevents.ingest.dicom.codes import CODES, code_of
from radevents.ingest.dicom.content import Writer
from radevents.ingest.rows import Record, Unread
from radevents.settings import Source

ENDINGS = (".dcm", ".dicom", ".sr")
OPENING_BYTES = 1_024  # enough to tell what kind of object a file is
PREAMBLE, MAGIC = 128, b"DICM"
# A file with no preamble opens with one of the first tags of the groups 0002 and 0008, which no text does.
FIRST_TAG = re.compile(rb"(\x02\0[\0\x01]|\x08\0[\0\x01\x05\x08\x12\x13\x16])\0")
LARGEST, LARGEST_DEFLATED = 20_000_000, 250_000  # pydicom inflates a file whole, to up to a thousand times its size
UNDEFINED_LENGTH, MEDIA_STORAGE_SOP_CLASS, SOP_CLASS = 0xFFFFFFFF, 0x00020002, 0x00080016
DAMAGED = "it is not a whole DICOM file"
REJECTION_NOTE = "it is a PACS's note that rejects a document: if that is the report, send its id as withdrawn"
NO_REPORTS = "DICOM images and other objects that are no reports"
MAPPING = {
    **{column: " ".join(places.split()) for column, places in CODES["places"].items()},
    "report_time": "StudyDate StudyTime",
    "updated_time": "VerificationDateTime ContentDate ContentTime",
    "status": "PreliminaryFlag CompletionFlag VerificationFlag",
    "text": "ContentSequence",
}


def is_dicom(path: Path) -> bool:
    """By its name's ending or its first bytes, since an archive names its files by UID or by number."""
    try:
        with path.open("rb") as file:
            return path.suffix.lower() in ENDINGS or _start_of_tags(file.read(PREAMBLE + len(MAGIC))) is not None
    except OSError:
        return False


def _start_of_tags(opening: bytes) -> int | None:
    if opening[PREAMBLE : PREAMBLE + len(MAGIC)] == MAGIC:
        return PREAMBLE + len(MAGIC)
    return 0 if FIRST_TAG.match(opening) else None


def holds_no_report(opening: bytes) -> bool:
    """Whether a file's first bytes show that it is a DICOM image, or another object that is passed over."""
    if (start := _start_of_tags(opening)) is None:
        return False
    from pydicom.filereader import read_dataset
    from pydicom.uid import UID

    with suppress(UnreadableRow), _quietly():
        tags, wanted = io.BytesIO(opening[start:]), MEDIA_STORAGE_SOP_CLASS if opening[start] == 2 else SOP_CLASS
        first = read_dataset(tags, False, True, stop_when=lambda tag, *_: tag > wanted)
        kind, goes_on = UID(first[wanted].value), bool(tags.read(1))  # else the UID may be cut short
        return kind.is_valid and goes_on and kind not in CODES["sop_classes"]
    return False


def read_dicom(path: Path, source: Source, unread: Unread) -> tuple[Record, str | None] | None:
    """A report's cells, and why they are refused. None for an object that is no report."""
    with path.open("rb") as file:
        opening = file.read(OPENING_BYTES)
    record: Record = {"report_id": path.name}  # by which a file that is too damaged to have an id can be found
    try:
        with _quietly():
            if holds_no_report(opening) or not (kind := _kind_of(document := _open(path, opening))):
                unread[NO_REPORTS] = False
                return None
            is_cut = any(map(_is_cut, document.elements()))
            record = cells_of(document, source)
            if is_cut or kind == "selection":
                raise UnreadableRow(DAMAGED if is_cut else REJECTION_NOTE)
            if kind == "sr":
                record["text"] = _text(document, source, unread)
            if (document.get("SpecificCharacterSet") or "") in CODES["default_character_sets"]:
                record = {column: cell and _decoded_again(cell, source) for column, cell in record.items()}
            if kind == "document":
                record["text"] = _encapsulated(document)
    except UnreadableRow as problem:
        return record, str(problem)
    return record, None


def _open(path: Path, opening: bytes) -> Any:
    from pydicom.filereader import dcmread, read_file_meta_info

    syntax = read_file_meta_info(path).get("TransferSyntaxUID") if _start_of_tags(opening) else None
    largest = LARGEST_DEFLATED if syntax and syntax.is_deflated else LARGEST
    if path.stat().st_size > largest:
        raise UnreadableRow(f"the file is larger than {largest:,} bytes")
    return dcmread(path, force=True, stop_before_pixels=True)


def _kind_of(document: Any) -> str | None:
    """How a report is held, or None if the object is none."""
    kinds = (document.SOPClassUID, document.file_meta.get("MediaStorageSOPClassUID"))  # the first may be cut short
    kind = next(filter(None, map(CODES["sop_classes"].get, kinds)), None)
    title = code_of(document, "ConceptNameCodeSequence")
    if kind == "selection":
        named = "CurrentRequestedProcedureEvidenceSequence.ReferencedSeriesSequence.ReferencedSOPSequence"
        names_report = any(map(CODES["sop_classes"].get, values_at(document, f"{named}.ReferencedSOPClassUID")))
        return kind if names_report and title in CODES["titles"]["rejection"] else None
    return None if title in CODES["titles"]["dose"] else kind


@contextmanager
def _quietly() -> Iterator[None]:
    """pydicom's warnings quote values, and damage makes it raise errors of every kind."""
    logging.getLogger("pydicom").disabled = True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnreadableRow:
        raise
    except Exception:
        raise UnreadableRow(DAMAGED) from None


def _is_cut(element: Any) -> bool:
    """pydicom reads what there is of an element, and says nothing of the rest."""
    return element.is_raw and element.length not in (UNDEFINED_LENGTH, len(element.value or b""))


def _text(document: Any, source: Source, unread: Unread) -> str:
    """The tree's text, and then that of the keywords that `text_columns` names."""
    keywords = [name for name in source.text_columns if KEYWORD.fullmatch(name)]
    if (remark := "CompletionFlagDescription") not in keywords:
        unread.note(remark, values_at(document, remark))
    more = (value for keyword in keywords for value in values_at(document, keyword))
    return "\n".join([Writer(source.text_columns, unread).text_of(document), *more]).strip()


def _decoded_again(cell: str, source: Source) -> str:
    """pydicom has read these bytes as Latin-1. Systems that name that set, or none, often write their own."""
    try:
        written = cell.encode("latin-1")
    except UnicodeError:  # an item has named a set of its own
        return cell
    return cell if cell.isascii() else written.decode(source.encoding or encoding_of(written) or "latin-1", "replace")


def _encapsulated(document: Any) -> str:
    if "pdf" in str(document.get("MIMETypeOfEncapsulatedDocument")).lower():
        raise UnreadableRow(ONLY_PDF)
    body = document.EncapsulatedDocument.rstrip(b"\0")
    return str(body.decode(encoding_of(body) or "utf-8", "replace"))
