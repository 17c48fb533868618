"""The manual's questions have the answers that the demo's reports give."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parent.parent / "docs" / "questions.md").read_text(encoding="utf-8")
QUERIES = dict(re.findall(r"^### (.*?)\n.*?```sql\n(.*?)```", PAGE, re.S | re.M))


@pytest.mark.parametrize(
    ("question", "columns", "answer"),
    [
        (
            "Which patients have a growing nodule?",
            "patient_id, laterality, size_mm",
            [("0004417", "right", 11), ("0041190", "bilateral", None), ("0043826", "left", 9)],
        ),
        (
            "Which nodules grew by 2 mm or more?",
            "site, first_size_mm, last_size_mm",
            [("left_upper_lobe", 4, 9), ("right_upper_lobe", 7, 11)],
        ),
        (
            "What is the sum of a patient's target lesions over time?",
            "sum_mm, lesions, percent_from_nadir",
            [(56, 3, 0), (78, 3, 39), (85, 3, 0)],
        ),
        ("At which levels is the spinal canal severely narrowed?", "level, patients", [("L3-L4", 1), ("L4-L5", 2)]),
        (
            "What share of CT pulmonary angiograms shows an embolism?",
            "institution, exams, positive",
            [("harbor_general", 3, 1), ("st_brigid", 2, 1)],
        ),
    ],
)
def test_a_question_has_its_answer(demo, question, columns, answer):
    assert demo.sql(f"select {columns} from ({QUERIES[question]}) order by all") == answer
