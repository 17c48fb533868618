import pyarrow as pa
import pytest

import radevents
from radevents.extractors import EXTRACTORS, TASKS
from radevents.text.markup import read_markup


def labels(text, exam="XR chest"):
    rows = radevents.extract(pa.table({"report_id": ["1"], "exam": [exam], "text": [text]}))[
        "report_labels"
    ].to_pylist()
    return {row["task"]: row for row in rows}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("INDICATION: Pneumonia.\nFINDINGS: No consolidation or edema.", "no_infiltrate none not_consistent"),
        ("The right lower lobe pneumonia has resolved.", "no_infiltrate none not_consistent"),
        ("Right upper lobe consolidation, concerning for pneumonia.", "localized probable not_consistent"),
        ("Left lower lobe opacity, atelectasis versus pneumonia.", "localized suspected not_consistent"),
        ("No change in diffuse pulmonary edema.", "diffuse none consistent"),
    ],
)
def test_classes(text, expected):
    assert [row["label"] for row in labels(text).values()] == expected.split()


def test_the_rationale_is_the_sentence_that_decided():
    found = labels("The tube is in place. New lingular pneumonia. No pneumothorax.")
    assert (found["pna"]["rationale"], found["ali"]["rationale"]) == ("New lingular pneumonia.", None)


@pytest.mark.parametrize("exam", ["CT chest", "XR knee"])
def test_other_exams_get_no_label(exam):
    assert labels("Pneumonia.", exam) == {}


def test_starter_reports_have_a_rationale_for_exactly_their_positive_labels():
    reports = read_markup(EXTRACTORS["classes"].starter_files())
    assert len({report.text for report in reports}) >= 600
    for report in reports:
        assert all(value in TASKS[task].classes for task, value in report.classes.items()), report.origin
        justified = {task for span in report.sentences for task in span.label.split("+")}
        assert justified == {task for task, value in report.classes.items() if value != TASKS[task].negative}, (
            report.origin
        )
