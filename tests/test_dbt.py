"""The dbt project: its unit tests, adding a mart, and a site's own models."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

import radevents
from conftest import Site
from radevents.lake import dbt_project
from radevents.lake.dbt_catalog import dbt_models, sources_read, with_parents
from radevents.lake.views import published_tables
from radevents.pipeline import mart_sources, mart_storage

pytestmark = pytest.mark.slow

NEW_MARTS = {
    "exam_numbers.sql": """
        select report_key, patient_key, row_number() over (
            partition by coalesce(patient_key, report_key) order by report_time
        ) as exam_no
        from {{ source('touched', 'reports') }}""",
    "numbered_sentences.sql": """
        select report_key, sentence_no, patient_key, exam_no from {{ source('touched', 'sections') }}
        join {{ touched_rows(ref('exam_numbers')) }} using (report_key), (select 0 as sentence_no)
        group by all""",
    "last_exams.sql": "select patient_key, max(exam_no) as exams from {{ ref('exam_numbers') }} group by all",
    "new.yml": """
        models:
          - name: exam_numbers
            config: {materialized: per_patient}
            columns: &columns
              - {name: report_key, data_type: varchar, data_tests: [unique]}
              - {name: patient_key, data_type: varchar}
              - {name: exam_no, data_type: integer, description: Its place among the patient's exams.}
          - name: numbered_sentences
            config: {materialized: per_patient, meta: {adds_columns_to: recommendations}}
            columns:
              - {name: report_key, data_type: varchar}
              - {name: sentence_no, data_type: integer}
              - {name: patient_key, data_type: varchar}
              - {name: exam_no, data_type: integer, description: Its place among the patient's exams.}
          - name: last_exams
            config: {materialized: view, tags: [published]}
            columns: [{name: patient_key, data_type: varchar}, {name: exams, data_type: integer}]""",
}
MANUAL = dict(
    re.findall(r"```(jinja|yaml)\n(.*?)```", (Path(__file__).parents[1] / "docs/site_models.md").read_text(), re.S)
)
SITE_MODELS = {
    "manual/overdue_by_department.sql": MANUAL["jinja"],
    "manual/models.yml": MANUAL["yaml"],
    "advice/advised.sql": "select patient_id, r.text from {{ ref('reports') }} r "
    "join {{ ref('follow_ups') }} using (report_key) join {{ ref('corpus_folds') }} using (report_key)",
    "advised_count.sql": "{{ config(materialized='view') }} select count(*) as n from {{ ref('advised') }} -- all",
    "versions.sql": "select {{ twice('count(*)') }} as n, max(boss) as boss from {{ ref('report_versions') }}, "
    "{{ ref('bosses') }}",
    "macros/twice.sql": "{% macro twice(x) %} 2 * {{ x }} {% endmacro %}",
    "seeds/bosses.csv": "boss\nAda\n",
    "models.yml": "models: [{name: advised, description: Ours., columns: [{name: patient_id, data_tests: [unique]}]}]",
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def report(number, patient, month=1, **columns):
    about = {"report_id": number, "patient_id": patient, "report_time": f"2025-0{month}-01", "exam": "CT chest"}
    return {**about, "text": f"Recommend chest CT in 6 months for {patient or 'nobody'}.", **columns}


def test_the_unit_tests_pass(site, capfd):
    assert site.command("init") == 0
    assert site.command("dbt", "test", "--select", "test_type:unit") == 0
    assert "PASS patient_days::" in capfd.readouterr().out


def test_only_a_per_patient_mart_is_made_from_the_touched_patients_alone():
    models = dbt_models()
    for model in models.values():
        if (model.is_stored or model.is_published) and model.materialized != "per_patient":
            needed = with_parents([model.name], models, lambda parent: parent.materialized == "per_patient")
            assert "touched" not in sources_read(needed), model.name


def test_a_new_mart_is_right_over_all_history_and_then_follows_the_touched_patients(site, tmp_path, monkeypatch):
    first = [report("a1", "a", 1), report("a2", "a", 2), report("b1", "b", 3), report("b2", "b", 4)]
    assert site.run(site.write("1.csv", [*first, report("c1", "c"), report("x", ""), report("y", "")])) == 0
    write(shutil.copytree(dbt_project.DBT, tmp_path / "dbt") / "models/marts", NEW_MARTS)
    monkeypatch.setattr(dbt_project, "DBT", tmp_path / "dbt")
    monkeypatch.setattr(mart_storage, "MOST_RECENT_SHARE", 0.45)
    numbers = "select report_id, exam_no from recommendations join reports using (report_key)"
    assert site.run() == 0
    assert dict(site.sql(numbers)) == {"a1": 1, "a2": 2, "b1": 1, "b2": 2, "c1": 1, "x": 1, "y": 1}

    def stored_rows():
        files = json.loads(max(site.home.glob("private/manifests/*")).read_text())["files"]
        return [pq.read_metadata(site.home / paths[0]).num_rows for n, paths in files.items() if "exam_numbers" in n]

    moved, withdrawn = report("a1", "b", 1, status="corrected"), report("x", "", status="withdrawn")
    assert site.run(site.write("2.csv", [moved, withdrawn])) == 0
    assert dict(site.sql(numbers)) == {"a1": 1, "a2": 1, "b1": 2, "b2": 3, "c1": 1, "y": 1}
    assert stored_rows() == [7, 4]
    assert site.run(site.write("3.csv", [report("c0", "c", 2), report("d", "d")])) == 0
    assert stored_rows() == [8]
    assert site.sql("select exams from last_exams order by 1") == [(1,), (1,), (1,), (2,), (3,)]

    assert site.command("dbt", "run", "--select", "numbered_sentences") == 0
    assert site.command("snapshot", "create", "s") == 0
    with radevents.connect(site.home / "snapshots/s") as snapshot:
        assert snapshot.sql(
            "select sum(exam_no), (select sum(exams) from last_exams) from recommendations"
        ).fetchall() == [(12, 8)]


def test_a_model_of_ours_that_fails_is_named(site, monkeypatch, capsys):
    monkeypatch.setattr(mart_sources, "read_criteria", lambda path: SimpleNamespace(limits={"other": 1}))
    assert site.run() == 1
    assert "dbt could not run asthma_status: Binder Error" in capsys.readouterr().err


@pytest.mark.skipif("OLDEST_DUCKDB" not in os.environ, reason=".ci/run installs DuckDB 1.0, and sets OLDEST_DUCKDB")
def test_every_view_has_the_same_rows_in_the_oldest_duckdb(demo):
    code = """if True:
        import duckdb, sys
        connection = duckdb.connect(sys.argv[1], read_only=True)
        print(duckdb.__version__[0])
        for (name,) in connection.execute("show tables").fetchall():
            print(name, sorted(map(str, connection.execute(f"from {name}").fetchall())))
    """
    oldest, newest = (
        subprocess.check_output(
            [sys.executable, "-c", code, demo.home / "warehouse.duckdb"], env=environment, text=True
        )
        for environment in ({**os.environ, "PYTHONPATH": os.environ["OLDEST_DUCKDB"]}, None)
    )
    assert oldest.splitlines() == ["1", *newest.splitlines()[1:]]
    rows = dict(line.split(" ", 1) for line in oldest.splitlines()[1:])
    assert rows.keys() == published_tables().keys()
    assert {name for name in rows if rows[name] == "[]"} <= {"extraction_failures", "model_scores"}


@pytest.fixture(scope="module")
def modelled(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("modelled"))
    write(site.home / "models", SITE_MODELS)
    assert site.run(site.write("1.csv", [report(1, "Zebulon"), report(2, "b")])) == 0
    return site


def test_a_sites_tables_and_views_are_published(modelled):
    assert modelled.sql("from advised_count, versions") == [(2, 4, "Ada")]
    assert modelled.sql("from overdue_by_department") == [(None, 2)]
    assert modelled.sql("select comment from duckdb_views() where view_name = 'advised'") == [("Ours.",)]


def test_the_dbt_command_leaves_what_is_published_alone(modelled, capfd):
    def published():
        return {
            path: path.stat().st_mtime_ns
            for path in [*modelled.home.glob("published/**/*"), *modelled.home.glob("*.duckdb")]
        }

    before = published()
    assert modelled.command("dbt", "build", "--exclude-resource-type", "unit_test") == 0
    assert modelled.command("dbt", "show", "--select", "versions") == 0
    assert "Ada" in capfd.readouterr().out
    assert modelled.command("dbt", "docs", "generate", "--no-compile") == 0
    assert "advised_count" in (modelled.home / "private/runs/dbt/target/catalog.json").read_text()
    assert published() == before


def test_the_dbt_command_works_between_an_upgrade_and_the_next_run(modelled, site):
    shutil.copytree(modelled.home, site.home)
    shutil.rmtree(site.home / "private/runs/dbt", ignore_errors=True)
    [model] = site.home.glob("private/models/findings-*")
    card = json.loads((model / "card.json").read_text())
    write(model, {"card.json": json.dumps({**card, "code_version": "earlier"}), "anatomy.toml": "[earlier]"})
    assert site.command("dbt", "show", "--select", "advised_count") == 0


def test_a_sites_failure_holds_back_nothing_else_and_forget_reaches_its_tables(modelled, site, capsys):
    shutil.copytree(modelled.home, site.home)
    broken = {
        "misspelt.sql": "select txt from {{ ref('reports') }}",
        "cast.sql": "select text::int from {{ ref('reports') }}",
    }
    write(site.home / "models", broken)
    assert site.run(site.write("2.csv", [report(3, "b", 2)])) == 1
    assert site.sql("select count(*), (from advised_count), (select n from versions) from reports") == [(3, 2, 6)]
    failed = dict(site.sql("select subject, description from quality_checks where not is_passed"))
    assert set(failed) == {"advised", "misspelt", "cast"}
    assert '"txt" not found' in failed["misspelt"]
    assert "Recommend" not in str([capsys.readouterr(), failed])

    write(site.home / "models", {"misspelt.sql": "{{ ref('nothing') }}"})
    site.command("forget", "--institution", "default", "--patient", "Zebulon")
    assert "nothing" in site.sql("select message from runs order by started_at desc")[0][0]
    assert site.sql("select count(*), (from advised_count) from reports") == [(2, 0)]
    assert not any("Zebulon" in str(pq.read_table(path)) for path in site.home.glob("published/site/*/*"))
    assert not (site.home / "private/runs/dbt").exists()
