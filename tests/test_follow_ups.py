"""Closing the loop, and timelines. All scenarios share one home, each with a patient of its own."""

import csv
import shutil
import tomllib
from pathlib import Path

import pyarrow as pa
import pytest

import radevents
from conftest import Site
from radevents.lake.decisions import decide
from radevents.lake.home import Home

SCENARIOS, HISTORIES = (
    tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text())[key]
    for name, key in (("follow_up_scenarios", "scenario"), ("asthma_histories", "history"))
)
NODULES = [
    "6 mm left lung nodule. 4 mm right lung nodule.",
    "No new nodules.",
    "The left lung nodule has grown to 9 mm.",
    "No nodules.",
]

ORGANS = [
    ("CT chest", "2 cm right thyroid nodule. 6 mm right upper lobe nodule."),
    ("PET/CT whole body", "Stable 2 cm right thyroid nodule. The right upper lobe nodule has grown to 10 mm."),
]


@pytest.fixture(scope="module")
def stories(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("stories"))
    rows = [
        {
            **{key: report.get(key) for key in ("exam", "text", "setting", "status", "updated")},
            "report_id": f"{n}-{report['id']}",
            "institution": report.get("institution", "a"),
            "patient_id": report.get("patient", f"s{n}"),
            "report_time": report["day"],
        }
        for n, scenario in enumerate(SCENARIOS)
        for report in scenario["reports"]
    ]
    for n, history in enumerate(HISTORIES):
        patient = {"patient_id": f"h{n}", "birth_date": history.get("birth", "2000-01-01"), "report_type": "note"}
        rows += [
            {**patient, "report_id": f"h{n}.{k}", "report_time": note["day"], "text": note["text"]}
            for k, note in enumerate(history["notes"])
        ]
    rows += [
        {"report_id": f"t{n}", "patient_id": "t", "report_time": f"2025-0{n}-01", "exam": "CT chest", "text": text}
        for n, text in enumerate(NODULES, 1)
    ]
    rows += [
        {"report_id": f"o{n}", "patient_id": "o", "report_time": f"2025-0{n}-01", "exam": exam, "text": text}
        for n, (exam, text) in enumerate(ORGANS, 1)
    ]
    assert site.run(site.write("all.csv", rows), "--date", "2026-07-01") == 0
    return site


@pytest.mark.parametrize("number", range(len(SCENARIOS)), ids=[s["name"] for s in SCENARIOS])
def test_follow_up_scenarios(stories, number):
    found = stories.sql(
        f"""select concat_ws(' ', f.status, timing) from follow_ups f join reports using (report_key)
        where report_id like '{number}-%'
        order by f.report_time, report_id, sentence_no, due_date, closed_by nulls last"""
    )
    assert [status for (status,) in found] == SCENARIOS[number]["expect"]


@pytest.mark.parametrize("number", range(len(HISTORIES)), ids=[h["name"] for h in HISTORIES])
def test_asthma_histories(stories, number):
    found = stories.sql(
        f"""select status || ' ' || status_date, certainty from asthma_status where status != 'negative'
        and patient_key in (select patient_key from reports where patient_id = 'h{number}') order by status_date"""
    )
    assert [status for status, _ in found] == HISTORIES[number]["expect"]
    assert {certainty for _, certainty in found} <= {HISTORIES[number].get("certainty")}


def test_a_chart_review_is_compared_with_the_rules(stories, capsys):
    rows = [
        {"patient_id": f"h{n}", "label": "positive" if h["expect"] else "negative"} for n, h in enumerate(HISTORIES)
    ]
    rows[0]["label"] = "negative" if HISTORIES[0]["expect"] else "positive"
    review, out = stories.write("review.csv", rows), stories.folder / "disagreements.csv"
    assert stories.command("labels", "refine", "--task", "asthma", "--adjudications", review, "--out", out) == 0
    assert "baseline" in capsys.readouterr().out
    with out.open(newline="") as file:
        assert [row["patient_id"] for row in csv.DictReader(file) if row["evidence"]] == ["h0"]


def test_timelines_keep_sides_apart_and_no_new_nodules_ends_none(stories):
    found = stories.sql(
        """select laterality, month(report_time), is_present, size_mm, month(last_seen) from finding_timelines
        where patient_key in (select patient_key from reports where patient_id = 't') order by 1, 2"""
    )
    assert found == [
        *[("left", 1, True, 6, 3), ("left", 3, True, 9, 3), ("left", 4, False, None, 3)],
        *[("right", 1, True, 4, 1), ("right", 4, False, None, 1)],
    ]


