"""Who a resource is about, and what a Patient resource says of them."""

from typing import Any
from urllib.parse import unquote

from radevents.ingest.fhir.elements import TYPED_REFERENCE, Resolve, as_patient_id, id_in, identifier_of, name_of
from radevents.ingest.patient_ids import PatientId, id_cells
from radevents.ingest.rows import Record


def subject_of(resource: Any, resolve: Resolve) -> Record:
    """The cells about a report's patient. A Group, Device or Location is none."""
    subject = resource.get("subject", {})
    reference = subject.get("reference", "")
    patient, typed = resolve(reference), TYPED_REFERENCE.search(reference.split("?")[0])
    kind = patient.get("resourceType") or (typed and typed[1]) or subject.get("type") or "Patient"
    if not kind.endswith("Patient") or ("?" in reference and not reference.split("?")[0].endswith("Patient")):
        return {}
    named = as_patient_id(subject.get("identifier", {}))
    if reference.startswith("#"):  # a contained patient's id means nothing outside its resource
        chosen = as_patient_id(identifier_of(patient, "MR"))
    elif "?" in reference:
        chosen = PatientId(id_in(reference), unquote(reference).partition("identifier=")[2].rpartition("|")[0])
    else:
        server = reference[: typed.end(1)] if typed and "://" in reference else ""
        chosen = PatientId(patient.get("id") or id_in(reference), server)
    record = described(patient, chosen if chosen.value else named, [named])
    return {**record, "patient_name": record["patient_name"] or subject.get("display")}


def described(patient: Any, chosen: PatientId, more_ids: list[PatientId]) -> Record:
    """The cells that a Patient resource gives."""
    ids = [one for one in [*more_ids, *map(as_patient_id, patient.get("identifier", []))] if one != chosen]
    is_dead = patient.get("deceasedBoolean") is True
    return {
        **id_cells(chosen if chosen.value else None, dict.fromkeys(ids)),
        "patient_name": name_of(patient),
        "birth_date": patient.get("birthDate"),
        "sex": patient.get("gender"),
        "death_date": patient.get("deceasedDateTime")
        or (patient.get("meta", {}).get("lastUpdated") if is_dead else None),
    }


def patient_updates(patient: Any) -> list[Record]:
    """A record for a Patient resource that stands by itself, and one for each merge that its links tell of."""
    own_id = PatientId(patient["id"])
    common: Record = {"status": "patient_update", "updated_time": patient.get("meta", {}).get("lastUpdated")}
    records = [{**common, **described(patient, own_id, [])}]
    records[0]["is_alive"] = "true" if patient.get("deceasedBoolean") is False else None
    for link in patient.get("link", []):
        other = id_in(link["other"].get("reference", ""))
        if other and link.get("type") in ("replaces", "replaced-by"):
            survivor, retired = (own_id.value, other) if link["type"] == "replaces" else (other, own_id.value)
            records.append(
                {**common, "patient_id": survivor, "merged_patient_id": retired, "other_patient_ids": retired}
            )
    return records
