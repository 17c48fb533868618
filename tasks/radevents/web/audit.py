"""The audit log: who signed in, opened which patient and exported what. It holds keys, and no text or record number."""

from collections.abc import Iterable

from radevents.lake.home import Home
from radevents.lake.journal import Journal, now

COLUMNS = ("at", "who", "action", "patient_key", "report_key")


def audit(
    home: Home, who: str, action: str, subjects: Iterable[tuple[str | None, str | None]] = ((None, None),)
) -> None:
    """Add a line for each pair of patient_key and report_key."""
    at = now()
    Journal(home, "audit").log(dict(zip(COLUMNS, (at, who, action, *keys), strict=True)) for keys in subjects)
