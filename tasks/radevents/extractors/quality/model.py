"""Fill guideline_checks and measure_cases."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from radevents.extractors.advice.guidelines import Expectation, Guidelines, in_scope
from radevents.extractors.advice.rows import Row, rows_by_report
from radevents.extractors.batch import Batch
from radevents.extractors.policy_files import read_policy
from radevents.extractors.quality import GUIDELINE_CHECKS, MEASURE_CASES
from radevents.extractors.quality.measures import case_of
from radevents.extractors.quality.policy import MeasureRules
from radevents.extractors.quality.verdicts import steps_for, verdict
from radevents.extractors.recommendations.intervals import IntervalReader
from radevents.tables import REPORT_CONTEXT
from radevents.text.lexicon import read_toml

BORROWED = ("guidelines.toml", "recommendations_lexicon.toml")  # from the advice model
SUBJECT_COLUMNS = ("finding_key", "organ", "concept", "size_mm")


def adopt(folder: Path, upstream: Mapping[str, Any]) -> None:
    """Copy the guidelines, and the words for times, as the advice model has them."""
    for name in BORROWED:
        shutil.copyfile(upstream["advice"].folder / name, folder / name)


class Model:
    """The guidelines and the measures, ready to apply."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.measures = read_policy(MeasureRules, folder / "measures.toml").measures
        intervals = IntervalReader(read_toml(folder / "recommendations_lexicon.toml")["intervals"])
        self.guidelines = Guidelines(folder, intervals)

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """Both tables, for a batch that the extractors upstream have read."""
        scopes = [
            *self.guidelines.rules.guidelines.values(),
            *(case for one in self.measures.values() for case in one.cases),
        ]
        covered = in_scope(batch.tables["findings"], scopes)
        keys, checks, cases = covered["report_key"].unique(), [], []
        steps_of = rows_by_report(keys, batch.tables["advised_steps"])
        findings_of = rows_by_report(keys, batch.tables["findings"], SUBJECT_COLUMNS)
        for lesions in self.guidelines.lesions(batch, covered):
            report = {name: lesions[0].exam.row[name] for name in ("report_key", *REPORT_CONTEXT)}
            steps = steps_of[report["report_key"]]
            findings = {row["finding_key"]: row for row in findings_of[report["report_key"]]}
            checks += [report | _check(expected, steps, findings) for expected in self.guidelines.expectations(lesions)]
            for name, measure in self.measures.items():
                if case := case_of(measure, lesions, steps, findings):
                    values = {"finding_key": case[0].row["finding_key"], "is_in_numerator": case[1]}
                    cases.append(report | values | {"measure": name, "is_lower_better": measure.is_lower_better})
        tables = (GUIDELINE_CHECKS, checks), (MEASURE_CASES, cases)
        return {table.name: table.from_rows(rows) if rows else table.empty for table, rows in tables}


def _check(expected: Sequence[Expectation], steps: Sequence[Row], findings: Mapping[str, Row]) -> dict[str, Any]:
    deciding = expected[0]
    lesion, guideline = deciding.lesion, deciding.guideline
    result, step = verdict(expected, steps_for([one.lesion for one in expected], guideline.parts, steps, findings))
    return {
        "guideline": deciding.name,
        "finding_key": lesion.row["finding_key"],
        "sentence_no": (number := min(lesion.sentence_nos)),
        "text": lesion.exam.sentences[number]["text"],
        "size_mm": lesion.row["size_mm"] and lesion.size_mm(guideline.uses_mean_size),
        "rule": "; ".join(rule.name for rule in deciding.rules),
        "expected": "; or ".join(dict.fromkeys(rule.expected for rule in deciding.rules)),
        "advised": step and step["advice"],
        "step_key": step and step["step_key"],
        "verdict": result,
    }
