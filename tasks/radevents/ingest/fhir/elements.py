"""Read FHIR's data types: references, identifiers, names and coded concepts."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from radevents.ingest.patient_ids import PatientId

Resolve = Callable[[str], Any]  # from a reference to its resource, or to {} when that is not at hand
TYPED_REFERENCE = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)/([^/?]+)(?:/_history/[^/]*)?$")


def id_in(reference: str) -> str:
    """The id at the end of a reference, of whichever form."""
    return re.split(r"[/:|=]", unquote(reference.split("/_history")[0]))[-1]


def local_reference(reference: str) -> str:
    """Such as Binary/1, without a server or a version."""
    return f"{typed[1]}/{typed[2]}" if (typed := TYPED_REFERENCE.search(reference)) else reference


def codes_of(concept: Any) -> list[str]:
    """The codes of a CodeableConcept."""
    return [coding.get("code", "") for coding in concept.get("coding", [])]


def words_of(concept: Any) -> str | None:
    """What a CodeableConcept says in words."""
    return concept.get("text") or next(
        (coding["display"] for coding in concept.get("coding", []) if "display" in coding), None
    )


def identifier_of(resource: Any, kind: str) -> Any:
    """The resource's identifier of that type, else its first, else {}."""
    identifiers = sorted(resource.get("identifier", []), key=lambda one: kind not in codes_of(one.get("type", {})))
    return next(iter(identifiers), {})


def accession_of(resource: Any) -> str | None:
    """The accession number among the resource's identifiers."""
    identifier = identifier_of(resource, "ACSN")
    return identifier.get("value") if "ACSN" in codes_of(identifier.get("type", {})) else None


def as_patient_id(identifier: Any) -> PatientId:
    """An Identifier of a patient. Its system is its authority."""
    kinds = codes_of(identifier.get("type", {}))
    kind = "MR" if "MR" in kinds else next(iter(kinds), "")
    return PatientId(identifier.get("value", "").strip(), identifier.get("system", ""), kind)


def name_of(person: Any) -> str:
    """The first name that a Patient or Practitioner has."""
    name: Any = next(iter(person.get("name", [])), {})
    if not isinstance(name, dict):  # an organisation's
        return ""
    return str(" ".join([*name.get("given", []), name.get("family", "")]).strip() or name.get("text", ""))


def person_at(reference: Any, resolve: Resolve) -> str | None:
    """The name of the clinician that a Reference points to, else their id."""
    target = reference.get("reference", "")
    if "Organization/" in target or "Device/" in target:
        return None
    return name_of(resolve(target)) or reference.get("display") or id_in(target) or None
