"""The ids and names of people in HL7 fields."""

from radevents.ingest.hl7.messages import TABLES, Message, Segment
from radevents.ingest.patient_ids import PatientId, id_cells
from radevents.ingest.rows import Record

RECORD_NUMBERS = frozenset(TABLES["patients"]["record_numbers"].split())


def patient_of(message: Message, segment: Segment | None, authority: str | None) -> Record:
    """From PID: the id of the source's authority; else the record number, wherever it stands among the ids."""
    if segment is None:
        return {}
    ids, older = _ids(message, segment, 3), _ids(message, segment, 2)
    chosen = _chosen(ids, authority) or (None if authority else _chosen(older, None))
    name = " ".join(filter(None, [message.part(segment, 5, component) for component in (2, 3, 1)]))
    return {**id_cells(chosen, [*ids, *older, *_ids(message, segment, 4)]), "patient_name": name}


def merged_ids(message: Message, segment: Segment, survivor: Record, authority: str | None) -> Record:
    """From MRG: the id that is retired in favour of the survivor's."""
    ids = _ids(message, segment, 1) or _ids(message, segment, 4)
    same_authority = PatientId.parse(survivor.get("long_patient_id") or "").authority
    retired = _chosen(ids, authority or same_authority) or _chosen(
        [i for i in ids if not (authority and i.authority)], None
    )
    others = "~".join(filter(None, [survivor.get("other_patient_ids"), *map(str, ids)]))
    return {"merged_patient_id": retired and retired.long, "other_patient_ids": others}


def person_in(message: Message, value: str) -> str:
    """A clinician's name, else their id. OBR-32 has in subcomponents what other fields have in components."""
    first = value.split(message.tilde, 1)[0]
    components = first.split(message.caret)
    parts = components[0].split(message.ampersand) if message.ampersand in components[0] else components
    number, family, given = ([part.split(message.ampersand)[0].strip('" ') for part in parts] + ["", ""])[:3]
    return message.unescape(f"{given} {family}".strip() or number)


def _ids(message: Message, segment: Segment, number: int) -> list[PatientId]:
    ids = []
    for repetition in segment[number].split(message.tilde) if number < len(segment) and segment[number] else ():
        value, _, _, authority, kind, *_ = *repetition.split(message.caret), "", "", "", ""
        if value := message.unescape(value.split(message.ampersand)[0].strip('" ')):
            named = authority.strip(message.ampersand).split(message.ampersand)[0].strip()
            ids.append(PatientId(value, named.upper(), "MR" if kind in RECORD_NUMBERS else kind))
    return ids


def _chosen(ids: list[PatientId], authority: str | None) -> PatientId | None:
    ids = [one for one in ids if one.authority == authority.upper()] if authority else ids
    return next((one for one in ids if one.kind == "MR"), ids[0] if ids else None)
