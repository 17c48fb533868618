"""The training loop, through the commands."""

import csv
import json
import random
import shutil

import pytest

from conftest import Site
from radevents.extractors import TASKS
from radevents.labels.store import LabelStore
from radevents.lake.home import Home
from radevents.training.trials import Trials

pytestmark = pytest.mark.slow

SIZE = 400
# A house word that the starter models cannot know.
TEXTS = ["The lungs show glimmerwash on image {}.", "The lungs are clear on image {}. Recommend chest CT."]


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("loaded"))
    reports = [
        {"report_id": n, "patient_id": n, "exam": "XR chest", "text": TEXTS[n % 2].format(n)} for n in range(SIZE)
    ]
    assert site.run(site.write("reports.csv", reports)) == 0
    return site


@pytest.fixture
def site(loaded, tmp_path):
    site = Site(tmp_path)
    shutil.copytree(loaded.home, site.home)
    return site


def teach(site, values, *options, task="pna"):
    path = site.write("labels.csv", [{"Report ID": n, task: value} for n, value in enumerate(values)])
    return site.command("labels", "import", path, *options)


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_good_labels_get_a_challenger_promoted_and_shuffled_ones_do_not(site, capsys):
    good = ["probable", "none"] * (SIZE // 2)
    shuffled = random.Random(0).sample(good, SIZE)
    site.configure('tasks.glimmer.labels = ["none", "probable"]\ntasks.noise.labels = ["none", "probable"]')
    for task, values in (("pna", good), ("glimmer", good), ("noise", shuffled), ("ali", ["consistent"])):
        assert teach(site, values, task=task) == 0
    assert site.run() == 0
    promoted = "select task, is_promoted from model_scores where role = 'challenger' order by 1"
    assert site.sql(promoted) == [("ali", False), ("glimmer", True), ("noise", False), ("pna", True)]
    probable = (
        "select task, count(*), count(rationale) from report_labels where label = 'probable' group by 1 order by 1"
    )
    assert site.sql(probable) == [("glimmer", 200, 200), ("pna", 200, 200)]
    assert site.command("models", "show", "glimmer") == 0
    assert "glimmerwash" in capsys.readouterr().out

    models = site.sql("from models")
    assert teach(site, ["suspected"]) == 0
    assert site.command("train") == 0
    assert "pna version 2 is not promoted" in capsys.readouterr().out
    assert site.command("models", "rollback", "pna") == 0
    assert site.run() == 0
    assert site.sql(probable) == [("glimmer", 200, 200)]
    assert len(set(site.sql("from models")) - set(models)) == 1


def test_shuffled_labels_do_not_replace_a_starter_model(site, capsys):
    path = site.write(
        "a.csv",
        [
            {"report_id": n, "sentence_no": n % 2, "label": "other" if n % 4 < 2 else "recommendation"}
            for n in range(SIZE)
        ],
    )
    assert site.command("labels", "import", path, "--task", "recommendation") == 0
    assert site.command("train", "recommendation") == 0
    assert "is not promoted" in capsys.readouterr().out


def test_no_label_is_held_out_whose_patient_is_now_also_trained_on(site, capsys):
    assert teach(site, ["probable", "none"] * (SIZE // 2)) == 0
    site.write("home/links.csv", [{"institution": "default", "patient_id": n, "person_id": "x"} for n in range(SIZE)])
    site.configure('crosswalk = "links.csv"')
    assert site.run() == 0
    assert site.sql("select distinct held_out_labels, is_promoted from model_scores") == [(0, False)]


def test_refinement_finds_the_wrong_label_and_takes_the_adjudication(site, capsys):
    site.configure('tasks.glimmer.labels = ["no", "yes"]')
    assert teach(site, ["no", "no", *["yes", "no"] * 20], "--annotator", "ada", task="glimmer") == 0
    assert teach(site, ["yes", "no", *["yes", "no"] * 4], "--annotator", "bo", task="glimmer") == 0
    assert teach(site, ["no"], "--annotator", "cy", task="glimmer") == 0
    assert site.command("labels", "agreement", "--task", "glimmer") == 0
    assert "0.800" in capsys.readouterr().out
    assert site.command("labels", "refine", "--task", "glimmer", "--out", site.folder / "out.csv") == 0
    [row] = rows_of(site.folder / "out.csv")
    assert (row["report_id"], row["labelled"], row["predicted"], row["evidence"]) == (
        "0",
        "no",
        "yes",
        TEXTS[0].format(0),
    )
    path = site.write("decided.csv", [{**row, "label": "yes"}])
    assert site.command("labels", "refine", "--task", "glimmer", "--adjudications", path) == 0
    assert "annotation" in capsys.readouterr().out
    assert site.command("evaluate", "glimmer", "--format", "json") == 0
    assert json.loads(capsys.readouterr().out)["measures"]["classes"]["macro"]["f1"] == 1
    assert site.command("experiment", "glimmer", "--thresholds", 50, "--out", site.folder) == 0
    assert len(rows_of(site.folder / "glimmer.csv")) == 9
    assert (site.folder / "glimmer.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"report_id": "0", "pna": "maybe"}, "one of none"),
        ({"report_id": "nobody", "pna": "none"}, "no such report"),
        ({"report_id": "0", "pna": "probable", "rationale": "Other words."}, "does not hold"),
        ({"report_id": "0", "criticality": "important", "sentence_no": "7"}, "give a place"),
    ],
)
def test_a_label_that_does_not_fit_stops_the_import(site, capsys, row, cause):
    assert site.command("labels", "import", site.write("a.csv", [{"report_id": "1", "pna": "none"}, row])) == 2
    assert "a.csv:3" in (said := capsys.readouterr().err)
    assert cause in said
    assert not LabelStore(Home(site.home)).history


@pytest.mark.parametrize("task", TASKS)
def test_every_model_learns_from_its_own_exported_marks(demo, tmp_path, task):
    site, kind = Site(tmp_path), TASKS[task].kind
    shutil.copytree(demo.home, site.home)
    out = tmp_path / ("marks.csv" if kind == "report" else "marks")
    assert site.command("labels", "export", "--task", task, "--collection", 1, "--out", out) == 0
    if kind == "report":
        site.write("marks.csv", [{**row, "label": row["predicted"]} for row in rows_of(out)])
    assert site.command("labels", "import", out, "--task", task) == 0
    label_store = LabelStore(Home(site.home))
    labels, trials = label_store.current(task), Trials(label_store, TASKS[task])
    # The starter certainty labels stay in, since the demo has no second class of experiencer.
    with trials.trained(labels, use_starter=TASKS[task].part == "certainty") as model:
        found = model.predict(TASKS[task], trials.items(labels))
    same = [
        (a.value or [m[:3] for m in a.flat()[0]][:1]) == (b.value or [m[:3] for m in b.marks][:1])
        for a, b in zip(labels, found, strict=True)
    ]
    assert sum(same) > len(same) / 2


def test_trees_in_a_schema_of_their_own_are_evaluated(demo, tmp_path, capsys):
    site = Site(tmp_path)
    shutil.copytree(demo.home, site.home)
    assert site.command("labels", "export", "--task", "events", "--sample", 15, "--out", tmp_path / "a.conll") == 0
    (tmp_path / "b.conll").write_text((tmp_path / "a.conll").read_text().replace("\tAttr\tAttr", "\tThing\tThing"))
    assert site.command("labels", "import", tmp_path / "b.conll", "--task", "events") == 2
    assert site.command("labels", "import", tmp_path / "b.conll", "--task", "things", "--own-schema") == 0
    capsys.readouterr()
    assert site.command("evaluate", "things", "--format", "json") == 0
    result = json.loads(capsys.readouterr().out)
    assert result["measures"]["entities"]["classes"]["Thing"]["f1"] > 0.8
    assert result["attachment"]["gold entities, with ROOT and DEP"]["LAS"] > 0.8
