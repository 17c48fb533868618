"""Find a patient under every id that they have been given, and the source files that hold them."""

import tempfile
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import duckdb

from radevents.errors import UnreadableFile, UsageError
from radevents.ingest.decoding import read_lines
from radevents.ingest.files import read_files
from radevents.ingest.forgotten import Forgotten
from radevents.ingest.patient_ids import PatientId, all_ids
from radevents.ingest.rows import CHUNK_ROWS, Rows
from radevents.lake.database import open_database
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest
from radevents.lake.schemas import PATIENT_FACTS, PATIENT_IDS
from radevents.lake.views import stored_rows
from radevents.pipeline.deliveries import Delivery, all_inbox_deliveries
from radevents.pipeline.patients import patient_links
from radevents.settings import Settings

ROWS_NAMING = """
    select distinct patient_id, long_patient_id, other_patient_ids, source_file, is_accepted from sent_ids
    where institution = $institution and (
        $value in (split_part(patient_id, '^^^', 1), long_patient_id)
        or contains('~' || other_patient_ids, '~' || $value || '^^^')
    )
"""
MERGED_WITH = """
    select if(patient_id = $id, value, patient_id) from facts
    where institution = $institution and fact = 'merged' and $id in (patient_id, value)
"""
TWO_AUTHORITIES = "two assigning authorities have given that id. Name one, as in --patient '{}'"


@dataclass
class Patient:
    """All that the home knows one person by."""

    stored_ids: set[tuple[str, str]] = field(default_factory=set)  # institution, and patient_id as the tables have it
    # Institution, an id as a feed sends it, and whether it is theirs without its authority too.
    sent_ids: list[tuple[str, PatientId, bool]] = field(default_factory=list)
    source_files: set[str] = field(default_factory=set)


def find_patient(
    connection: duckdb.DuckDBPyConnection,
    home: Home,
    manifest: Manifest,
    settings: Settings,
    institution: str,
    name: str,
) -> Patient:
    """Follow the ids that stand together in a row, merges, and the settings' links, from the id that was asked for."""
    for view, table, columns in (("sent_ids", "patient_ids", PATIENT_IDS), ("facts", "patient_facts", PATIENT_FACTS)):
        connection.execute(f"create view {view} as {stored_rows(columns, manifest.paths(home, table))}")
    links, patient = patient_links(settings).to_pylist(), Patient()
    waiting, seen = [(institution, PatientId.parse(name))], set[tuple[str, PatientId]]()
    while waiting:
        institution, wanted = waiting.pop()
        if (institution, wanted) in seen:
            continue
        rows = connection.execute(ROWS_NAMING, {"institution": institution, "value": wanted.value}).fetchall()
        holders = {(row[0], PatientId.parse(row[1])) for row in rows if row[4] and row[1] and "^^^" in row[1]}
        holders = {(stored, sent) for stored, sent in holders if sent.value == wanted.value}
        if not wanted.authority and holders:
            if not seen and len({stored for stored, _ in holders}) > 1:
                raise UsageError(TWO_AUTHORITIES.format("ID^^^" + min(sent.authority for _, sent in holders)))
            seen.add((institution, wanted))
            waiting += [(institution, sent) for stored, sent in holders if stored == wanted.value]
            if any(stored == wanted.value for stored, _ in holders):
                continue
        seen.add((institution, wanted))
        # Without its authority, the id is that of the first authority to give it.
        is_alone = all(wanted.may_be(sent) for stored, sent in holders if stored == wanted.value) and (
            (wanted.long, wanted) not in holders
        )
        patient.sent_ids.append((institution, wanted, is_alone))
        stored_ids = {wanted.value if is_alone else wanted.long}
        is_nobodys_own = not any(row[0] == wanted.value for row in rows)
        for stored, long_id, other_ids, source_file, is_accepted in rows:
            ids = all_ids(stored, long_id, other_ids)
            own_ids = ids[: len(ids) - len((other_ids or "").split("~")) * bool(other_ids)]
            matches = [one for one in ids if one in own_ids or one.is_record_number or is_nobodys_own]
            if any(wanted.may_be(one) and (is_alone or one.authority) for one in matches):
                patient.source_files.add(source_file)
                if is_accepted:
                    stored_ids.add(stored)
                    waiting += [(institution, one._replace(kind="")) for one in ids if one.is_record_number]
        for stored in stored_ids:
            patient.stored_ids.add((institution, stored))
            merged = connection.execute(MERGED_WITH, {"institution": institution, "id": stored}).fetchall()
            waiting += [(institution, PatientId.parse(other)) for (other,) in merged]
            waiting += _linked(links, institution, stored)
    return patient


def _linked(links: list[dict[str, str | None]], institution: str, patient_id: str) -> list[tuple[str, PatientId]]:
    """A link with no patient_id is that of an institution that shares its ids."""
    persons = {
        (link["patient_id"] is None, link["person"])
        for link in links
        if link["institution"] == institution and link["patient_id"] in (None, patient_id)
    }
    return [
        (link["institution"] or "", PatientId.parse(link["patient_id"] or patient_id))
        for link in links
        if (link["patient_id"] is None, link["person"]) in persons
    ]


def unstored_files_holding(
    home: Home, manifest: Manifest, settings: Settings, forgotten: Forgotten, named: set[str]
) -> set[str]:
    """Those among the files whose ids the home has no record of: set aside, not yet read, or read by release 0.1.0."""
    recorded = stored_rows(PATIENT_IDS, manifest.paths(home, "patient_ids"))
    with open_database(home.private) as connection:
        known = {name for (name,) in connection.sql(f"select distinct source_file from ({recorded})").fetchall()}
    deliveries = [Delivery(0, *file) for file in manifest.quarantined.values()]
    deliveries += [delivery for delivery in all_inbox_deliveries(home, settings) if delivery.name not in known]
    with tempfile.TemporaryDirectory(dir=home.runs) as scratch:
        return {
            delivery.name
            for delivery in deliveries
            if delivery.name not in named and _holds(delivery, settings, forgotten, Path(scratch))
        }


def _holds(delivery: Delivery, settings: Settings, forgotten: Forgotten, scratch: Path) -> bool:
    paths, source = (
        [path for path in map(Path, delivery.paths) if path.is_file()],
        settings.source(delivery.institution),
    )
    if not paths:
        return False
    try:
        return any(_has_row(rows, delivery.institution, forgotten) for rows in read_files(paths, source, scratch))
    except UnreadableFile:
        pass
    try:
        lines = read_lines(paths[0], source)
        blocks = iter(lambda: "".join(islice(lines, CHUNK_ROWS)), "")
        return any(forgotten.stands_in(delivery.institution, block) for block in blocks)
    except (UnreadableFile, OSError):
        return False


def _has_row(rows: Rows, sender: str, forgotten: Forgotten) -> bool:
    names = ("institution", "patient_id", "long_patient_id", "other_patient_ids", "report_id")
    columns = [
        [cell and cell.strip() for cell in rows.columns.get(name) or [None] * len(rows.numbers)] for name in names
    ]
    return any(
        forgotten.holds(institution or sender, all_ids(patient_id, long_id, other_ids), report_id)
        for institution, patient_id, long_id, other_ids, report_id in set(zip(*columns, strict=True))
    )
