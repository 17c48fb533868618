import csv
import io
import json
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import radevents

ROOT = Path(__file__).parent.parent
DOCUMENTS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    return [code for path in DOCUMENTS for code in re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.S)]


def test_the_demo_has_three_institutions_and_stays_out_of_real_homes(demo, site):
    assert demo.sql("select count(distinct institution), count(due_date) > 15 from recommendations") == [(3, True)]
    assert site.command("init") == 0
    assert site.command("demo") == 2
    assert site.sql("from reports") == []


@pytest.mark.parametrize("query", examples("sql"))
def test_the_docs_queries_find_rows(demo, query):
    assert demo.sql(query)


@pytest.mark.parametrize("code", examples("python"))
def test_the_docs_python_runs(demo, code, monkeypatch, capsys):
    monkeypatch.setenv("RADEVENTS_HOME", str(demo.home))
    exec(code, {})
    assert capsys.readouterr().out


def test_a_table_shows_every_row(demo, capsys):
    assert demo.command("sql", "select 'first' union all select 'second'") == 0
    assert {"first", "second"} <= set(capsys.readouterr().out.split())


def test_sql_formats_keep_text_as_text(demo, capsys):
    query = "select '=1+1' as a, '[red]' || chr(27) as b, -2 as c, date '2026-01-02' as d, 1.5 as e"
    outputs = {}
    for name in ("table", "csv", "json"):
        assert demo.command("sql", query, "--format", name) == 0
        outputs[name] = capsys.readouterr().out
    assert "[red]\ufffd" in outputs["table"]
    assert list(csv.reader(io.StringIO(outputs["csv"])))[1] == ["'=1+1", "[red]\x1b", "-2", "2026-01-02", "1.5"]
    assert json.loads(outputs["json"]) == [{"a": "=1+1", "b": "[red]\x1b", "c": -2, "d": "2026-01-02", "e": 1.5}]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["sql", "selec 1"], "syntax error"),
        (["sql", "drop view reports"], "read-only"),
        (["sql", "select text::int from reports"], "withheld"),
        (["run", "missing.csv"], "no file missing.csv"),
    ],
)
def test_a_wrong_call_exits_2_with_its_cause(demo, capsys, arguments, said):
    assert demo.command(*arguments) == 2
    assert said in capsys.readouterr().err


def test_extract_writes_what_the_warehouse_shows(demo, tmp_path):
    [extract] = demo.home.glob("inbox/valley_imaging/*")
    assert demo.command("extract", extract, "--institution", "valley_imaging", "--out", tmp_path) == 0
    for path in set(tmp_path.iterdir()) - {tmp_path / "rejects.parquet"}:
        own = "report_key in (select report_key from reports where institution = 'valley_imaging')"
        own = own if "report_key" in pq.read_schema(path).names else "true"
        shown = f"select columns(lambda name: name != 'track_key') from {path.stem} where {own}"  # that needs history
        assert demo.sql(f"from '{path}' order by all") == demo.sql(f"{shown} order by all")
    assert len(pq.read_table(tmp_path / "recommendations.parquet")) > 3


def test_python_takes_texts_and_tables():
    texts = ["Recommend chest CT.", ""]
    frame = pd.DataFrame({"Accession Number": ["0", "1"], "Report Text": texts})
    assert radevents.extract(texts) == radevents.extract(frame) == radevents.extract(pa.table(frame))
    assert all(len(table) == 0 for table in radevents.extract([]).values())


@pytest.mark.parametrize(
    "reports", ["one text", [None], pa.table({"text": ["a"]}), pa.table({"report_id": [""], "text": ["a"]})]
)
def test_python_refuses_what_it_cannot_read(reports):
    with pytest.raises(radevents.RadeventsError):
        radevents.extract(reports)


@pytest.mark.parametrize(
    "page", [*DOCUMENTS, ROOT / "CHANGELOG.md", ROOT / "dbt/README.md"], ids=lambda page: page.stem
)
def test_the_docs_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path
