import csv
import json
import re
import shutil
from datetime import date, datetime

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import radevents
from conftest import Site
from radevents.cli import main
from radevents.labels.brat import read_brat
from radevents.labels.store import LabelStore
from radevents.lake.decisions import decide
from radevents.lake.home import Home
from radevents.snapshots import corpus, deidentify
from radevents.snapshots.cohort import Cohort
from radevents.snapshots.pseudonyms import Key

pytestmark = pytest.mark.slow

ADVICE = "Recommend follow-up chest CT in 6 months."
SMALL = "Small effusion and a small 7 mm nodule. Mrs. Small, MRN 7, was told."
NAMES = st.from_regex(r"[QXZ][aeiouåé][bdgkvz][aeiou][qxz][a-z]{1,3}", fullmatch=True)
IDS = st.from_regex(r"[1-9][0-9]{6}|[QXZ]{2}-?[0-9]{3}", fullmatch=True)


def rows_of(number, given_name, family, patient_id, sender="quarrytown"):
    name = f"{given_name} {family}"
    text = (
        f"PATIENT: {family.upper()}, {given_name.upper()} DOB 1961-07-09\nCOMPARISON: 01/15/2021.\n"
        f"FINDINGS: No {family.lower()} edema. Possible {given_name} nodule {patient_id} in the right lung. =1+1\n"
        f"IMPRESSION: Right lung nodule. {ADVICE} Told Dr. Vexley on 206-555-0188."
    )
    shared = {"institution": sender, "patient_id": patient_id, "patient_name": name, "birth_date": "1961-07-09"}
    planted = {"exam": f"CT chest {family}", "diagnosis": f"cough, {name}", "department": f"{family} ward"}
    return [
        {**shared, **planted, "report_id": f"X{patient_id}{n}", "report_time": time, "modality": "CT", "text": text}
        for n, time in enumerate(["2021-03-04 10:00", "2021-09-01 09:30"], 2 * number)
    ]


def everything_in(folder):
    return "\n".join(
        json.dumps(
            [pq.read_table(path).to_pylist(), str(pq.read_metadata(path).metadata)], default=str, ensure_ascii=False
        )
        if path.suffix == ".parquet"
        else path.read_text()
        for path in folder.iterdir()
    ).lower()


def query(folder, sql):
    with radevents.connect(folder) as connection:
        return connection.execute(sql).fetchall()


def drawn_people():
    """All are drawn first, so that one run serves them all."""
    people = {}

    @settings(max_examples=30, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(NAMES, NAMES, IDS)
    def draw(given_name, family, patient_id):
        people[patient_id] = given_name, family, patient_id

    draw()
    return list(people.values())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("snapshots"))
    rows = [row for n in range(8) for row in rows_of(n, "Ysolde", "Quenneville", f"448190{n}")]
    site.people = drawn_people()
    rows += [row for n, person in enumerate(site.people) for row in rows_of(n, *person)]
    small = {"institution": "elmsgate", "patient_id": "7", "patient_name": "Val Small", "modality": "CR"}
    rows += [{**small, "report_id": "1", "report_time": "2021-05-05", "text": SMALL}]
    rows += [{"institution": "elmsgate", "report_id": "2", "text": "=No pneumothorax."}]
    day_first = {"institution": "thornby", "report_time": "2021-05-05", "modality": "US"}
    rows += [{**day_first, "report_id": str(n), "text": f"COMPARISON: {n}/03/2021."} for n in (4, 25)]
    site.count = len(rows)
    assert site.run(site.write("quenneville.csv", rows), "--date", "2021-10-01") == 0
    labels = [
        {"report_id": row["report_id"], "start_char": at, "end_char": at + len(words), "label": label}
        for row in rows[:16]
        for words, label in ((ADVICE, "recommendation"), ("Told Dr. Vexley", "other"))
        for at in [row["text"].index(words)]
    ]
    path = site.write("labels.csv", labels)
    assert site.command("labels", "import", path, "--task", "recommendation", "--annotator", "Ottoline") == 0
    [keys] = site.sql("select follow_up_key, report_key from follow_ups where status = 'pending' limit 1")
    decide(Home(site.home), *keys, "dismissed", "Moved to Zanesville", "Ottoline")
    assert site.run("--date", "2021-10-01") == 0
    assert site.command("snapshot", "create", "all") == 0
    site.all = site.home / "snapshots" / "all"
    return site


