"""Which ids of different institutions mean one person."""

import pyarrow as pa

from radevents.errors import UsageError
from radevents.ingest.small_tables import read_small_table
from radevents.settings import Settings
from radevents.tables import TEXT

LINKS = pa.schema([("institution", TEXT), ("patient_id", TEXT), ("person", TEXT)])
COLUMNS = ("institution", "patientid", "personid")


def patient_links(settings: Settings) -> pa.Table:
    """A row with no patient_id names the group whose ids the whole institution shares."""
    links: dict[tuple[str, str | None], str] = {(n, None): group for n, group in settings.shared_patient_ids.items()}
    if path := settings.crosswalk:
        for line, cells in read_small_table(path, set(COLUMNS).issubset, "institution, patient_id and person_id"):
            institution, patient, person = (cells.get(column, "") for column in COLUMNS)
            if not (institution and patient and person):
                raise UsageError(f"{path}:{line}: a cell is empty")
            if links.setdefault((institution, patient), person) != person:
                raise UsageError(f"{path}:{line}: a patient is given a second person_id")
    rows = sorted(((*key, person) for key, person in links.items()), key=str)
    return pa.Table.from_pylist([dict(zip(LINKS.names, row, strict=True)) for row in rows], LINKS)
