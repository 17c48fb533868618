"""Recognise patients who were erased, without keeping their ids."""

import hmac
import re
from collections.abc import Collection

TOKEN = re.compile(r"[\w.-]+")
REASON = "the patient was forgotten"


class Forgotten:
    def __init__(self, secret: bytes = b"", marks: Collection[str] = ()) -> None:
        self.secret, self.marks = secret, frozenset(marks)

    def mark(self, kind: str, institution: str, value: str) -> str:
        return hmac.digest(
            self.secret, f"{kind}\x1f{institution}\x1f{value}".encode("utf-8", "replace"), "sha256"
        ).hex()[:32]

    def holds(self, institution: str, patient_id: str | None, report_id: str | None, unread: str | None = None) -> bool:
        """What could not be read as a row is searched for the ids, word by word."""
        if not self.marks:
            return False
        ids = [("patient", patient_id), *[("report", report_id)] * (patient_id is None)]
        ids += [(kind, word) for word in set(TOKEN.findall(unread or "")) for kind in ("patient", "report")]
        return any(self.mark(kind, institution, value) in self.marks for kind, value in ids if value)