def test_no_planted_identifier_is_in_any_file(made):
    where = f"patient_id != '{made.people[0][2]}'"
    assert made.command("snapshot", "create", "s", "--where", where) == 0
    keys = made.sql("select report_key, patient_key, report_id from reports where institution = 'quarrytown'")
    found = everything_in(made.home / "snapshots" / "s")
    planted = {word.lower() for some in [*made.people, *keys] for word in some}
    assert "nodule" in found
    assert not [word for word in (*planted, "quarrytown", "vexley", "555-0188", "1961-07-09", ".csv") if word in found]


def test_labels_and_decisions_name_no_one(made):
    assert not re.findall("ottoline|zanesville|quenneville|ysolde|4481900|vexley|elmsgate", everything_in(made.all))
    words = query(made.all, "select distinct text[start_char + 1 : end_char] from labels order by 1")
    assert words == [(ADVICE,), ("Told Dr. [NAME]",)]


def test_offsets_give_their_spans(made):
    for table in ("sentences", "entities", "recommendations", "sentence_cues"):
        rows = f"{table} t join reports r using (report_key)"
        same = f"select bool_and(r.text[start_char + 1 : end_char] = t.text) from {rows}"
        assert query(made.all, same) == [(True,)]


def test_dates_move_together_in_columns_and_text(made):
    rows = query(
        made.all,
        "select list(report_time order by 1), min(text) from reports where modality = 'CT' group by patient_key",
    )
    assert len({min(times) for times, _ in rows}) > 1
    for times, text in rows:
        shift = min(times) - datetime(2021, 3, 4, 10)
        assert shift and max(times) == datetime(2021, 9, 1, 9, 30) + shift
        assert f"COMPARISON: {datetime(2021, 1, 15) + shift:%m/%d/%Y}" in text


def test_a_source_that_puts_the_day_first_needs_no_setting(made):
    days = "select report_time::date - strptime(text, 'COMPARISON: %d/%m/%Y.')::date from reports where modality = 'US'"
    assert sorted(query(made.all, days)) == sorted(made.sql(days)) == [(41,), (62,)]


def test_the_manifest_tells_no_recent_day_and_no_institution():
    told = Cohort(since=date.today(), where="institution = 'north'").describe(Key(b"key"), {"north"})
    assert (told["since"], told["where"]) == (str(date.today().year), "institution = ?")


def test_follow_ups_keep_their_status_and_statistics_are_counted_again(made):
    sql = """
        select status, test, f.due_date - f.report_time::date, completed_time - f.report_time, count(*)
        from follow_ups f semi join reports r on r.report_key = coalesce(completed_by, f.report_key)
        group by all order by all
    """
    assert query(made.all, sql) == made.sql(sql)
    assert {"completed", "dismissed"} <= {row[0] for row in made.sql(sql)}
    assert "as_of" not in pq.read_schema(made.all / "follow_ups.parquet").names
    counted = query(
        made.all, "select date_trunc('month', report_time)::date, count(*) from reports group by 1 order by 1"
    )
    assert query(made.all, "select month, sum(reports) from modality_stats group by 1 order by 1") == counted


def test_a_patient_named_small_costs_no_words(made):
    assert query(made.all, "select text from reports where text like 'Small%'") == [
        ("Small effusion and a small 7 mm nodule. Mrs. [NAME], MRN [ID], was told.",)
    ]


