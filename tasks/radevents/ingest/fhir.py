"""FHIR R4 DiagnosticReport and DocumentReference resources, alone or in a Bundle."""

import re
from collections.abc import Iterator
from typing import Any

from radevents.errors import UnreadableRow
from radevents.ingest.attachments import Attachment, text_of
from radevents.ingest.bodies import markup_to_text
from radevents.ingest.exams import modality_of
from radevents.ingest.rows import Record

MAPPING = {
    "report_id": "the accession identifier, else id",
    "patient_id": "subject",
    "report_time": "effective, or context.period",
    "updated_time": "issued, or date",
    "status": "status, or docStatus",
    "exam": "code, or type",
    "text": "presentedForm or content, else conclusion",
}
DEEPEST_BUNDLE = 5
NOT_IMAGING = {"LAB", "HM", "CH", "MB", "SP", "CP", "GE", "BG", "BLB", "SR", "TX", "VR", "IMM", "MYC", "PAT"}
IMAGING = re.compile(r"radiolog|imaging|\bRAD\b", re.I)


def read_resource(
    resource: Any, people: dict[str, Any] | None = None, depth: int = 0
) -> Iterator[tuple[Record, str | None]]:
    """Resources of other types are no reports, and are passed over."""
    record: Record = {}
    try:
        if resource["resourceType"] == "Bundle":
            if depth == DEEPEST_BUNDLE:
                raise UnreadableRow(f"Bundles are nested more than {DEEPEST_BUNDLE} deep")
            entries = [entry for entry in resource.get("entry", []) if "resource" in entry]
            patients = [entry for entry in entries if entry["resource"].get("resourceType") == "Patient"]
            known = {
                key: e["resource"] for e in patients for key in (e.get("fullUrl"), f"Patient/{e['resource'].get('id')}")
            }
            for entry in entries:
                yield from read_resource(entry["resource"], known, depth + 1)
        elif resource["resourceType"] in ("DiagnosticReport", "DocumentReference"):
            record |= _subject(resource, people or {})
            (_report if resource["resourceType"] == "DiagnosticReport" else _document)(resource, record)
            if not all(value is None or isinstance(value, str) for value in record.values()):
                raise TypeError
            yield record, None
    except UnreadableRow as problem:
        yield {column: value for column, value in record.items() if isinstance(value, str)}, str(problem)
    except (TypeError, AttributeError, LookupError):
        yield {"text": str(resource)}, "the resource does not have the form that FHIR R4 gives it"


def _subject(resource: Any, people: dict[str, Any]) -> Record:
    subject = resource.get("subject", {})
    reference = subject.get("reference", "")
    contained = {f"#{own.get('id')}": own for own in resource.get("contained", [])}
    patient = {**people, **contained}.get(reference, {}) if contained else people.get(reference, {})
    name: dict[str, Any] = next(iter(patient.get("name", [])), {})
    # A contained patient's id means nothing outside its resource.
    own_id = _identifier(patient, "MR") if reference.startswith("#") else patient.get("id") or _id_in(reference)
    accession = next(
        (i.get("value") for i in resource.get("identifier", []) if "ACSN" in _codes(i.get("type", {}))), None
    )
    return {
        "report_id": accession or resource.get("id") or _identifier(resource, ""),
        "patient_id": own_id or subject.get("identifier", {}).get("value"),
        "patient_name": " ".join([*name.get("given", []), name.get("family", "")]).strip() or subject.get("display"),
        "birth_date": patient.get("birthDate"),
        "language": resource.get("language"),
    }


def _report(resource: Any, record: Record) -> None:
    categories = {code for category in resource.get("category", []) for code in _codes(category)}
    record |= {
        "report_time": resource.get("effectiveDateTime") or resource.get("effectivePeriod", {}).get("start"),
        "updated_time": resource.get("issued") or resource.get("meta", {}).get("lastUpdated"),
        "status": resource.get("status"),
        "exam": _words(resource.get("code", {})),
    }
    if categories and categories <= NOT_IMAGING:
        raise UnreadableRow("it is a laboratory or pathology report")
    narrative = markup_to_text(resource.get("text", {}).get("div", ""))
    short = resource.get("conclusion") or (None if narrative.startswith("Generated Narrative") else narrative)
    try:
        record["text"] = text_of([*map(_attachment, forms)]) if (forms := resource.get("presentedForm")) else short
    except UnreadableRow:
        record["text"] = resource.get("conclusion")
        if not record["text"] and record["status"] not in ("entered-in-error", "cancelled"):
            raise


def _document(resource: Any, record: Record) -> None:
    kinds = " ".join(
        f"{_words(c)} {' '.join(_codes(c))}" for c in [resource.get("type", {}), *resource.get("category", [])]
    )
    exam = _words(resource.get("type", {}))
    is_withdrawn = "entered-in-error" in (resource.get("status"), resource.get("docStatus"))
    record |= {
        "report_time": resource.get("context", {}).get("period", {}).get("start") or resource.get("date"),
        "updated_time": resource.get("meta", {}).get("lastUpdated") or resource.get("date"),
        "status": "withdrawn" if is_withdrawn else resource.get("docStatus"),
        "exam": exam,
        "report_type": "radiology" if IMAGING.search(kinds) or modality_of(exam or "") else "note",
    }
    for relation in resource.get("relatesTo", []):
        status = {"appends": "addendum", "replaces": "corrected"}.get(relation.get("code"))
        if status and not is_withdrawn and (target := _id_in(relation["target"].get("reference", ""))):
            record |= {"report_id": target, "status": status}
    if not is_withdrawn:
        record["text"] = text_of([_attachment(content["attachment"]) for content in resource["content"]])


def _attachment(attachment: Any) -> Attachment:
    return Attachment(attachment.get("contentType", ""), attachment.get("data"))


def _id_in(reference: str) -> str:
    return re.split(r"[/:|]", reference.split("/_history")[0])[-1]


def _identifier(resource: Any, kind: str) -> str | None:
    identifiers = sorted(resource.get("identifier", []), key=lambda own: kind not in _codes(own.get("type", {})))
    return next((own.get("value") for own in identifiers), None)


def _codes(concept: Any) -> list[str]:
    return [coding.get("code", "") for coding in concept.get("coding", [])]


def _words(concept: Any) -> str | None:
    return concept.get("text") or next(
        (coding["display"] for coding in concept.get("coding", []) if "display" in coding), None
    )
