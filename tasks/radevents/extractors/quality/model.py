"""Fill guideline_checks and measure_cases."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from radevents.extractors.advice.guidelines import Expectation, Guidelines, in_scope
from radevents.extractors.batch import Batch
from radevents.extractors.policy_files import read_policy
from radevents.extractors.quality import GUIDELINE_CHECKS, MEASURE_CASES
from radevents.extractors.quality.measures import case_of
from radevents.extractors.quality.policy import MeasureRules
from radevents.extractors.quality.verdicts import Advised, StepRow, steps_for, verdict
from radevents.extractors.recommendations.intervals import IntervalReader
from radevents.extractors.rows import columns_of, rows_by_report, table_of
from radevents.text.lexicon import read_toml

BORROWED = ("guidelines.toml", "recommendations_lexicon.toml")  # from the advice model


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
        cases = (case for measure in self.measures.values() for case in measure.cases)
        self.scopes = [*self.guidelines.rules.guidelines.values(), *cases]

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """Both tables, for a batch that the extractors upstream have read."""
        findings, is_covered, checks, cases = batch.tables["findings"], in_scope(batch, self.scopes), [], []
        report_of, is_read = batch.doc_index_of(findings), np.zeros(len(batch.reports), bool)
        is_read[report_of[is_covered]] = True
        steps_of = rows_by_report(StepRow, batch, batch.tables["advised_steps"], is_read)
        keys, organs = columns_of(findings, ("finding_key", "organ"), np.flatnonzero(is_read.take(report_of)))
        organ_of = dict(zip(keys, organs, strict=True))
        for lesions in self.guidelines.lesions(batch, is_covered):
            report = lesions[0].exam.place
            advised = Advised(steps_of[report], organ_of)
            checks += [_check(expected, advised) for expected in self.guidelines.expectations(lesions)]
            for name, measure in self.measures.items():
                if case := case_of(measure, lesions, advised):
                    values = {"report": report, "finding_key": case[0].row.finding_key, "is_in_numerator": case[1]}
                    cases.append(values | {"measure": name, "is_lower_better": measure.is_lower_better})
        return {t.name: table_of(batch, t, rows) for t, rows in ((GUIDELINE_CHECKS, checks), (MEASURE_CASES, cases))}


def _check(expected: Sequence[Expectation], advised: Advised) -> dict[str, Any]:
    deciding = expected[0]
    lesion, guideline = deciding.lesion, deciding.guideline
    result, step = verdict(expected, steps_for([one.lesion for one in expected], guideline.parts, advised))
    return {
        "report": lesion.exam.place,
        "sentence": lesion.exam.first_sentence + lesion.sentence_nos[0],
        "guideline": deciding.name,
        "finding_key": lesion.row.finding_key,
        "size_mm": lesion.row.size_mm and lesion.size_mm(guideline.uses_mean_size),
        "rule": "; ".join(rule.name for rule in deciding.rules),
        "expected": "; or ".join(dict.fromkeys(rule.expected for rule in deciding.rules)),
        "advised": step and step.advice,
        "step_key": step and step.step_key,
        "verdict": result,
    }
