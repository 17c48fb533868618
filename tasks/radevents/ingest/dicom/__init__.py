"""DICOM Structured Reports, through pydicom.

Each file is one record. `codes.toml` says which objects are reports and where each column is looked for, and `content`
makes the text. Images and other objects are told by their first bytes, and passed over. A document that names a
predecessor from the same study is a later version of that one's report.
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
from radevents.ingest.dicom.codes import CODES, code_of, meaning_of, name_in_words
from radevents.ingest.dicom.content import Writer
from radevents.ingest.headers import kept_as_json
from radevents.ingest.parts import section_named
from radevents.ingest.patient_ids import PatientId, id_cells
from radevents.ingest.rows import Record, Unread
from radevents.settings import Source
from radevents.vocabulary import column_name

ENDINGS = (".dcm", ".dicom", ".sr")
OPENING_BYTES = 1_024  # enough to tell what kind of object a file is
PREAMBLE, MAGIC = 128, b"DICM"
LARGEST, LARGEST_DEFLATED = 20_000_000, 250_000  # pydicom inflates a file whole, to up to a thousand times its size
UNDEFINED_LENGTH, MEDIA_STORAGE_SOP_CLASS = 0xFFFFFFFF, 0x00020002
KEYWORD = re.compile(r"[A-Z][a-z]+[A-Z]\w*(\.\w+)*")
MOMENT = re.compile(r"(\d{8})(\d*)(\.\d+)?([-+]\d{4})?")
DAMAGED = "it is not a whole DICOM file"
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
            return path.suffix.lower() in ENDINGS or file.read(PREAMBLE + len(MAGIC))[PREAMBLE:] == MAGIC
    except OSError:
        return False


def holds_no_report(opening: bytes) -> bool:
    """Whether a file's first bytes show that it is a DICOM image, or another object that is passed over."""
    if opening[PREAMBLE : PREAMBLE + len(MAGIC)] != MAGIC:
        return False
    from pydicom.filereader import read_dataset
    from pydicom.uid import UID

    with suppress(UnreadableRow), _quietly():
        meta = io.BytesIO(opening[PREAMBLE + len(MAGIC) :])
        first = read_dataset(meta, False, True, stop_when=lambda tag, *_: tag > MEDIA_STORAGE_SOP_CLASS)
        kind, goes_on = UID(first.MediaStorageSOPClassUID), bool(meta.read(1))  # else the UID may be cut short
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
            record = _cells(document, source)
            if is_cut:
                raise UnreadableRow(DAMAGED)
            record["text"] = _text(document, source, unread) if kind == "sr" else _encapsulated(document)
    except UnreadableRow as problem:
        return record, str(problem)
    return record, None


def _open(path: Path, opening: bytes) -> Any:
    from pydicom.filereader import dcmread, read_file_meta_info

    has_header = opening[PREAMBLE : PREAMBLE + len(MAGIC)] == MAGIC
    syntax = read_file_meta_info(path).get("TransferSyntaxUID") if has_header else None
    largest = LARGEST_DEFLATED if syntax and syntax.is_deflated else LARGEST
    if path.stat().st_size > largest:
        raise UnreadableRow(f"the file is larger than {largest:,} bytes")
    return dcmread(path, force=True, stop_before_pixels=True)


def _kind_of(document: Any) -> str | None:
    """How a report is held, or None if the object is none."""
    kinds = (document.SOPClassUID, document.file_meta.get("MediaStorageSOPClassUID"))  # the first may be cut short
    kind = next(filter(None, map(CODES["sop_classes"].get, kinds)), None)
    return None if code_of(document, "ConceptNameCodeSequence") in CODES["titles"]["dose"] else kind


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


def _cells(document: Any, source: Source) -> Record:
    mapped = {column: place for column, place in source.columns.items() if KEYWORD.fullmatch(place)}
    record: Record = {
        "report_time": _moment(document, _day_and_time(document, "Study")),
        "updated_time": _updated(document),
        "status": _status(document),
    }
    for column, places in (CODES["places"] | mapped).items():
        record[column] = next((value for place in places.split() for value in _values(document, place)), None)
    for item in document.get("ContentSequence") or ():
        concept = code_of(item, "ConceptNameCodeSequence")
        if concept == CODES["concepts"]["language"]:
            record.setdefault("language", code_of(item, "ConceptCodeSequence"))
        elif concept == CODES["concepts"]["procedure"]:
            record["exam"] = record["exam"] or meaning_of(item, "ConceptCodeSequence")
    if "patient_id" not in mapped:
        holders = (one for one in (document, *document.get("OtherPatientIDsSequence", ())) if one.get("PatientID"))
        ids = [PatientId(str(one.PatientID), str(one.get("IssuerOfPatientID") or "").upper()) for one in holders]
        preferred = (one for one in ids if one.authority == (source.id_authority or "").upper() and one.authority)
        record |= id_cells(next(preferred, ids[0] if ids else None), ids)
    if kept := [name for name in source.keep_columns if KEYWORD.fullmatch(name)]:
        record["kept_columns"] = kept_as_json({column_name(name): " ".join(_values(document, name)) for name in kept})
    return record | _identity(document, record["report_id"])


