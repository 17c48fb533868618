"""Replays, dry runs, forgetting, compaction and monitors."""

import json
from datetime import date, timedelta

import duckdb
import pyarrow.parquet as pq
import pytest

import radevents
from radevents.lake.dbt_catalog import dbt_models
from radevents.pipeline import compact


@pytest.mark.slow
def test_a_dry_run_stores_nothing_and_a_replay_needs_no_file(site, capsys):
    rows = [{"Accession": n, "status": status, "text": "Clear."} for n, status in enumerate(["F", "9", "9"])]
    rows += [{"Accession": 2, "status": "F", "text": "Newer."}, {"Accession": 4, "status": "9", "text": "Alone."}]
    path = site.write("a.csv", rows)
    assert site.run("--dry-run", path) == 0
    said = capsys.readouterr().out
    assert all(words in said for words in ("Accession", "status has an unknown code"))
    assert not site.home.exists()

    (site.folder / "texts").mkdir()
    (site.folder / "texts" / "r9.txt").write_text("Nodule.")
    kept = site.write("home/inbox/b.csv", [{"Accession": 3, "status": s, "text": "Clear."} for s in "9P"])
    later = site.write("c.csv", [{"Accession": n, "text": "Newer."} for n in (1, 3)])
    assert site.run(path, kept, later, site.folder / "texts") == 0
    path.unlink()
    site.configure('sources.default.codes.status.9 = "final"')
    assert site.run("--replay") == 0
    texts = {"0": "Clear.", "1": "Newer.", "2": "Newer.", "3": "Newer.", "4": "Alone.", "r9": "Nodule."}
    assert dict(site.sql("select report_id, text from reports")) == texts
    assert site.sql("from rejects") == []
    assert site.run(later) == 0
    assert dict(site.sql("select report_id, text from reports")) == texts


@pytest.mark.slow
def test_a_file_that_is_being_written_waits(site):
    path = site.write("home/inbox/a.csv", [{"report_id": "1", "text": "One."}])
    with path.open("a") as file:
        file.write("2,Half a rep")
        file.flush()
        assert site.run() == 0
        file.write("ort.\n")
    assert site.sql("from reports") == []
    assert site.run() == 0
    assert site.sql("select text from reports order by 1") == [("Half a report.",), ("One.",)]


def everything_in(home):
    files = (path for path in home.rglob("*") if path.is_file() and "inbox" not in path.parts)
    for path in files:
        yield str(pq.ParquetFile(path).read().to_pylist()) if path.suffix == ".parquet" else path.read_text("latin-1")


@pytest.mark.slow
def test_a_forgotten_patient_is_in_no_file_and_stays_out(site, capsys):
    theirs = {"patient_id": "ZZ9001", "patient_name": "Zebulon", "exam": "XR chest", "report_time": "2026-01-01"}
    rows = [
        {**theirs, "report_id": "ZZ1", "text": "Zebulon has a nodule. Recommend chest CT."},
        {**theirs, "report_id": "ZZ1", "text": "Zebulon has a mass. Recommend chest CT.", "status": "corrected"},
        {**theirs, "report_id": "ZZ2", "text": "Zebulon again.", "status": "unheard of"},
        {**theirs, "report_id": "moved", "text": "Zebulon, by mistake."},
        {"report_id": "moved", "patient_id": "p2", "text": "Clear.", "status": "corrected"},
    ]
    assert site.run(site.write("home/inbox/north/a.csv", rows[::3]), "--date", "2026-01-02") == 0
    broken = site.folder / "broken.csv"
    broken.write_text(
        'report_id,institution,mrn,text\nmoved,north,p2,Clear.\nZZ3,north,ZZ9001,"A "b"\nZebulon\nZebulon"'
    )
    assert site.run(site.write("home/inbox/north/b.csv", rows), broken, "--date", "2026-01-03") == 0
    assert site.command("labels", "import", site.write("labels.csv", [{"report_id": "ZZ1", "pna": "none"}])) == 0
    [(key, patient)] = site.sql("select report_key, patient_key from reports where report_id = 'ZZ1'")
    assert any("Zebulon" in content for content in everything_in(site.home))

    assert site.command("forget", "--institution", "nrth", "--patient", "ZZ9001") == 1
    assert site.command("forget", "--institution", "north", "--patient", "ZZ9001") == 0
    assert "broken.csv, north/a.csv" in capsys.readouterr().out
    assert site.run(site.write("again.csv", rows), broken, "--institution", "north") == 0
    traces = ("Zebulon", "ZZ9001", "'ZZ1'", key, patient)
    assert [trace for content in everything_in(site.home) for trace in traces if trace in content] == []
    assert site.sql("select report_id, reports from reports, modality_stats") == [("moved", 1)]
    assert site.sql("select count(*) from rejects where reason like '%forgotten'") == [(5,)]


