"""One bad input, date, setting or copy spoils no later night."""

import json
import shutil
from datetime import date

import duckdb
import pytest

import radevents
from radevents.errors import RadeventsError
from radevents.extractors.recommendations.model import Model

ADVICE = "7 mm lung nodule. Recommend chest CT in 6 months."


def fail_on(monkeypatch, word):
    apply = Model.apply

    def failing(self, batch):
        if any(word in text for text in batch.tokens.texts):
            raise MemoryError(f"cannot read {word}")
        return apply(self, batch)

    monkeypatch.setattr(Model, "apply", failing)


@pytest.mark.slow
def test_a_report_that_an_extractor_fails_on_is_rejected_alone(site, monkeypatch, capsys):
    fail_on(monkeypatch, "Zebulon")
    rows = [{"report_id": n, "patient_id": n, "text": f"{'Zebulon. ' * (n == 3)}{ADVICE}"} for n in range(7)]
    assert site.run(site.write("a.csv", rows)) == 0
    assert site.sql("select count(*) from recommendations") == [(6,)]
    [(name, reason)] = site.sql("select source_file, reason from rejects")
    assert (name, reason.split(":")[0]) == ("a.csv", "the recommendations extractor failed on this report")
    said = "".join(capsys.readouterr())
    assert "extractor failed" in said
    assert "Zebulon" not in said + reason
    with pytest.raises(RadeventsError, match="index 3"):
        radevents.extract([row["text"] for row in rows])

    assert site.run(site.write("b.csv", [{**rows[3], "text": ADVICE, "status": "corrected"}])) == 0
    assert site.sql("select (select count(*) from recommendations), count(*) from rejects") == [(7, 0)]


def test_a_broken_model_blames_no_report(monkeypatch):
    fail_on(monkeypatch, "")
    with pytest.raises(MemoryError):
        radevents.extract([ADVICE])


@pytest.mark.slow
def test_a_home_survives_a_future_day_bad_settings_and_being_copied(site, capsys):
    row = {"report_id": 1, "patient_id": 1, "modality": "CT", "report_time": date.today(), "text": ADVICE}
    assert site.run(site.write("a.csv", [row]), "--date", "2962-04-02") == 2
    assert "in the future" in capsys.readouterr().err
    assert site.run(site.folder / "a.csv") == 0

    site.configure("shedule = 3")
    assert site.run() == 2
    [(status, message)] = site.sql("select status, message from runs order by started_at desc limit 1")
    assert status == "failed"
    assert "shedule" in message
    site.configure("")

    copy = shutil.copytree(site.home, site.folder / "it's a [copy]")
    manifest = max(site.home.glob("private/manifests/*"))  # as release 0.1.0 left it after a mistyped day
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "as_of": "2962-04-02"}))
    assert site.run(site.write("b.csv", [{**row, "report_id": 2, "patient_id": 2}])) == 0
    assert site.sql("select distinct status, as_of from follow_ups") == [("pending", date.today())]

    with (
        duckdb.connect(copy / "warehouse.duckdb", read_only=True) as client,
        pytest.raises(duckdb.Error, match="copied"),
    ):
        client.execute("from reports").fetchall()
    shutil.rmtree(site.home)
    site.home = copy
    assert site.sql("select report_id, count(*) from reports, follow_ups group by all") == [("1", 1)]
    assert site.sql("select comment from duckdb_columns() where table_name = 'reports'")[0][0]
