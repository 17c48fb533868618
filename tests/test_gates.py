"""The two gates, and runs that go wrong."""

import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from radevents.extractors import OUTPUTS
from radevents.extractors.recommendations.model import Model
from radevents.lake.home import Home
from radevents.pipeline.publish import publish
from radevents.pipeline.run import begin
from radevents.pipeline.steps import STEPS
from radevents.pipeline.table_measures import ShardReports

SECRET = "Zebulon has a nodule. Recommend chest CT."
DAMAGE = {
    "text_is_words": lambda n: {"text": f"{n}00"},
    "text_is_not_garbled": lambda n: {"text": f"Naïve lesion {n}.".encode().decode("cp1252")},
    "text_is_not_cut_off": lambda n: {"text": (f"{n} " + "The lungs are clear. " * 20)[:256]},
    "exams_are_not_in_the_future": lambda n: {"report_time": "2150-01-01"},
    "report_ids_tell_reports_apart": lambda n: {"report_id": "1"},
    "some_row_is_usable": lambda n: {"report_time": "soon"},
}


def rows(damage=lambda n: {}):
    return [{"report_id": str(n), "text": f"Zebulon has {n} nodules.", **damage(n)} for n in range(25)]


@pytest.mark.slow
def test_the_input_gate_sets_damaged_batches_aside_and_publishes_the_rest(site, capsys):
    for name, damage in DAMAGE.items():
        site.write(f"home/inbox/{name}/a.csv", rows(damage))
    site.write("home/inbox/file_is_readable/a.csv", [{"Zebulon": "Zebulon"}])
    site.write("home/inbox/good/a.csv", rows(lambda n: {"text": ""} if n else {}))
    site.write("home/inbox/alike/a.csv", rows(lambda n: {"text": "Normal"}))
    (site.home / "inbox/good/empty.csv").write_text("report_id,text\n")
    assert site.run() == 1
    failed = site.sql("select institution, check_name from quality_checks where not is_passed")
    assert sorted(failed) == sorted((name, name) for name in (*DAMAGE, "file_is_readable"))
    assert site.sql("select institution, count(*) from reports group by 1 order by 1") == [("alike", 25), ("good", 1)]
    assert site.command("status") == 0
    said = str([capsys.readouterr(), *(site.sql(f"from {table}") for table in ("runs", "rejects", "quality_checks"))])
    assert "text_is_not_cut_off" in said
    assert "Zebulon" not in said

    site.configure('sources.text_is_words.skip_checks = ["text_is_words"]')
    assert site.run() == 0
    assert site.sql("select files, rows_loaded from runs order by started_at desc limit 1") == [(1, 25)]
    assert site.sql("from rejects where institution = 'text_is_words'") == []


@pytest.mark.slow
def test_the_output_gate_and_a_crash_keep_yesterdays_data(site, monkeypatch, capsys):
    site.write("home/inbox/a.csv", [{"report_id": "1", "text": SECRET}])
    assert site.run() == 0
    before, apply = site.tables(), Model.apply
    site.write("home/inbox/b.csv", [{"report_id": "2", "text": SECRET}])

    def misplace(self, batch):
        tables = apply(self, batch)
        [row] = tables["recommendations"].to_pylist()
        if not row["report_key"]:  # the plain report with which the models are warmed
            return tables
        wrong = [{**row, "start_char": 1, "end_char": 999, "criticality": None}] * 2 + [{**row, "report_key": "x"}]
        return {**tables, "recommendations": pa.Table.from_pylist(wrong, tables["recommendations"].schema)}

    for fault in (misplace, lambda self, batch: int(SECRET)):
        monkeypatch.setattr(Model, "apply", fault)
        assert site.run() == 1
        assert site.tables() == before
    assert {name for (name,) in site.sql("select check_name from quality_checks where not is_passed")} == {
        *("keys_are_unique", "rows_have_a_report", "spans_lie_in_the_text", "text_matches_its_span"),
        *("recommendations_are_sentences", "recommendations_are_complete"),
    }
    assert "Zebulon" not in str([capsys.readouterr(), site.sql("from runs")])
    monkeypatch.undo()
    assert site.run() == 0
    assert site.sql("select count(*) from recommendations") == [(2,)]
    assert site.sql("select list(status order by started_at) from runs") == [
        (["succeeded", "failed", "failed", "succeeded"],)
    ]


