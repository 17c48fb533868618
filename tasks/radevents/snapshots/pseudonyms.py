"""What the site's key decides: pseudonyms, and how far each patient's dates move."""

import hmac
from dataclasses import dataclass, field
from datetime import timedelta

# More than a month, so that a month alone changes too, and less than a year, so that a day and month do.
FEWEST_DAYS, MOST_DAYS = 32, 334
PREFIXES = {"institution": "site_", "department": "unit_", "annotator": "annotator_", "staff": "staff_"}
# Letters only, so that no pseudonym can hold someone's number by chance.
LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")


@dataclass(frozen=True)
class Key:
    """The site's secret. Every snapshot made with it gives a patient the same pseudonym and shift."""

    secret: bytes = field(repr=False)

    def _digest(self, *parts: str) -> str:
        return hmac.digest(self.secret, "\x1f".join(("snapshot", *parts)).encode(), "sha256").hex()

    def pseudonym(self, kind: str, value: str | None) -> str | None:
        """A keyed hash of a value. The same value of another kind gets another."""
        if value is None:
            return None
        return PREFIXES.get(kind, "") + self._digest(kind, value)[: 10 if kind in PREFIXES else 20].translate(LETTERS)

    def shift(self, patient_key: str | None, report_key: str | None) -> timedelta:
        """A report with no patient moves by itself."""
        number = int(self._digest("shift", patient_key or report_key or ""), 16)
        return -timedelta(FEWEST_DAYS + number % (MOST_DAYS - FEWEST_DAYS + 1))
