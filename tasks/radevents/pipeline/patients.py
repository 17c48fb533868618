"""Which ids of different institutions mean one person."""

import csv
from pathlib import Path

import pyarrow as pa

from radevents.errors import UnreadableFile, UsageError
from radevents.ingest.decoding import read_lines
from radevents.ingest.delimited import SEPARATORS
from radevents.ingest.vocabulary import plain
from radevents.settings import Settings, Source
from radevents.tables import TEXT

LINKS = pa.schema([("institution", TEXT), ("patient_id", TEXT), ("person", TEXT)])
CROSSWALK_COLUMNS = ("institution", "patientid", "personid")


def patient_links(settings: Settings) -> pa.Table:
    """A row with no patient_id names the group whose ids the whole institution shares."""
    links: dict[tuple[str, str | None], str] = {
        (name, None): group for name, group in settings.shared_patient_ids.items()
    }
    if settings.crosswalk:
        try:
            links |= _crosswalk(settings.crosswalk)
        except (UnreadableFile, csv.Error) as problem:
            raise UsageError(f"{settings.crosswalk}: {problem}") from None
    rows = sorted(((*key, person) for key, person in links.items()), key=str)
    return pa.Table.from_pylist([dict(zip(LINKS.names, row, strict=True)) for row in rows], LINKS)


def _crosswalk(path: Path) -> dict[tuple[str, str | None], str]:
    lines = list(read_lines(path, Source()))
    for separator in SEPARATORS:
        rows = ((n, row) for n, row in enumerate(csv.reader(lines, delimiter=separator), 1) if "".join(row).strip())
        header = next((names for _, row in rows if set(CROSSWALK_COLUMNS) <= set(names := [*map(plain, row)])), None)
        if header is None:
            continue
        people: dict[tuple[str, str | None], str] = {}
        for number, row in rows:
            cells = dict(zip(header, map(str.strip, row), strict=False))
            institution, patient, person = (cells.get(column, "") for column in CROSSWALK_COLUMNS)
            if not (institution and patient and person):
                raise UnreadableFile(f"row {number} has an empty cell")
            if people.setdefault((institution, patient), person) != person:
                raise UnreadableFile(f"row {number} gives a patient a second person_id")
        return people
    raise UnreadableFile("a crosswalk needs the columns institution, patient_id and person_id")