def _identity(document: Any, report_id: str | None) -> Record:
    """One accession number may cover several studies, and a study may have documents of several kinds."""
    title, study = code_of(document, "ConceptNameCodeSequence"), document.get("StudyInstanceUID")
    record: Record = {"document_id": f"DICOM/{document.SOPInstanceUID}"}
    # A predecessor from another study is an earlier exam's report, which this one quotes.
    predecessors = [
        uid
        for earlier in document.get("PredecessorDocumentsSequence", ())
        if earlier.get("StudyInstanceUID") == study
        for uid in _values(earlier, "ReferencedSeriesSequence.ReferencedSOPSequence.ReferencedSOPInstanceUID")
    ]
    if predecessors:
        record["parent_document_id"] = f"DICOM/{predecessors[-1]}"
    if report_id and title in CODES["titles"]["measurements"]:
        record["report_id"] = f"{report_id}/{document.SOPInstanceUID}"
    elif report_id and study:
        is_sequel = predecessors or section_named(meaning_of(document, "ConceptNameCodeSequence")) == "addendum"
        record["long_report_id"] = f"{report_id}/{study}" + ("" if is_sequel or not title else f"/{title}")
    return record


def _values(dataset: Any, place: str) -> Iterator[str]:
    """Those at a keyword, or at a path of keywords through sequences."""
    from pydicom.multival import MultiValue
    from pydicom.valuerep import PersonName

    keyword, _, rest = place.partition(".")
    value = dataset.get(keyword)
    for one in value if isinstance(value, MultiValue) or (rest and value) else [value]:
        if rest:
            yield from _values(one, rest) if one else ()
        elif isinstance(one, PersonName):
            yield from filter(None, [name_in_words(one)])
        elif one and (keyword, one) != ("ModalitiesInStudy", "SR"):
            yield str(one)


def _status(document: Any) -> str:
    """A report is final when it says so, or when it is complete and someone has verified it."""
    if flag := document.get("PreliminaryFlag"):
        return str(flag)
    is_open = document.get("CompletionFlag") == "PARTIAL" or document.get("VerificationFlag") == "UNVERIFIED"
    return "preliminary" if is_open else "final"


def _updated(document: Any) -> str | None:
    written = _day_and_time(document, "Content")
    return _moment(document, max([written, *_values(document, "VerifyingObserverSequence.VerificationDateTime")]))


def _day_and_time(document: Any, event: str) -> str:
    """Old systems write 2026.01.05 and 09:30."""
    day, clock = (str(document.get(event + part) or "").strip() for part in ("Date", "Time"))
    return day and day.replace(".", "") + clock.replace(":", "")


def _moment(document: Any, written: str) -> str | None:
    """A time may stop at any unit. One with no offset has the document's."""
    if not (moment := MOMENT.fullmatch(written.strip())):
        return written or None
    day, clock, fraction, offset = moment.groups("")
    return f"{day}{clock:0<6}{fraction}{offset or document.get('TimezoneOffsetFromUTC') or ''}" if clock else day


def _text(document: Any, source: Source, unread: Unread) -> str:
    """The tree's text, and then that of the keywords that `text_columns` names."""
    keywords = [name for name in source.text_columns if KEYWORD.fullmatch(name)]
    if (remark := "CompletionFlagDescription") not in keywords:
        unread.note(remark, _values(document, remark))
    more = (value for keyword in keywords for value in _values(document, keyword))
    return "\n".join([Writer(source.text_columns, unread).text_of(document), *more]).strip()


def _encapsulated(document: Any) -> str:
    if "pdf" in str(document.get("MIMETypeOfEncapsulatedDocument")).lower():
        raise UnreadableRow(ONLY_PDF)
    body = document.EncapsulatedDocument.rstrip(b"\0")
    return str(body.decode(encoding_of(body) or "utf-8", "replace"))
