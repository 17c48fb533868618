"""A patient's id together with the authority that gave it, written as HL7 writes it: 777^^^NORTH^MR."""

from collections.abc import Iterable
from typing import NamedTuple

from radevents.ingest.rows import Record

BEFORE_AUTHORITY = "^^^"


class PatientId(NamedTuple):
    """One of the ids that a feed gives a patient."""

    value: str
    authority: str = ""
    kind: str = ""  # MR for a record number, another code of HL7 table 0203, or nothing

    @classmethod
    def parse(cls, written: str) -> "PatientId":
        """The id that `str` or `long` wrote."""
        value, _, rest = written.partition(BEFORE_AUTHORITY)
        return cls(value, *rest.split("^")[:2])

    def __str__(self) -> str:
        return f"{self.value}{BEFORE_AUTHORITY}{self.authority}^{self.kind}"

    @property
    def long(self) -> str:
        """With its authority, where it has one."""
        return f"{self.value}{BEFORE_AUTHORITY}{self.authority}" if self.authority else self.value

    @property
    def scheme(self) -> str:
        """HL7 names an authority and FHIR gives its address, so only two of one scheme can be seen to differ."""
        if not self.authority:
            return ""
        return "server" if self.authority.endswith("/Patient") else "address" if ":" in self.authority else "name"

    @property
    def is_record_number(self) -> bool:
        """Whether another feed may use it as the patient's id."""
        return self.kind in ("", "MR")

    def may_be(self, other: "PatientId") -> bool:
        """Whether the two have one value, and nothing says that different authorities gave it."""
        return self.value == other.value and (self.scheme != other.scheme or self.authority == other.authority)


def id_cells(chosen: PatientId | None, ids: Iterable[PatientId]) -> Record:
    """The cells of a row whose patient goes by the chosen id, and is also known by the others."""
    others = "~".join([str(one) for one in ids if one is not chosen and one.value])
    long_id = chosen.long if chosen and chosen.authority else None
    return {"patient_id": chosen and chosen.value, "long_patient_id": long_id, "other_patient_ids": others or None}


def all_ids(patient_id: str | None, long_id: str | None, other_ids: str | None) -> list[PatientId]:
    """The ids in a row's three cells for them. The one that it goes by comes first."""
    written = [long_id, patient_id] if long_id and BEFORE_AUTHORITY not in long_id else [long_id or patient_id]
    return [PatientId.parse(one) for one in [*written, *(other_ids or "").split("~")] if one]
