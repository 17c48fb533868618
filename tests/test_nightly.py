"""What the warehouse holds after several nights."""

import json
import os
import subprocess
import sys

import duckdb
import pytest

import radevents
from conftest import Site
from radevents.extractors import EXTRACTORS

ADVICE = "FINDINGS: Left lung nodule.\nIMPRESSION: Recommend chest CT in 6 months."


def report(number, text=ADVICE, **columns):
    return {"report_id": str(number), "patient_id": f"p{number}", "modality": "CT", "text": text, **columns}


@pytest.mark.slow
def test_nights_add_up_to_one_run_of_everything(site, tmp_path):
    first = site.write("first.csv", [report(1), report(2), report(3), report(4, ""), report(5)])
    second = site.write(
        "second.csv",
        [
            report(1, "Clear lungs.", status="corrected", modality="CR"),
            report(2, "", status="withdrawn"),
            report(3, "Someone else.", patient_id="p9"),
            report(6),
        ],
    )
    assert site.run(first) == 0
    before, reader = site.tables(), radevents.connect(site.home)
    assert site.run(first) == 0
    assert site.tables() == before
    with duckdb.connect(site.home / "warehouse.duckdb", read_only=True):
        assert site.run(second) == 0
    assert reader.sql("select count(*) from recommendations").fetchall() == [(4,)]
    assert site.sql("select report_id from reports semi join recommendations using (report_key) order by 1") == [
        ("3",),
        ("5",),
        ("6",),
    ]
    assert site.sql('select source_file, "row" from rejects order by 1') == [("first.csv", 5), ("second.csv", 4)]
    assert site.sql("select rows_loaded, rows_duplicate, rows_rejected from runs order by started_at") == [
        (4, 0, 1),
        (0, 4, 1),
        (3, 0, 1),
    ]
    counted = (
        "select modality, reports, reports_with_recommendation_balanced, time_entities_high_recall from modality_stats"
    )
    assert site.sql(f"{counted} order by 1") == [("CR", 1, 0, 0), ("CT", 3, 3, 3)]

    at_once = Site(tmp_path / "[odd] it's {{ a=b }}")
    assert at_once.run(first, second) == 0
    assert {**at_once.tables(), "corpus_folds": None} == {**site.tables(), "corpus_folds": None}


@pytest.mark.slow
def test_collections_and_folds_hold_as_the_corpus_grows(site):
    rows = [report(n, f"Finding {n}.", patient_id=str(n % 400), modality="MG" if n < 50 else "CT") for n in range(2300)]
    site.configure("shard_reports = 500")
    assert site.run(site.write("a.csv", rows[:1500])) == 0
    before = site.sql("from corpus_folds")
    assert site.run(site.write("b.csv", [*rows[1500:], {**rows[99], "text": "Corrected."}])) == 0
    assert set(before) < set(site.sql("from corpus_folds"))
    sizes = site.sql("select collection, count(*) from corpus_folds group by 1 order by 1")
    assert sizes == [(1, 1000), (2, 1000), (3, 250), (None, 50)]
    pairs = "select count(distinct fold), count(distinct (patient_key, fold))"
    pairs += " from reports join corpus_folds using (report_key)"
    assert site.sql(pairs) == [(5, 400)]


@pytest.mark.slow
def test_patients_are_apart_until_the_settings_join_them(site):
    rows = [report(1, institution=name, patient_id=patient) for name, patient in zip("abcd", "1119", strict=True)]
    assert site.run(site.write("a.csv", rows)) == 0
    people = "select string_agg(institution, '' order by institution) from reports group by patient_key order by 1"
    assert len(site.sql(people)) == 4
    (site.home / "links.csv").write_text("Institution;Patient ID;Person ID\nc;1;x\nd;9;x\n")
    site.configure('crosswalk = "links.csv"\nsources.a.patient_ids = "region"\nsources.b.patient_ids = "region"')
    assert site.run() == 0
    assert site.sql(people) == [("ab",), ("cd",)]
    assert site.sql("select count(distinct patient_key) from recommendations") == [(2,)]


@pytest.mark.slow
def test_new_rules_replace_the_old_only_when_history_is_whole(site):
    site.configure("shard_reports = 1")
    assert site.run(site.write("a.csv", [report(n, "Recommend MRI.") for n in range(2)])) == 0
    sections = {path: path.stat().st_mtime_ns for path in site.home.glob("published/extracted/sections-*/*/*")}
    rules = (EXTRACTORS["recommendations"].folder / "rules.toml").read_text()
    (site.home / "ours.toml").write_text(rules.replace("days = 30", "days = 25"))
    site.configure('backfill_reports = 1\nrecommendations.rules = "ours.toml"')
    assert site.run(site.write("b.csv", [report(2, "Recommend MRI.")])) == 0
    assert site.sql("select interval_days from recommendations") == [(30,)] * 3
    assert site.run() == 0
    assert site.sql("select interval_days from recommendations") == [(25,)] * 3
    assert site.sql("select reports from modality_stats") == [(3,)]
    assert sections
    assert all(path.stat().st_mtime_ns == written for path, written in sections.items())


@pytest.mark.slow
def test_old_files_go_after_seven_days_and_a_moved_home_is_mended(site):
    assert site.run(site.write("home/inbox/north/a.csv", [report(1)]).parent / "a.csv") == 0
    assert site.run() == 0
    before = site.tables()
    for path in site.home.rglob("*"):
        os.utime(path, (0, 0))
    site.home = site.home.rename(site.folder / "moved")
    assert site.run() == 0
    assert site.tables() == before
    assert len(list(site.home.glob("published/runs/*"))) == 2
    assert site.sql("select institution from reports") == [("north",)]


def test_a_home_of_a_newer_format_is_left_alone(site, capsys):
    assert site.run() == 0
    [path] = site.home.glob("private/manifests/*")
    path.write_text(json.dumps({"format_version": 99}))
    assert site.run() == 1
    assert "newer radevents" in capsys.readouterr().err


def test_every_table_and_column_has_a_comment(demo):
    for catalog in ("duckdb_views()", "duckdb_columns()"):
        comments = demo.sql(f"select comment from {catalog} where database_name = 'warehouse'")
        assert len(comments) > 8
        assert all(comment for (comment,) in comments)


def test_the_warehouse_is_read_only_private_and_needs_only_the_published_half(demo):
    with pytest.raises(duckdb.Error, match="read-only"):
        demo.sql("create table mine as select 1")
    assert demo.sql("from duckdb_views() where not internal and sql like '%/private/%'") == []
    assert all(path.stat().st_mode & 0o077 == 0 for path in (demo.home, *demo.home.glob("*/")))


def test_the_python_interface_loads_no_platform():
    code = "import radevents, sys; radevents.extract(['a'])"
    code += "; print({'airflow', 'dbt', 'great_expectations'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.slow
def test_a_row_that_corrects_only_the_sex_or_birth_date_counts(site):
    row = {"report_id": "1", "patient_id": "p", "report_time": "2026-01-05", "text": "No fracture."}
    nights = [("", "", None, None), ("M", "2005-03-01", "M", 20), ("F", "1950-03-01", "F", 75)]
    for number, (sex, born, *shown) in enumerate(nights):
        assert site.run(site.write(f"{number}.csv", [{**row, "sex": sex, "birth_date": born}])) == 0
        assert site.sql("select sex, age_years from reports") == [tuple(shown)]
    assert site.run(site.folder / "1.csv") == 0
    assert site.sql("select sex, age_years from reports") == [("F", 75)]
