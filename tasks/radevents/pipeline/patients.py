"""Which ids mean one person, and what the feeds have said of that person.

Settings link ids across institutions. Within one, an id belongs to the first authority that gave it, and the same id
from another authority is written in full, as 777^^^SOUTH. Of two record numbers that come in either order, the
one that came first counts. A merge gives a retired id's reports to the survivor. Merges,
deaths and what Patient resources say are kept in the private table `patient_facts`.
"""

from collections.abc import Iterable
from pathlib import Path

import duckdb
import pyarrow as pa

from radevents.errors import UsageError
from radevents.ingest.contract import WHOLE_FLOAT
from radevents.ingest.patient_ids import PatientId
from radevents.ingest.small_tables import read_small_table
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest
from radevents.lake.schemas import PATIENT_FACTS, PATIENT_IDS, REPORT_VERSIONS
from radevents.lake.views import stored_rows
from radevents.settings import Settings
from radevents.tables import TEXT

LINKS = pa.schema([("institution", TEXT), ("patient_id", TEXT), ("person", TEXT)])
COLUMNS = ("institution", "patientid", "personid")
SQL = {path.stem: path.read_text(encoding="utf-8") for path in Path(__file__).with_name("sql").glob("*.sql")}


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


def define_patients(connection: duckdb.DuckDBPyConnection, home: Home, parent: Manifest) -> None:
    """Make `usable` (tonight's accepted rows, with their patients' ids resolved), `patients` and `changed_patients`."""
    connection.execute(SQL["long_ids"])
    _create(
        connection, "resolved_ids", ("institution", "long_id", "patient_id"), _resolved_ids(connection, home, parent)
    )
    connection.execute(
        f"create view earlier_facts as {stored_rows(PATIENT_FACTS, parent.paths(home, 'patient_facts'))}"
    )
    connection.execute(SQL["usable_rows"] + SQL["new_facts"])
    _create(
        connection,
        "merges",
        ("institution", "patient_id", "surviving_id"),
        survivors(connection.sql(SQL["merges"]).fetchall()),
    )
    connection.execute(SQL["patients"])


def survivors(merges: Iterable[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """From merges in order (institution, survivor, retired id) to (institution, retired id, its last survivor)."""
    merged_into: dict[tuple[str, str], str] = {}

    def chain(institution: str, patient_id: str) -> list[str]:
        ids = [patient_id]
        while (institution, ids[-1]) in merged_into:
            ids.append(merged_into[institution, ids[-1]])
        return ids

    for institution, survivor, retired in merges:
        if retired in chain(institution, survivor):  # a merge is turned round
            del merged_into[institution, survivor]
        merged_into[institution, retired] = survivor
    return [(*retired, chain(*retired)[-1]) for retired in merged_into]


def _resolved_ids(connection: duckdb.DuckDBPyConnection, home: Home, parent: Manifest) -> list[tuple[str, str, str]]:
    """The patient_id for each long id of tonight. One that the home knows keeps what it was given."""
    sent = connection.sql("select institution, long_id from long_ids order by arrival, long_id").fetchall()
    if not sent:
        return []
    stored = stored_rows(PATIENT_IDS, parent.paths(home, "patient_ids"))
    connection.execute(f"create view earlier_ids as from ({stored}) where is_accepted; {SQL['swapped_ids']}")
    swapped = {row[:2]: row[2] for row in connection.sql("from swapped_ids order by all").fetchall()}
    earlier = """
        select distinct institution, long_patient_id, patient_id
        from (select *, split_part(long_patient_id, '^^^', 1) as value from earlier_ids)
        semi join (
            select institution, value from long_ids
            union select institution, split_part(other_id, '^^^', 1) from swapped_ids
        ) using (institution, value)
    """
    if any(WHOLE_FLOAT.fullmatch(long_id) for _, long_id in sent):  # release 0.1.0 stored 123.0 as it was written
        versions = stored_rows(REPORT_VERSIONS.columns, parent.paths(home, "report_versions"))
        earlier += f"""
            union select institution, patient_id, patient_id from ({versions})
            where (institution, patient_id) in (select (institution, long_id) from long_ids)
        """
    known = {
        (institution, long_id): patient_id for institution, long_id, patient_id in connection.sql(earlier).fetchall()
    }
    taken = {(key[0], patient_id, PatientId.parse(key[1]).scheme) for key, patient_id in known.items()}
    for institution, long_id in sent:
        patient = PatientId.parse(long_id)
        if (institution, long_id) in known:
            continue
        if (other := (institution, swapped.get((institution, long_id)))) in known:
            known[institution, long_id] = known[other]
        elif not patient.authority:
            known[institution, long_id] = number[1] if (number := WHOLE_FLOAT.fullmatch(long_id)) else long_id
        else:
            known[institution, long_id] = (
                long_id if (institution, patient.value, patient.scheme) in taken else patient.value
            )
            taken.add((institution, patient.value, patient.scheme))
    return [(*key, known[key]) for key in sent]


def _create(
    connection: duckdb.DuckDBPyConnection, name: str, columns: tuple[str, ...], rows: list[tuple[str, str, str]]
) -> None:
    arrays = {column: pa.array([row[at] for row in rows], TEXT) for at, column in enumerate(columns)}
    connection.from_arrow(pa.table(arrays)).create(name)
