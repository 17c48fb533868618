"""A home and a snapshot that release 0.1.0 wrote open whole. released/make_fixture.py says how they were made."""

import json
import tarfile
from pathlib import Path

import pyarrow as pa
import pytest

import radevents
from browsing import opened
from conftest import Site
from radevents.ingest.contract import key_of
from radevents.labels.store import LabelStore
from radevents.lake.home import Home
from radevents.lake.parquet import read_table, write_table
from radevents.pipeline.dry_run import rehearse

pytestmark = pytest.mark.slow


def unpack(folder):
    with tarfile.open(Path(__file__).parent / "released" / "release_0_1_0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Site(folder), json.loads((folder / "expected.json").read_text())


def assert_shows(path, table, expected, columns=None):
    """The table has these rows and no others. It may have gained columns."""
    columns = columns or list(expected[0] if expected else ["*"])
    names = ", ".join(name if name == "*" else f'"{name}"' for name in columns)
    with radevents.connect(path) as connection:
        rows = connection.sql(f"select {names} from {table}").to_arrow_table().to_pylist()
    shown, wanted = (sorted(json.dumps([row[c] for c in columns], default=str) for row in r) for r in (rows, expected))
    assert shown == wanted, table


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    site, expected = unpack(tmp_path_factory.mktemp("upgraded"))
    site.run("--date", "2026-06-02")
    assert site.sql("select status, message from runs order by started_at desc limit 1")[0][0] != "failed"
    return site, expected["home"]


def test_a_released_snapshot_opens_whole(tmp_path):
    site, expected = unpack(tmp_path)
    assert site.command("snapshot", "verify", "cohort") == 0
    for table, rows in expected["snapshot"].items():
        assert_shows(site.home / "snapshots" / "cohort", table, rows)
    for form in ("omop", "csv", "brat"):
        assert site.command("snapshot", "export", "cohort", "--format", form, "--out", tmp_path / form) == 0


def test_a_released_home_opens_whole_before_any_run(tmp_path):
    site, expected = unpack(tmp_path)
    for table, rows in expected["home"].items():
        assert_shows(site.home, table, rows)
    assert site.command("status") == 0


@pytest.mark.parametrize("table", ["reports", "report_versions", "corpus_folds"])
def test_the_first_night_keeps_every_report(upgraded, table):
    site, expected = upgraded
    assert_shows(site.home, table, expected[table])


def test_the_first_night_keeps_the_record_of_runs_and_rejects(upgraded):
    site, expected = upgraded
    assert {row["run_id"] for row in expected["runs"]} < {run_id for (run_id,) in site.sql("select run_id from runs")}
    assert_shows(site.home, "rejects", expected["rejects"], ["source_file", "row", "institution"])


def test_decisions_stay_with_their_steps(upgraded):
    site, expected = upgraded
    decided = [row for row in expected["follow_ups"] if row["status"] in ("closed", "dismissed")]
    assert len(decided) == 4
    columns = ["follow_up_key", "report_key", "status", "decided_by", "decided_at"]
    assert_shows(site.home, "follow_ups where status in ('closed', 'dismissed')", decided, columns)
    query = (
        "select report_id, status.status from follow_ups status join reports using (report_key) order by 1, due_date"
    )
    assert site.sql(query) == [
        *[("R1", "closed"), ("R2", "dismissed"), ("R3", "overdue"), ("R4", "closed"), ("R4", "due")],
        *[("R5", "closed"), ("R7", "completed")],
    ]


def test_labels_still_count(upgraded):
    labels = LabelStore(Home(upgraded[0].home))
    values = {task: sorted(x.value for x in labels.current(task)) for task in ("pna", "recommendation", "certainty")}
    assert values == {
        "pna": ["none", "probable"],
        "recommendation": ["recommendation"],
        "certainty": ["probably_positive"],
    }


def test_an_upgraded_home_makes_a_snapshot_with_the_same_pseudonyms(upgraded):
    site, _ = upgraded
    assert site.command("snapshot", "create", "later") == 0
    earlier = json.loads((site.folder / "expected.json").read_text())["snapshot"]["reports"]
    assert_shows(site.home / "snapshots" / "later", "reports", earlier, ["report_key", "patient_key", "report_time"])


def test_ids_that_were_stored_as_floats_keep_their_keys(tmp_path):
    """Release 0.1.0 took 123.0 as it was written. Now it is 123, except in a home that knows it already."""
    site, expected = unpack(tmp_path)
    known = next(row for row in expected["home"]["reports"] if row["report_id"] == "R3")
    keys = {name: key_of(name.split("_")[0], known["institution"], "123.0") for name in ("report_key", "patient_key")}
    for path in site.home.glob("published/report_versions/*.parquet"):
        versions = read_table(path)
        changed = {**keys, "report_id": "123.0", "patient_id": "123.0"}
        rows = [row | changed if row["report_id"] == "R3" else row for row in versions.to_pylist()]
        write_table(path, pa.Table.from_pylist(rows, versions.schema))
    rows = [{"report_id": name, "patient_id": name, "status": "corrected", "text": "New."} for name in ("123.0", "7.0")]
    with rehearse(Home(site.home), [site.write("new.csv", rows)], known["institution"], False) as (_, connection):
        shown = connection.sql("select report_id, patient_id, report_key, patient_key from current_reports order by 1")
        old, new = shown.fetchall()
    assert (old, new[:2]) == (("123.0", "123.0", *keys.values()), ("7", "7"))


def test_the_workbench_shows_a_released_home_and_snapshot_before_any_run(browser, tmp_path):
    site, _ = unpack(tmp_path)
    for folder in (site.home, site.home / "snapshots" / "cohort"):
        with opened(browser, folder) as page:
            page.goto("/search?concept=nodule")
            patient = page.locator("a[href^='/patients']").first.get_attribute("href")
            page.locator("td.exam a").first.click()
            assert "Nodule" in page.locator("#findings").inner_text()
            assert all(page.goto(path).ok for path in (patient, "/quality", "/review"))
