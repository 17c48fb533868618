"""Recognise patients who were erased, without keeping their ids: only keyed hashes of them, called marks, are kept."""

import hmac
import json
import re
from collections.abc import Collection, Sequence

from radevents.ingest.patient_ids import PatientId, all_ids

# An id or an institution's name may be a word, or a whole cell with spaces and slashes in it.
TOKENS = re.compile(r"[\w.-]+"), re.compile(r"""[^\t\r\n,;|^~"']+""")
REASON = "the patient was forgotten"


class Forgotten:
    """The marks of the patients who are kept out of a home."""

    def __init__(self, secret: bytes = b"", marks: Collection[str] = ()) -> None:
        self.secret, self.marks = secret, frozenset(marks)

    def mark(self, kind: str, institution: str, value: str) -> str:
        """The mark of an institution's name, or of one of its ids for a patient or a report."""
        return hmac.digest(
            self.secret, f"{kind}\x1f{institution}\x1f{value}".encode("utf-8", "replace"), "sha256"
        ).hex()[:32]

    def marks_of(self, institution: str, patient: PatientId, is_alone: bool) -> list[str]:
        """The marks for an id. `is_alone` is false when, without its authority, it would be another patient's."""
        marks = [self.mark("patient", institution, patient.long)]
        if patient.authority and is_alone:
            marks += [
                self.mark("patient", institution, patient.value),
                self.mark(patient.scheme, institution, patient.value),
            ]
        return marks

    def holds(self, institution: str, ids: Sequence[PatientId], report_id: str | None, sent: str | None = None) -> bool:
        """Whether a row is a forgotten patient's. A refused row that names no patient is searched word by word."""
        if not self.marks:
            return False
        if ids:
            return any(self._has(institution, one) for one in ids if one is ids[0] or one.is_record_number)
        cells = json.loads(sent)["cells"] if sent else {}
        if report_id and self.mark("report", institution, report_id) in self.marks:
            return True
        return self.stands_in(institution, "\n".join(filter(None, cells.values())))

    def holds_refused(self, institution: str, patient_id: str | None, sent: str) -> bool:
        """The same, for a row that was stored as it was sent."""
        cells = json.loads(sent)["cells"]
        ids = all_ids(patient_id, cells.get("long_patient_id"), cells.get("other_patient_ids"))
        return self.holds(institution, ids, None, sent)

    def stands_in(self, institution: str, text: str) -> bool:
        """Whether an id of theirs is among the words of a text that could not be read as rows."""
        words = {word.strip() for token in TOKENS for word in token.findall(text)}
        places = {institution, *(word for word in words if self.mark("institution", word, "") in self.marks)}
        return any(
            self.mark(kind, place, word) in self.marks
            for kind in ("patient", "report")
            for word in words
            for place in places
        )

    def _has(self, institution: str, patient: PatientId) -> bool:
        if self.mark("patient", institution, patient.long) in self.marks:
            return True
        # The bare id counts, unless it was forgotten under another authority.
        return (
            bool(patient.authority)
            and self.mark("patient", institution, patient.value) in self.marks
            and self.mark(patient.scheme, institution, patient.value) not in self.marks
        )
