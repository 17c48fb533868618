"""FHIR R4 DiagnosticReport and DocumentReference resources, alone or in a Bundle."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from radevents.errors import UnreadableRow
from radevents.ingest.attachments import Attachment, texts_of
from radevents.ingest.bodies import NoText, markup_to_text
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
    resource: Any, originals: Callable[[], dict[str, str]], people: dict[str, Any] | None = None, depth: int = 0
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
                yield from read_resource(entry["resource"], originals, known, depth + 1)
        elif resource["resourceType"] in ("DiagnosticReport", "DocumentReference"):
            record |= _subject(resource, people or {})
            if resource["resourceType"] == "DiagnosticReport":
                _report(resource, record)
            else:
                _document(resource, record, originals)
            if not all(value is None or isinstance(value, str) for value in record.values()):
                raise TypeError
            yield record, None
    except UnreadableRow as problem:
        yield {column: value for column, value in record.items() if isinstance(value, str)}, str(problem)
    except (TypeError, AttributeError, LookupError):
        yield {"text": str(resource)}, "the resource does not have the form that FHIR R4 gives it"


def original_ids(resources: Iterable[Any]) -> dict[str, str]:
    """For the id of each DocumentReference, the report_id of the first document that it descends from."""
    own: dict[str, str] = {}
    parents: dict[str, str] = {}
    for resource in resources:
        waiting = [resource]
        while waiting:
            with suppress(TypeError, AttributeError, LookupError):  # it is refused when it is read
                found = waiting.pop()
                waiting += [entry.get("resource") for entry in found.get("entry", [])]
                if found["resourceType"] == "DocumentReference":
                    target = _relation(found)[1]
                    own[found["id"]] = _accession(found) or target or found["id"]
                    parents[found["id"]] = target
    for name in own:
        line = []
        while (parent := parents.pop(name, None)) in own:
            line.append(name)
            name = parent
        own.update(dict.fromkeys(line, own[name]))
    return own


def _relation(resource: Any) -> tuple[str | None, str]:
    """The status that a document has by adding to or replacing another, and that other's id."""
    for relation in resource.get("relatesTo", []):
        if status := {"appends": "addendum", "replaces": "corrected"}.get(relation.get("code")):
            target = relation["target"]
            if named := _id_in(target.get("reference", "")) or target.get("identifier", {}).get("value"):
                return status, str(named)
    return None, ""


def _accession(resource: Any) -> str | None:
    return next((i.get("value") for i in resource.get("identifier", []) if "ACSN" in _codes(i.get("type", {}))), None)


def _subject(resource: Any, people: dict[str, Any]) -> Record:
    subject = resource.get("subject", {})
    reference = subject.get("reference", "")
    contained = {f"#{own.get('id')}": own for own in resource.get("contained", [])}
    patient = {**people, **contained}.get(reference, {}) if contained else people.get(reference, {})
    name: dict[str, Any] = next(iter(patient.get("name", [])), {})
    # A contained patient's id means nothing outside its resource.
    own_id = _identifier(patient, "MR") if reference.startswith("#") else patient.get("id") or _id_in(reference)
    return {
        "report_id": _accession(resource) or resource.get("id") or _identifier(resource, ""),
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
    forms = [*map(_attachment, resource.get("presentedForm") or [])]
    try:
        record["text"] = next(texts_of(forms)) if forms else short
    except UnreadableRow as problem:
        record["text"] = resource.get("conclusion") if isinstance(problem, NoText) else None
        if not record["text"] and record["status"] not in ("entered-in-error", "cancelled"):
            raise


def _document(resource: Any, record: Record, originals: Callable[[], dict[str, str]]) -> None:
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
    if resource.get("status") == "superseded" and not is_withdrawn:  # it was last updated by being replaced
        record["updated_time"] = resource.get("date")
    status, target = _relation(resource)
    if status and not (is_withdrawn and status == "addendum"):
        record["report_id"] = originals().get(target) or _accession(resource) or target
        record["status"] = "withdrawn" if is_withdrawn else status
    if not is_withdrawn:
        record["text"] = next(texts_of([_attachment(content["attachment"]) for content in resource["content"]]))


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
