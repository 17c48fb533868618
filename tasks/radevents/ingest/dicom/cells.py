"""A DICOM report's columns other than its text: ids, times, status and people."""

import re
from collections.abc import Iterator
from typing import Any

from radevents.ingest.dicom.codes import CODES, code_of, meaning_of, name_in_words
from radevents.ingest.headers import kept_as_json
from radevents.ingest.parts import section_named
from radevents.ingest.patient_ids import PatientId, id_cells
from radevents.ingest.rows import Record
from radevents.ingest.times import parse_time
from radevents.settings import Source
from radevents.vocabulary import column_name

KEYWORD = re.compile(r"[A-Z][a-z]+[A-Z]\w*(\.\w+)*")
MOMENT = re.compile(r"(\d{8})(\d*)(\.\d+)?([-+]\d{4})?")


def cells_of(document: Any, source: Source) -> Record:
    """Each from where the source's settings or `codes.toml` say."""
    mapped = {column: place for column, place in source.columns.items() if KEYWORD.fullmatch(place)}
    record: Record = {
        "report_time": _moment(document, _day_and_time(document, "Study")),
        "updated_time": _updated(document),
        "status": _status(document),
    }
    for column, places in (CODES["places"] | mapped).items():
        record[column] = next((value for place in places.split() for value in values_at(document, place)), None)
    for item in document.get("ContentSequence") or ():
        concept = code_of(item, "ConceptNameCodeSequence")
        if concept == CODES["concepts"]["language"]:
            record.setdefault("language", code_of(item, "ConceptCodeSequence"))
        elif concept == CODES["concepts"]["procedure"]:
            record["exam"] = record["exam"] or meaning_of(item, "ConceptCodeSequence")
    if "patient_id" not in mapped:
        holders = (one for one in (document, *document.get("OtherPatientIDsSequence", ())) if one.get("PatientID"))
        ids = [PatientId(str(one.PatientID), _issuer(one)) for one in holders]
        preferred = (one for one in ids if one.authority == (source.id_authority or "").upper() and one.authority)
        record |= id_cells(next(preferred, ids[0] if ids else None), ids)
    if kept := [name for name in source.keep_columns if KEYWORD.fullmatch(name)]:
        record["kept_columns"] = kept_as_json({column_name(name): " ".join(values_at(document, name)) for name in kept})
    return record | _identity(document, record["report_id"])


def _issuer(holder: Any) -> str:
    """Of a patient's id: by name, or else by OID, as in HL7."""
    places = ("IssuerOfPatientID", "IssuerOfPatientIDQualifiersSequence.UniversalEntityID")
    return next((issuer.strip().upper() for place in places for issuer in values_at(holder, place)), "")


def _identity(document: Any, report_id: str | None) -> Record:
    """One accession number may cover several studies, and a study may have documents of several kinds."""
    title, study = code_of(document, "ConceptNameCodeSequence"), document.get("StudyInstanceUID")
    record: Record = {"document_id": f"DICOM/{document.SOPInstanceUID}"}
    if predecessor := _predecessor(document):
        record["parent_document_id"] = f"DICOM/{predecessor}"
    if report_id and title in CODES["titles"]["measurements"]:
        record["report_id"] = f"{report_id}/{document.SOPInstanceUID}"
    elif report_id and study:
        # A report on several studies is stored in each, and each copy lists the others.
        study = min([study, *values_at(document, "IdenticalDocumentsSequence.StudyInstanceUID")])
        is_sequel = predecessor or section_named(meaning_of(document, "ConceptNameCodeSequence")) == "addendum"
        record["long_report_id"] = f"{report_id}/{study}" + ("" if is_sequel or not title else f"/{title}")
    return record


def _predecessor(document: Any) -> str | None:
    """The document that this one replaces. It may also list a sheet of measurements, of another class or series."""
    ranked = [
        (
            earlier.get("ReferencedSOPClassUID") == document.SOPClassUID,
            series.get("SeriesInstanceUID") == document.get("SeriesInstanceUID"),
            earlier.get("ReferencedSOPInstanceUID"),
        )
        for study in document.get("PredecessorDocumentsSequence", ())
        # A predecessor from another study is an earlier exam's report, which this one quotes.
        if study.get("StudyInstanceUID") == document.get("StudyInstanceUID")
        for series in study.get("ReferencedSeriesSequence", ())
        for earlier in series.get("ReferencedSOPSequence", ())
    ]
    return max(reversed(ranked), key=lambda one: one[:2])[2] if ranked else None


def values_at(dataset: Any, place: str) -> Iterator[str]:
    """Those at a keyword, or at a path of keywords through sequences."""
    from pydicom.multival import MultiValue
    from pydicom.valuerep import PersonName

    keyword, _, rest = place.partition(".")
    value = dataset.get(keyword)
    for one in value if isinstance(value, MultiValue) or (rest and value) else [value]:
        if rest:
            yield from values_at(one, rest) if one else ()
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
    """When it was last written or verified. A radiologist may verify it from another time zone."""
    verified = values_at(document, "VerifyingObserverSequence.VerificationDateTime")
    times = [
        time for written in (_day_and_time(document, "Content"), *verified) if (time := _moment(document, written))
    ]
    instants = {moment: time for time in times if (moment := parse_time(time, None)) and moment.tzinfo}
    return instants[max(instants)] if times and len(instants) == len(set(times)) else max(times, default=None)


def _day_and_time(document: Any, event: str) -> str:
    """Old systems write 2026.01.05 and 09:30."""
    day, clock = (str(document.get(event + part) or "").strip() for part in ("Date", "Time"))
    return day and day.replace(".", "") + clock.replace(":", "")


def _moment(document: Any, written: str) -> str | None:
    """A time may stop at any unit. One with no offset has the document's, and a day of zeros is none."""
    if not (moment := MOMENT.fullmatch(written.strip())):
        return written or None
    day, clock, fraction, offset = moment.groups("")
    if not int(day):
        return None
    return f"{day}{clock:0<6}{fraction}{offset or _offset(document)}" if clock else day


def _offset(document: Any) -> str:
    """The standard asks for +0100. Some systems write +01:00 or 0100."""
    offset = str(document.get("TimezoneOffsetFromUTC") or "").strip().replace(":", "")
    return f"+{offset}" if offset.isdigit() else offset
