"""What the guidelines of guidelines.toml expect for a report's findings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf
from pathlib import Path

import numpy as np
import pyarrow as pa

from radevents.extractors.advice.guideline_rules import Conditions, Guideline, GuidelineRule, read_guidelines
from radevents.extractors.advice.lesions import Lesion, find_lesions
from radevents.extractors.advice.rows import rows_by_report
from radevents.extractors.batch import Batch
from radevents.extractors.events import LEVELS
from radevents.extractors.findings.mentions import is_among
from radevents.extractors.recommendations.intervals import IntervalReader

LIKELY = LEVELS[:2]
TELL_APART = ("size_mm", "site", "laterality", "list_no")
OLD_AND_YOUNG = (120, 0)  # the ages to try when none is known


@dataclass(frozen=True)
class Expectation:
    """What a guideline expects for one finding."""

    name: str
    guideline: Guideline
    lesion: Lesion
    rules: tuple[GuidelineRule, ...]  # several when the age or the number of findings can be read in several ways

    @property
    def is_required(self) -> bool:
        """Whether every reading calls for a step."""
        return all(rule.is_required for rule in self.rules)

    @property
    def urgency(self) -> tuple[bool, float, float]:
        """The least is the finding that decides: a step is required, it is due first, and it is large."""
        due = min((step.days[1] for rule in self.rules for step in rule.steps if step.days), default=inf)
        return not self.is_required, due, -(self.lesion.row["size_mm"] or 0)


def in_scope(findings: pa.Table, scopes: Iterable[Conditions]) -> pa.Table:
    """The present findings that have the organ, concept and modality of any of the scopes."""
    is_wanted = np.zeros(len(findings), bool)
    for scope in scopes:
        fits = is_among(findings["organ"], [scope.organ]) if scope.organ else np.ones(len(findings), bool)
        if scope.modalities:
            fits &= is_among(findings["modality"], scope.modalities)
        if scope.concepts:
            fits &= is_among(findings["concept"], scope.concepts) | is_among(findings["diagnosis"], scope.concepts)
        is_wanted |= fits
    return findings.filter(is_wanted & findings["is_present"].to_numpy())


def holds(
    conditions: Conditions, lesion: Lesion, age: int | None, is_multiple: bool = False, is_mean: bool = False
) -> bool:
    """Whether a finding meets all the conditions. With no age, it meets those on age."""
    wanted, row, exam = conditions, lesion.row, lesion.exam
    is_sized = wanted.from_mm is not None or wanted.below_mm is not None
    size = lesion.size_mm(is_mean) if is_sized else 0
    called = {row["concept"], row["diagnosis"] if row["diagnosis_certainty"] in LIKELY else None}
    is_placed_by_exam = bool(wanted.or_exam and not row["site"] and wanted.or_exam.search(exam.row["exam"] or ""))
    return (
        wanted.organ in (None, row["organ"])
        and (not wanted.concepts or not wanted.concepts.isdisjoint((row["concept"], row["diagnosis"])))
        and (not wanted.modalities or row["modality"] in wanted.modalities)
        and size is not None
        and (wanted.from_mm or 0) <= size < (wanted.below_mm or inf)
        and (not wanted.compositions or (row["composition"] or "solid") in wanted.compositions)
        and (not wanted.diagnoses or not wanted.diagnoses.isdisjoint(called))
        and wanted.is_multiple in (None, is_multiple)
        and (wanted.up_to_hu is None or (row["hu"] is not None and row["hu"] <= wanted.up_to_hu))
        and (age is None or (wanted.from_age or 0) <= age < (wanted.below_age or inf))
        and (not wanted.stable_days or lesion.stable_days >= wanted.stable_days)
        and (not wanted.wording or lesion.says(wanted.wording) or is_placed_by_exam)
        and not (wanted.unless_wording and lesion.says(wanted.unless_wording))
        and not (wanted.unless_report and exam.says(wanted.unless_report))
        and not (wanted.unless_known_cancer and exam.has_known_cancer)
        and not (wanted.unless_screening and exam.is_screening)
    )


class Guidelines:
    """The guidelines of a model's folder, ready to apply."""

    def __init__(self, folder: Path, intervals: IntervalReader) -> None:
        self.rules, self.intervals = read_guidelines(folder / "guidelines.toml"), intervals

    def lesions(self, batch: Batch, findings: pa.Table) -> Iterator[list[Lesion]]:
        """Those rows of findings with their words, for each report."""
        return find_lesions(batch, findings, self.rules.words, self.intervals)

    def expectations(self, lesions: Sequence[Lesion]) -> Iterator[list[Expectation]]:
        """For each guideline that applies to a report, what it expects for each finding. The deciding one is first."""
        age = lesions[0].exam.row["age_years"]
        for name, guideline in self.rules.guidelines.items():
            covered = [one for one in lesions if holds(guideline, one, age) and not _is_exempt(guideline, one, age)]
            expected = []
            for lesion in covered:
                readings = product(OLD_AND_YOUNG if age is None else [age], _multiplicities(lesion, covered))
                fitting = (_first_rule(guideline, lesion, *reading) for reading in readings)
                if distinct := {rule.name: rule for rule in fitting if rule and not rule.is_exempt}:
                    expected.append(Expectation(name, guideline, lesion, tuple(distinct.values())))
            if expected:
                yield sorted(expected, key=lambda one: one.urgency)

    def named_in(self, batch: Batch, keys: pa.Array) -> dict[str, list[list[Expectation]]]:
        """For those reports, the expectations of each guideline that they name."""
        names = [guideline.named for guideline in self.rules.guidelines.values() if guideline.named]
        texts = rows_by_report(keys, batch.reports, ["text"])
        naming = [key for key, [row] in texts.items() if any(name.search(row["text"]) for name in names)]
        if not naming:
            return {}
        findings = batch.tables["findings"]
        findings = in_scope(findings.filter(is_among(findings["report_key"], naming)), self.rules.guidelines.values())
        return {
            row["report_key"]: [
                expected
                for expected in self.expectations(lesions)
                if (name := expected[0].guideline.named) and name.search(row["text"])
            ]
            for lesions in self.lesions(batch, findings)
            for row in [lesions[0].exam.row]
        }


def _first_rule(guideline: Guideline, lesion: Lesion, age: int | None, is_multiple: bool) -> GuidelineRule | None:
    fitting = (rule for rule in guideline.rules if holds(rule, lesion, age, is_multiple, guideline.uses_mean_size))
    return next(fitting, None)


def _is_exempt(guideline: Guideline, lesion: Lesion, age: int | None) -> bool:
    rule = _first_rule(guideline, lesion, age, lesion.row["is_multiple"])
    return bool(rule and rule.is_exempt)


def _multiplicities(lesion: Lesion, covered: Sequence[Lesion]) -> tuple[bool, ...]:
    """One solid nodule beside a subsolid one, or beside a mention that may be itself again, can be read either way."""
    row, others = lesion.row, [other.row for other in covered if other is not lesion]
    is_solid = row["composition"] in (None, "solid")
    is_surely_several = row["is_multiple"] or any(
        (other["composition"] in (None, "solid")) == is_solid
        and (other["is_multiple"] or any(None not in (row[c], other[c]) and row[c] != other[c] for c in TELL_APART))
        for other in others
    )
    return (True,) if is_surely_several else (False, True) if others else (False,)
