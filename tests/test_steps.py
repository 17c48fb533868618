"""Steps of every kind, what completes them, and people's decisions. The stories share one home."""

import re
from pathlib import Path

import pytest

from conftest import Site
from radevents.lake.decisions import decide
from radevents.lake.home import Home

STORIES = [
    (*head.split(":"), [line.split(" | ") for line in lines])
    for block in Path(__file__).with_name("step_stories.txt").read_text().split("\n= ")[1:]
    for head, *lines in [block.strip().splitlines()]
]
NODULE = "FINDINGS: 8 mm nodule in the right upper lobe.\nIMPRESSION: Lung nodule. "
ADVICE = f"{NODULE}Recommend chest CT in 6 months."
# A report, which a person decides on, and then what is corrected.
CORRECTIONS = {
    "wording": (ADVICE, {"text": ADVICE.replace("FINDINGS:", "FINDINGS: Normal heart.")}),
    "call": (ADVICE, {"text": "ADDENDUM: Discussed with the ED."}),
    "urgency": (f"{NODULE}Optional chest CT in 12 months.", {"text": f"{NODULE}Recommend urgent chest CT."}),
    "finding": (ADVICE, {"text": ADVICE.replace("8 mm", "18 mm")}),
    "date": (ADVICE, {"text": ADVICE.replace("6 months", "3 months")}),
    "patient": (ADVICE, {"patient_id": "another"}),
    "series": (f"{NODULE}Recommend chest CT in 3 months. Recommend chest CT in 6 months.", {"text": ADVICE}),
}
EXAMS = {
    "late_exam": ("CT chest", "Stable right lung nodule."),
    "near_fit": ("MRI chest", "Stable right lung nodule."),
    "wrong_exam": ("CT chest", "Stable right lung nodule."),
}


def report(name, text=ADVICE, **columns):
    return {
        "report_id": name,
        "patient_id": name,
        "report_time": "2025-01-05",
        "exam": "CT chest",
        "text": text,
        **columns,
    }


def exam(name):
    description, text = EXAMS[name]
    return report(f"{name}.2", text, patient_id=name, report_time="2025-07-05", exam=description, institution="desk")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("steps"))
    rows = [
        report(f"{n}-{k}", text.replace("\\n", "\n"), patient_id=n, report_time=day, exam=description)
        for n, (_, _, reports) in enumerate(STORIES)
        for k, (day, description, text) in enumerate(reports)
    ]
    rows += [report(name, text) for name, (text, _) in CORRECTIONS.items()]
    rows += [report(name, institution="desk") for name in (*EXAMS, "no_exam")]
    rows += [exam("near_fit"), exam("wrong_exam"), report("died", death_date="2025-03-01")]
    assert site.run(site.write("first.csv", rows), "--date", "2026-07-01") == 0
    [site.adherence_before] = site.sql("select advised, completed from adherence where institution = 'desk'")

    def act(name, status, column="null"):
        query = f"select follow_up_key, report_key, {column} from follow_ups join reports using (report_key)"
        key, report_key, exam_key = site.sql(f"{query} where report_id = '{name}' order by due_date")[0]
        decide(Home(site.home), key, report_key, status, "Checked", "Ada", exam_key=exam_key)

    for name in (*CORRECTIONS, "late_exam", "no_exam"):
        act(name, "dismissed")
    act("near_fit", "confirmed", "possibly_completed_by")
    act("wrong_exam", "reopened", "completed_by")
    rows = [report(name, text, status="corrected") | changes for name, (text, changes) in CORRECTIONS.items()]
    assert site.run(site.write("second.csv", [*rows, exam("late_exam")]), "--date", "2026-07-01") == 0
    return site


def steps_of(site, name, columns):
    return site.sql(f"select {columns} from follow_ups f join reports using (report_key) where report_id = '{name}'")


@pytest.fixture(scope="module")
def outcomes(home):
    rows = home.sql(
        """select patient_id, string_agg(concat_ws(' ', kind, due_date - f.report_time::date, case
            when possibly_completed_by is not null then 'near'
            when f.status in ('pending', 'due', 'overdue') then 'open' else f.status end
        ), ', ' order by report_id, due_date, kind) from follow_ups f join reports using (report_key) group by 1"""
    )
    return dict(rows)


@pytest.mark.parametrize("number", range(len(STORIES)), ids=[story[0] for story in STORIES])
def test_stories(outcomes, number):
    assert outcomes.get(str(number), "") == STORIES[number][1].strip()


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("wording", "dismissed", "A person dismissed it"),
        ("call", "dismissed", "A person dismissed it"),
        ("urgency", "overdue", "open again: the urgency changed"),
        ("finding", "overdue", "open again: the finding changed"),
        ("date", "overdue", "open again: the due date changed"),
        ("patient", "overdue", "open again: .* another patient"),
        ("series", "overdue", "No later exam fits"),
        ("died", "lapsed", "has died"),
        ("near_fit", "completed", "A person confirmed"),
        ("wrong_exam", "overdue", "No later exam fits"),
    ],
)
def test_a_decision_holds_for_the_advice_that_the_person_saw(home, name, status, reason):
    [step] = steps_of(home, name, "f.status, status_reason")
    assert step[0] == status
    assert re.search(reason, step[1])


def test_an_exam_is_linked_to_a_closed_step_and_closing_raises_no_rate(home):
    assert steps_of(home, "late_exam", "f.status, completed_by is not null") == [("dismissed", True)]
    assert home.adherence_before == (4, 1)
    after = "select advised, completed, overdue, closed_without_exam from adherence where institution = 'desk'"
    assert home.sql(after) == [(4, 2, 1, 1)]


def test_a_step_leads_to_its_finding(home):
    query = (
        "select f.organ, f.size_mm from follow_ups s join findings f using (finding_key) where s.institution = 'desk'"
    )
    assert home.sql(query) == [("lung", 8)] * 4
