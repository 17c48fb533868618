"""FHIR R4: DiagnosticReport, DocumentReference and Patient resources, and deletions, alone or in Bundles.

Each becomes a record. `texts` gathers a report's text, `patients` says whose it is, and `codes.toml` holds the codes.
A document that replaces or adds to another names it in `parent_document_id`, and the dbt project finds its report.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from radevents.errors import UnreadableRow
from radevents.ingest.exams import LABORATORY, LABORATORY_SECTIONS, modality_of
from radevents.ingest.fhir.elements import (
    Resolve,
    accession_of,
    codes_of,
    id_in,
    identifier_of,
    local_reference,
    person_at,
    words_of,
)
from radevents.ingest.fhir.patients import patient_updates, subject_of
from radevents.ingest.fhir.texts import attached_text, report_text
from radevents.ingest.hl7.messages import TABLES
from radevents.ingest.rows import Record, Unread
from radevents.vocabulary import VOCABULARY

CODES = tomllib.loads(Path(__file__).with_name("codes.toml").read_text(encoding="utf-8"))
MAPPING = {
    "report_id": "the accession identifier, else id",
    "patient_id": "subject",
    "report_time": "effective, or context.period",
    "updated_time": "issued, or date",
    "status": "status, or docStatus",
    "exam": "code, or type",
    "radiologist": "resultsInterpreter, or authenticator, or author",
    "ordering_provider": "the requester of basedOn",
    "text": "presentedForm or content, result, conclusion",
}
REPORT_TYPES = ("DiagnosticReport", "DocumentReference")
# Resources that a report may point to for its text.
TEXT_HOLDERS = ("Binary", "Observation")
DEEPEST_BUNDLE = 5
READ_ELEMENTS = frozenset(CODES["read_elements"].split())
IMAGING_CODES = frozenset(CODES["imaging"]["codes"].split())
IMAGING_WORDS, NOTE_WORDS = (re.compile(CODES["imaging"][name], re.I) for name in ("words", "note_words"))
LABORATORY_CODES = LABORATORY_SECTIONS | set(VOCABULARY["laboratory"]["codes"].split())
LABORATORY_WORDS = re.compile(VOCABULARY["laboratory"]["words"], re.I)


class Reader:
    """Reads the resources of one file. `sent_apart` finds a Binary or Observation that is not in a Bundle."""

    def __init__(self, sent_apart: Callable[[str], Any], unread: Unread) -> None:
        self.sent_apart, self.unread = sent_apart, unread

    def read(self, resource: Any, bundled: dict[str, Any], depth: int = 0) -> Iterator[tuple[Record, str | None]]:
        """The resource's records, each with the reason why it is refused."""
        record: Record = {}
        try:
            if (kind := resource["resourceType"]) == "Bundle":
                yield from self._bundle(resource, depth)
            elif kind in REPORT_TYPES:
                self._report(resource, record, bundled)
                yield _checked(record), None
            elif kind == "Patient" and "id" in resource:
                yield from [(_checked(update), None) for update in patient_updates(resource)]
            elif kind not in (*TEXT_HOLDERS, "Patient", "Practitioner") and kind.isalpha():
                self.unread.note(f"resources of type {kind[:40]}", [json.dumps(resource)])
        except UnreadableRow as problem:
            yield {column: value for column, value in record.items() if isinstance(value, str)}, str(problem)
        except (TypeError, AttributeError, LookupError):
            yield {"text": str(resource)}, "the resource does not have the form that FHIR R4 gives it"

    def _bundle(self, bundle: Any, depth: int) -> Iterator[tuple[Record, str | None]]:
        if depth == DEEPEST_BUNDLE:
            raise UnreadableRow(f"Bundles are nested more than {DEEPEST_BUNDLE} deep")
        entries = bundle.get("entry", [])
        bundled = {
            name: resource
            for entry in entries
            if (resource := entry.get("resource"))
            for name in (entry.get("fullUrl"), f"{resource.get('resourceType')}/{resource.get('id')}")
        }
        subjects = [
            resource.get("subject", {}) for resource in bundled.values() if resource.get("resourceType") in REPORT_TYPES
        ]
        described = {
            id(_among(bundled, subject.get("reference", ""))) for subject in subjects if isinstance(subject, dict)
        }
        for entry in entries:
            if entry.get("request", {}).get("method") == "DELETE":
                yield from _deletion(entry["request"]["url"])
            elif (resource := entry.get("resource")) and (id(resource) not in described or resource.get("link")):
                yield from self.read(resource, bundled, depth + 1)

    def _report(self, resource: Any, record: Record, bundled: dict[str, Any]) -> None:
        contained = {f"#{inner.get('id')}": inner for inner in resource.get("contained", [])}

        def resolve(reference: str) -> Any:
            return contained.get(reference) or _among(bundled, reference) or self.sent_apart(local_reference(reference))

        kind, meta = resource["resourceType"], resource.get("meta", {})
        readers = [
            *resource.get("resultsInterpreter", []),
            resource.get("authenticator", {}),
            *resource.get("author", []),
        ]
        orders = (resolve(order.get("reference", "")) for order in resource.get("basedOn", []))
        record |= subject_of(resource, resolve) | {
            "report_id": accession_of(resource) or resource.get("id") or identifier_of(resource, "").get("value"),
            "document_id": resource.get("id") and f"{kind}/{resource['id']}",
            "document_version": meta.get("versionId"),
            "language": resource.get("language"),
            "radiologist": next(filter(None, (person_at(reader, resolve) for reader in readers)), None),
            "ordering_provider": next(filter(None, (person_at(o.get("requester", {}), resolve) for o in orders)), None),
        }
        for element in resource.keys() - READ_ELEMENTS:
            self.unread.note(f"{kind}.{element[:40]}", [json.dumps(resource[element])])
        if kind == "DocumentReference":
            _document(resource, record, resolve)
            return
        _diagnostic_report(resource, record)
        try:
            record["text"] = report_text(resource, resolve, self.unread)
        except UnreadableRow:
            if record["status"] not in ("entered-in-error", "cancelled"):
                raise