def test_nodules_of_two_organs_are_never_mixed(stories):
    own = "patient_key in (select patient_key from reports where patient_id = 'o')"
    timelines = f"select body_region, list(size_mm order by report_time) from finding_timelines where {own} group by 1"
    assert dict(stories.sql(timelines)) == {"chest": [6, 10], "thyroid": [20, 20]}
    findings = stories.sql(f"select organ, size_mm, change from report_findings where {own} order by report_time")
    assert findings == [("lung", 6, None), ("lung", 10, "increased")]


@pytest.mark.parametrize(
    ("advice", "expected"),
    [
        ("Recommend chest CT in 6 months, then at 18 months if stable.", [False, True]),
        ("If stable, recommend chest CT in 6 months, then at 18 months.", [True, True]),
        ("Optional follow-up chest CT in 12 months is recommended.", [True]),
    ],
)
def test_a_condition_holds_for_its_own_steps(advice, expected):
    assert radevents.extract([f"7 mm lung nodule. {advice}"])["advised_steps"]["is_conditional"].to_pylist() == expected


@pytest.mark.parametrize(
    ("when", "due"),
    [("on 12/15/2025", "2025-12-15"), ("on 2025-12-03", "2025-12-03"), ("by 3 March 2026", "2026-03-03")]
    + [(when, "2025-02-04") for when in ("on 3/9/2025", "to compare with March 2024", "for 2026")],
)
def test_a_later_date_that_can_be_read_only_one_way_is_the_due_date(when, due):
    report = {"report_id": ["1"], "report_time": ["2025-01-05"], "text": [f"Recommend follow-up MRI {when}."]}
    assert str(radevents.extract(pa.table(report))["recommendations"]["due_date"][0]) == due


def test_the_finding_may_stand_in_the_sentence_before():
    tables = radevents.extract(["There is an 8 mm nodule in the right upper lobe. Lung-RADS 4A. Recommend CT."])
    [step] = tables["advised_steps"].to_pylist()
    assert (step["concept"], step["laterality"], step["size_mm"], step["body_region"]) == (
        "nodule",
        "right",
        8,
        "chest",
    )
    assert tables["assessments"].select(["system", "category"]).to_pylist() == [
        {"system": "Lung-RADS", "category": "4A"}
    ]


@pytest.mark.slow
def test_items_move_with_the_runs_date_and_outlive_models_and_corrections(site):
    texts = {name: f"{name.title()} lung nodule. Recommend chest CT in 3 months." for name in ("left", "right")}
    rows = [
        {"report_id": n, "patient_id": n, "report_time": "2026-01-01", "exam": "CT chest", "text": t}
        for n, t in texts.items()
    ]
    statuses = "select status, is_still_extracted from follow_ups order by laterality"
    assert site.run(site.write("a.csv", rows), "--date", "2026-03-15") == 0
    assert site.sql(statuses) == [("due", True)] * 2
    [keys] = site.sql("select follow_up_key, report_key from follow_ups where laterality = 'left'")
    decide(Home(site.home), *keys, "closed", "Done elsewhere", "Ada")
    corrected = {**rows[0], "status": "corrected", "text": f"Heart is normal. {rows[0]['text']}"}
    assert site.run(site.write("b.csv", [corrected]), "--date", "2026-06-01") == 0
    assert site.sql(statuses) == [("closed", True), ("overdue", True)]
    assert site.sql("select advised, closed_without_exam, rate from adherence") == [(2, 1, 0)]

    # Under rules that take this advice for no step, as a new model might, both stay. The day does not move back.
    rules = shutil.copy(Path(radevents.__file__).parent / "extractors/advice/steps.toml", site.home / "ours.toml")
    rules.write_text(
        rules.read_text().replace("no_step = '", "no_step = 'chest|").replace("rejected = '", "rejected = 'recommend|")
    )
    site.configure('advice.steps = "ours.toml"')
    assert site.run("--date", "2026-02-01") == 0
    assert site.sql(statuses) == [("closed", False), ("overdue", False)]
    assert site.sql("select distinct as_of::varchar from follow_ups") == [("2026-06-01",)]