@pytest.mark.slow
def test_small_files_are_merged_under_a_reader_and_nothing_changes(site, monkeypatch):
    nights = [[{"report_id": n, "text": f"Nodule {night}. Recommend CT."} for n in (0, night)] for night in (1, 2)]
    for number, rows in enumerate(nights):
        assert site.run(site.write(f"{number}.csv", rows)) == 0
    before, reader = site.tables(), radevents.connect(site.home)
    monkeypatch.setattr(compact, "MOST_SMALL_FILES", 2)
    assert site.run() == 0
    assert len(json.loads(max(site.home.glob("private/manifests/*")).read_text())["files"]["events"]) == 1
    assert site.tables() == before
    assert reader.sql("select count(*) from recommendations").fetchall() == [(3,)]
    site.configure('recommendations.operating_point = "high_recall"')
    assert site.run(site.write("last.csv", [{"report_id": 1, "status": "withdrawn", "text": ""}])) == 0
    assert site.sql("select count(*), any_value(reports) from recommendations, modality_stats") == [(2, 2)]
    assert site.sql("select count(*) from report_versions") == [(5,)]


def alerts(today, weekday=lambda day: 100):
    """Of a feed with four steady weeks behind it, on a Wednesday."""
    night, rows = date(2026, 4, 1), []
    for age in range(29):
        day = night - timedelta(age)
        usual = {"reports": weekday(day), "length": 500, "recommendation_rate": 0.1, "prevalence of nodule": 0.05}
        feed = {**usual, **today} if age == 0 else usual
        count, length = feed.pop("reports"), feed.pop("length")
        measures = [("reports", count, count), ("text_length", count * length, count * (length**2 + 100**2))]
        measures += [(name, count * share, count * share) for name, share in feed.items()]
        rows += [(day, *measure) for measure in measures if count]
    with duckdb.connect() as connection:
        connection.execute("create table run as select ?::date as day, 'm' as models", [night])
        columns = "day date, measure text, total double, squares double, models text default 'm'"
        connection.execute(f"create table feed_days ({columns}, institution text default 'a', modality text)")
        connection.execute(
            "insert into feed_days (day, measure, total, squares) values "
            + ", ".join(str((str(d), *r)) for d, *r in rows)
        )
        monitors = dbt_models()["feed_monitors"].sql(lambda schema, table: table)
        return [
            name for (name,) in connection.sql(f"select check_name from ({monitors}) where not is_passed").fetchall()
        ]


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        ({"reports": 85, "length": 540, "recommendation_rate": 0.16}, []),
        ({"reports": 0}, ["feed_is_not_silent"]),
        ({"reports": 20}, ["volume_holds"]),
        ({"length": 200}, ["text_length_holds"]),
        ({"recommendation_rate": 0.5}, ["recommendation_rate_holds"]),
        ({"prevalence of nodule": 0.4}, ["finding_prevalence_holds"]),
    ],
)
def test_monitors(today, expected):
    assert alerts(today) == expected


@pytest.mark.parametrize("quiet", [0, 10])
def test_a_day_that_is_always_quiet_raises_no_alert(quiet):
    assert alerts({}, lambda day: quiet if day.weekday() == 2 else 100) == []