def test_the_last_pass_fails_a_snapshot_with_a_known_identifier(made, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(deidentify, "without_overlaps", lambda *_: [])
        assert made.command("snapshot", "create", "leaky") == 1
    extract = corpus.extract_tables

    def leak(*arguments):
        tables = extract(*arguments)
        return {**tables, "events": tables["events"].append_column("more", [["Ysolde"] * len(tables["events"])])}

    monkeypatch.setattr(corpus, "extract_tables", leak)
    assert made.command("snapshot", "create", "leaky") == 1
    said = capsys.readouterr().err
    assert "still in reports.text" in said and "still in events" in said and "Ysolde" not in said
    assert not (made.home / "snapshots" / "leaky").exists()


def test_the_same_input_and_key_give_the_same_files(made, capsys):
    assert made.command("snapshot", "create", "again") == 0
    one, other = (json.loads((made.home / "snapshots" / n / "manifest.json").read_text()) for n in ("all", "again"))
    assert one["files"] == other["files"]
    assert made.command("snapshot", "diff", "all", "again") == 0
    assert "same rows" in capsys.readouterr().out


def test_an_identified_cohort_says_so(made, capsys):
    cohort = "--institution", "elmsgate", "--modality", "cr", "--since", "2021-05-05", "--until", "2021-05-05"
    assert made.command("snapshot", "create", "named", "--identified", *cohort) == 0
    folder = made.home / "snapshots" / "named"
    assert query(folder, "select text from reports") == [(SMALL,)]
    assert query(folder, "select count(*) from labels") == [(0,)]
    assert json.loads((folder / "manifest.json").read_text())["is_deidentified"] is False
    assert made.command("snapshot", "list") == made.command("snapshot", "diff", "all", "named") == 0
    assert re.search(rf"named .* IDENTIFIED(?s:.*)\nreports +{made.count} +1 +1 +{made.count}", capsys.readouterr().out)


@pytest.mark.parametrize("call", [["all"], ["../up"], ["x", "--where", "no such"], ["x", "--where", "false"]])
def test_a_wrong_call_makes_nothing(made, call):
    before = sorted(made.home.rglob("manifest.json"))
    assert made.command("snapshot", "create", *call) == 2
    assert sorted(made.home.rglob("manifest.json")) == before


def test_a_copy_stands_alone_and_is_verified(made, tmp_path, capsys):
    copy = shutil.copytree(made.all, tmp_path / "copy")
    assert len(pd.read_parquet(copy / "reports.parquet")) == made.count
    assert query(copy, "select count(*) from corpus_folds where fold between 1 and 5") == [(made.count,)]
    with pytest.raises(duckdb.Error):
        query(copy, "drop view reports")
    assert main(["run", "--home", str(copy)]) == 2
    assert main(["evaluate", "recommendation", "--as-is", "--format", "json", "--home", str(copy)]) == 0
    assert json.loads(capsys.readouterr().out)["items"] == len(LabelStore(Home(made.home)).current("recommendation"))
    assert main(["snapshot", "verify", str(copy)]) == 0
    (copy / "events.parquet").unlink()
    (copy / "sections.parquet").rename(copy / "sentences.parquet")
    assert main(["snapshot", "verify", str(copy)]) == 1
    assert (
        "events.parquet is missing; sections.parquet is missing; sentences.parquet has changed"
        in capsys.readouterr().err
    )


def test_exports(made, tmp_path):
    for form in ("omop", "brat", "csv"):
        assert made.command("snapshot", "export", "all", "--format", form, "--out", tmp_path / form) == 0
    notes = pd.read_parquet(tmp_path / "omop" / "note.parquet")
    terms = pd.read_parquet(tmp_path / "omop" / "note_nlp.parquet").merge(notes, on="note_id")
    assert len(notes) == made.count - 1 and set(terms.term_exists) == {"Y", "N"}
    assert all(t.note_text[int(t.offset) :].startswith(t.lexical_variant) for t in terms.itertuples())
    marks = sum(len(read_brat(path)[0].marks) for path in (tmp_path / "brat").glob("*.ann"))
    assert [(marks,)] == query(made.all, "select count(*) from entities")
    with (tmp_path / "csv" / "reports.csv").open(newline="") as file:
        assert "'=No pneumothorax." in [row["text"] for row in csv.DictReader(file)]
