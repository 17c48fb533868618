"""Recognise patients who were erased, without keeping their ids."""

import hmac
import json
import re
from collections.abc import Collection

# An id or an institution's name may be a word, or a whole cell with spaces and slashes in it.
TOKENS = re.compile(r"[\w.-]+"), re.compile(r"""[^\t\r\n,;|^~"']+""")
REASON = "the patient was forgotten"


class Forgotten:
    def __init__(self, secret: bytes = b"", marks: Collection[str] = ()) -> None:
        self.secret, self.marks = secret, frozenset(marks)

    def mark(self, kind: str, institution: str, value: str) -> str:
        return hmac.digest(
            self.secret, f"{kind}\x1f{institution}\x1f{value}".encode("utf-8", "replace"), "sha256"
        ).hex()[:32]

    def holds(self, institution: str, patient_id: str | None, report_id: str | None, sent: str | None = None) -> bool:
        """The cells of a refused row that names no patient are searched for the ids, word by word."""
        if not self.marks:
            return False
        if patient_id:
            return self.mark("patient", institution, patient_id) in self.marks
        unread = "\n".join(filter(None, json.loads(sent)["cells"].values())) if sent else ""
        words = {word.strip() for token in TOKENS for word in token.findall(unread)}
        places = {institution, *(word for word in words if self.mark("institution", word, "") in self.marks)}
        ids = [("report", report_id), *((kind, word) for word in words for kind in ("patient", "report"))]
        return any(self.mark(kind, place, value) in self.marks for kind, value in ids if value for place in places)