def _among(bundled: dict[str, Any], reference: str) -> Any:
    return bundled.get(reference) or bundled.get(local_reference(reference)) or {}


def _checked(record: Record) -> Record:
    if not all(value is None or isinstance(value, str) for value in record.values()):
        raise TypeError
    return record


def _deletion(url: str) -> Iterator[tuple[Record, str | None]]:
    """As in the `deleted` files of a Bulk Data export."""
    target = local_reference(url)
    if target.startswith(REPORT_TYPES):
        document = None if "?" in target else target
        yield (
            {"report_id": id_in(url), "status": "withdrawn", "document_id": document, "parent_document_id": document},
            None,
        )


def _diagnostic_report(resource: Any, record: Record) -> None:
    exam, stored = words_of(resource.get("code", {})), resource.get("meta", {}).get("lastUpdated")
    codes = [code for category in resource.get("category", []) for code in codes_of(category)]
    words = " ".join(words_of(category) or "" for category in resource.get("category", []))
    modality = next((code for code in map(TABLES["service_section"].get, codes) if code and code.isupper()), None)
    record |= {
        "report_time": resource.get("effectiveDateTime") or resource.get("effectivePeriod", {}).get("start"),
        "updated_time": resource.get("issued") or stored,
        "stored_time": stored,
        "status": CODES["status"].get(resource.get("status"), resource.get("status")),
        "exam": exam,
        "modality": None if modality_of(exam or "") else modality,
    }
    if accession_of(resource) and exam:  # one accession may cover two exams, each with a report of its own
        record["long_report_id"] = f"{record['report_id']}/{exam}"
    is_imaging = modality or IMAGING_CODES.intersection(codes) or IMAGING_WORDS.search(words)
    is_laboratory = LABORATORY_CODES.intersection([*codes, *codes_of(resource.get("code", {}))]) or (
        LABORATORY_WORDS.search(words if modality_of(exam or "") else f"{words} {exam}")
    )
    if is_laboratory and not is_imaging:
        raise UnreadableRow(LABORATORY)


def _document(resource: Any, record: Record, resolve: Resolve) -> None:
    kinds, exam = [resource.get("type", {}), *resource.get("category", [])], words_of(resource.get("type", {})) or ""
    is_imaging = any(
        IMAGING_CODES.intersection(codes_of(kind)) or IMAGING_WORDS.search(words_of(kind) or "") for kind in kinds
    ) or (modality_of(exam) and not NOTE_WORDS.search(exam))
    is_withdrawn = "entered-in-error" in (resource.get("status"), resource.get("docStatus"))
    is_replaced = resource.get("status") == "superseded" and not is_withdrawn  # it was last updated by being replaced
    record |= {
        "report_time": resource.get("context", {}).get("period", {}).get("start") or resource.get("date"),
        "updated_time": (not is_replaced and resource.get("meta", {}).get("lastUpdated")) or resource.get("date"),
        "status": resource.get("docStatus"),
        "exam": exam or None,
        "report_type": "radiology" if is_imaging else "note",
    }
    for relation in resource.get("relatesTo", []):
        status, target = {"appends": "addendum", "replaces": "corrected"}.get(relation.get("code")), relation["target"]
        parent = id_in(target.get("reference", ""))
        if status and (named := parent or target.get("identifier", {}).get("value")):
            record |= {"status": status, "report_id": accession_of(resource) or named}
            record["parent_document_id"] = f"DocumentReference/{parent}" if parent else None
            break
    if is_withdrawn:
        record["status"] = "withdrawn"
    else:
        record["text"] = attached_text([content["attachment"] for content in resource["content"]], resolve)