@pytest.mark.slow
def test_steps_can_be_retried_and_a_run_whose_parent_is_stale_does_not_commit(site):
    runs = [begin(Home(site.home), [site.write(f"{n}.csv", [{"report_id": n, "text": SECRET}])]) for n in "12"]
    for run, tries in zip(runs, (2, 1), strict=True):
        for step in STEPS:
            for part in ([(part,) for part in step.plan(run)] if step.is_mapped else [()]) * tries:
                step.execute(run, *part)
    assert [publish(run).status for run in (runs[0], *runs)] == ["succeeded", "succeeded", "failed"]
    assert site.sql("select report_id from reports") == [("1",)]
    assert site.sql("select count(*) from runs") == [(2,)]


@pytest.mark.slow
def test_a_home_whose_versions_or_folds_are_damaged_publishes_no_change(site):
    assert site.run(site.write("a.csv", [{"report_id": "1", "text": SECRET}])) == 0
    [versions], [folds] = (site.home.glob(f"published/{table}/*") for table in ("report_versions", "corpus_folds"))
    [row] = pq.read_table(folds).to_pylist()
    addendum = site.write("b.csv", [{"report_id": "1", "status": "addendum", "text": "Called."}])
    for path, rows, check in (
        (folds, [{**row, "fold": row["fold"] % 5 + 1}], "reports_keep_their_fold"),
        (versions, [], "stored_reports_have_their_versions"),
    ):
        pq.write_table(pa.Table.from_pylist(rows, pq.read_schema(path)), path)
        assert site.run(addendum) == 1
        assert f"failed {check}" in site.sql("select max_by(message, started_at) from runs")[0][0]
    assert site.sql("select text from reports") == [(SECRET,)]


def test_quotes_are_checked_anywhere_in_a_long_report():
    text = "".join(f"Nodule {n} å\U0001f600.\r\n" for n in range(2000))
    spans = [(0, 9), (995, 1005), (999, 1999), (500, 9000), (len(text) - 9, len(text))]
    rows = [
        {"report_key": "r", "start_char": start, "end_char": end, "text": quote}
        for start, end in spans
        for quote in (text[start:end], text[start:end], text[start + 1 : end])
    ]
    assert faults_among([text], rows) == {"misquoted": len(spans), "repeated_keys": len(rows) - 1}


def faults_among(texts, sentences):
    reports = pa.table({"report_key": ["r", "s", "t"][: len(texts)], "revision": [1] * len(texts), "text": texts})
    rows = OUTPUTS["sentences"].from_rows(sentences)
    rows = rows.append_column("revision", pa.array([row.get("revision", 1) for row in sentences]))
    return +ShardReports(reports).faults_in(OUTPUTS["sentences"], rows)


def test_the_gate_counts_the_faults_that_python_does():
    chance = random.Random(0)
    for _ in range(200):
        texts = ["".join(chance.choices("ab å€\U0001f600", k=chance.randrange(8))) for _ in "rst"]
        rows, expected = [], Counter()
        for number in range(chance.randint(1, 6)):
            key, revision = chance.choice("rrssttx"), chance.choice([1, 1, 1, 1, 2])
            text = dict(zip("rst", texts, strict=True)).get(key) if revision == 1 else None
            start, end = chance.choice([None, -1, 0, 0, 1, 2]), chance.choice([None, 1, 2, 3, 5, 7])
            is_inside = None not in (text, start, end) and 0 <= start < end <= len(text)
            quote = chance.choice([(text or "")[start:end]] * 3 + ["a", "", None])
            span = {"start_char": start, "end_char": end, "text": quote}
            rows.append({"report_key": key, "revision": revision, "sentence_no": chance.choice([number, 0]), **span})
            expected["rows_without_report"] += text is None
            expected["spans_outside_text"] += not is_inside
            expected["misquoted"] += not is_inside or quote != text[start:end]
        expected["repeated_keys"] = len(rows) - len({(row["report_key"], row["sentence_no"]) for row in rows})
        assert faults_among(texts, rows) == +expected
