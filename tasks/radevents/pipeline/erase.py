"""Step: carry out requests to forget a patient, in every file of the home, old versions included.

This is the one thing that changes a stored file. A request stays until a run has published, so that a run that is
killed half-way is finished by the next.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from radevents.ingest.contract import key_of
from radevents.ingest.forgotten import Forgotten
from radevents.lake.database import open_database, parquet
from radevents.lake.home import Home, replacing
from radevents.lake.journal import Journal, now
from radevents.lake.manifest import read_manifest
from radevents.lake.parquet import read_table, write_table
from radevents.lake.schemas import REPORT_VERSIONS
from radevents.lake.site_tables import empty_site_tables
from radevents.lake.views import stored_rows
from radevents.lake.warehouse import PRIVATE_TABLES
from radevents.pipeline.patient_search import find_patient, unstored_files_holding
from radevents.pipeline.run import Run
from radevents.pipeline.state import Erasure
from radevents.settings import read_settings

Request = dict[str, list[str]]  # what to erase, and the source files that hold the patient


def request(home: Home, institution: str, patient_id: str) -> Request:
    """Find all that is the patient's, under every id that a feed or the settings give them, and keep them out."""
    manifest, settings = read_manifest(home), read_settings(home.settings)
    with open_database(home.private) as connection:
        patient = find_patient(connection, home, manifest, settings, institution, patient_id)
        ids = sorted(patient.stored_ids)
        connection.register("ids", pa.table(list(zip(*ids, strict=True)), ["institution", "patient_id"]))
        versions = stored_rows(REPORT_VERSIONS.columns, manifest.paths(home, "report_versions"))
        columns = {
            name: REPORT_VERSIONS.columns[name]
            for name in ("report_key", "revision", "institution", "patient_id", "patient_key")
        }
        shards = stored_rows(columns, sorted(home.published.glob("reports/[!.]*.parquet")))
        their_rows = "semi join ids using (institution, patient_id)"
        theirs = connection.execute(
            f"select report_key, institution, report_id, source_file from ({versions}) {their_rows}"
        ).fetchall()
        stored = connection.execute(f"select report_key, revision, patient_key from ({shards}) {their_rows}").fetchall()
        # A report that was corrected over to another patient is that patient's now.
        others = connection.execute(
            f"""
            select report_key from ({versions})
            where report_key in (select unnest(?::varchar[])) and patient_id is not null
            group by report_key
            having max_by((institution, patient_id), (revision, file_no, "row"))
                not in (select (institution, patient_id) from ids)
            """,
            [[key for key, *_ in theirs]],
        ).fetchall()
    reports = {row[:3] for row in theirs if (row[0],) not in others}
    marker = Forgotten(home.secret())
    marks = [mark for place, one, is_alone in patient.sent_ids for mark in marker.marks_of(place, one, is_alone)]
    marks += [marker.mark("report", *row[1:]) for row in reports]
    marks += [marker.mark("institution", name, "") for name, _ in ids]
    forgotten, keys = Forgotten(marker.secret, marks), sorted(key for key, _, _ in reports)
    refused = {
        row["source_file"]
        for path in manifest.paths(home, "refused_rows")
        for row in read_table(path).to_pylist()
        if _is_theirs(row, forgotten, keys)
    }
    files = {row[3] for row in theirs} | refused | patient.source_files
    wanted: Request = {
        "marks": marks,
        "report_keys": keys,
        "revisions": [f"{key} {revision}" for key, revision, _ in stored],
        "patient_keys": sorted({key for _, _, key in stored} | {key_of("patient", *pair) for pair in ids}),
        "source_files": sorted(files | unstored_files_holding(home, manifest, settings, forgotten, files)),
    }
    path = home.requests / f"{marks[0]}.json"
    if path.exists():  # an erasure that was stopped has already removed the rows by which the rest was found
        for name, values in json.loads(path.read_text(encoding="utf-8")).items():
            wanted[name] = list(dict.fromkeys([*wanted.get(name, []), *values]))
    with replacing(path) as draft:
        draft.write_text(json.dumps(wanted), encoding="utf-8")
    return wanted


def execute(run: Run) -> None:
    """Carry out every request that is waiting."""
    home, paths = run.home, sorted(run.home.requests.glob("[!.]*.json"))
    for wanted in (json.loads(path.read_text(encoding="utf-8")) for path in paths):
        Journal(home, "forgotten").append([{"marks": wanted["marks"], "at": now()}])
        for folder in home.runs.iterdir():
            if folder != run.folder:
                shutil.rmtree(folder, ignore_errors=True)
        for draft in [*home.published.rglob(".draft-*"), *home.private.glob("*/.draft-*")]:
            draft.unlink()
        empty_site_tables(home)
        _erase_refused(home, Forgotten(home.secret(), wanted["marks"]), wanted)
        tables = (name for name in PRIVATE_TABLES if name != "refused_rows")
        private = [path for name in tables for path in home.private.glob(f"{name}/*.parquet")]
        with open_database(run.folder) as connection:
            for path in [*home.published.rglob("*.parquet"), *private]:
                _erase_rows(connection, path, wanted)
        for folder in (home.private / "journal").iterdir():
            Journal(home, folder.name).erase(lambda record, wanted=wanted: _is_about(record, wanted))  # type: ignore[misc]
    run.save(Erasure([path.name for path in paths]))


def _is_about(record: dict[str, Any], wanted: dict[str, Any]) -> bool:
    about = record.get("report", record)
    return about.get("report_key") in wanted["report_keys"] or about.get("patient_key") in wanted["patient_keys"]


def _erase_rows(connection: duckdb.DuckDBPyConnection, path: Path, wanted: dict[str, Any]) -> None:
    names = set(pq.read_schema(path).names)
    tests = {"report_keys": "report_key", "patient_keys": "patient_key", "revisions": "report_key || ' ' || revision"}
    needs = {"report_keys": {"report_key"}, "patient_keys": {"patient_key"}, "revisions": {"report_key", "revision"}}
    used = [key for key in tests if needs[key] <= names and wanted[key]]
    if used:
        condition = " or ".join(f"list_contains(${key}, {tests[key]})" for key in used)
        query = f"select file_row_number from {parquet([path], ', file_row_number = true')} where {condition}"
        if gone := {row for (row,) in connection.execute(query, {key: wanted[key] for key in used}).fetchall()}:
            rows = read_table(path)
            write_table(path, rows.filter(pa.array([number not in gone for number in range(len(rows))])))


def _is_theirs(refused: dict[str, Any], forgotten: Forgotten, report_keys: list[str]) -> bool:
    if refused["report_key"] in report_keys and refused["patient_id"] is None:
        return True
    return forgotten.holds_refused(refused["institution"], refused["patient_id"], refused["sent"])


def _erase_refused(home: Home, forgotten: Forgotten, wanted: dict[str, Any]) -> None:
    gone = set()
    for path in home.private.glob("refused_rows/*.parquet"):
        rows = read_table(path)
        is_theirs = [_is_theirs(row, forgotten, wanted["report_keys"]) for row in rows.to_pylist()]
        if any(is_theirs):
            gone |= {(row["file_key"], row["line"]) for row in rows.filter(pa.array(is_theirs)).to_pylist()}
            write_table(path, rows.filter(pa.array([not theirs for theirs in is_theirs])))
    for path in home.published.glob("rejects/*.parquet") if gone else ():
        rows = read_table(path)
        write_table(
            path, rows.filter(pa.array([(r["file_key"], r["row"]) not in gone for r in rows.to_pylist()], pa.bool_()))
        )
