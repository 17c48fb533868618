"""What the guidelines of guidelines.toml expect for a report's findings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf
from operator import attrgetter
from pathlib import Path

import numpy as np

from radevents.extractors.advice.guideline_rules import Conditions, Guideline, GuidelineRule, read_guidelines
from radevents.extractors.advice.lesions import Lesion, find_lesions
from radevents.extractors.advice.step import agree
from radevents.extractors.batch import Batch
from radevents.extractors.events import LEVELS
from radevents.extractors.recommendations.intervals import IntervalReader
from radevents.text.patterns import NamedPatterns

LIKELY = LEVELS[:2]
TELL_APART = attrgetter("size_mm", "site", "laterality", "list_no")
SCOPE_COLUMNS = ("organ", "modality", "concept", "diagnosis")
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
        return not self.is_required, due, -(self.lesion.row.size_mm or 0)


def in_scope(batch: Batch, scopes: Iterable[Conditions]) -> np.ndarray:
    """For each finding, whether it is present and has the organ, concept and modality of any of the scopes."""
    findings = batch.tables["findings"]
    organ, modality, concept, diagnosis = (batch.coded(findings, name) for name in SCOPE_COLUMNS)
    is_wanted = np.zeros(len(findings), bool)
    for scope in scopes:
        fits = organ.among([scope.organ]) if scope.organ else np.ones(len(findings), bool)
        if scope.modalities:
            fits &= modality.among(scope.modalities)
        if scope.concepts:
            fits &= concept.among(scope.concepts) | diagnosis.among(scope.concepts)
        is_wanted |= fits
    return is_wanted & findings["is_present"].to_numpy()


def holds(
    conditions: Conditions, lesion: Lesion, age: int | None, is_multiple: bool = False, is_mean: bool = False
) -> bool:
    """Whether a finding meets all the conditions. With no age, it meets those on age."""
    wanted, row, exam = conditions, lesion.row, lesion.exam
    return (
        wanted.organ in (None, row.organ)
        and (not wanted.concepts or row.concept in wanted.concepts or row.diagnosis in wanted.concepts)
        and (not wanted.modalities or row.modality in wanted.modalities)
        and (not wanted.compositions or (row.composition or "solid") in wanted.compositions)
        and ((wanted.from_mm is None and wanted.below_mm is None) or _is_of_size(wanted, lesion.size_mm(is_mean)))
        and (not wanted.diagnoses or _is_called(lesion, wanted.diagnoses))
        and wanted.is_multiple in (None, is_multiple)
        and (wanted.up_to_hu is None or (row.hu is not None and row.hu <= wanted.up_to_hu))
        and (age is None or (wanted.from_age or 0) <= age < (wanted.below_age or inf))
        and (not wanted.stable_days or lesion.stable_days >= wanted.stable_days)
        and (not wanted.wording or lesion.says(wanted.wording) or _is_placed_by_exam(wanted, lesion))
        and not (wanted.unless_wording and lesion.says(wanted.unless_wording))
        and not (wanted.unless_sampled and lesion.is_sampled(wanted.unless_sampled))
        and not (wanted.unless_report and exam.says(wanted.unless_report))
        and not (wanted.unless_known_cancer and exam.has_known_cancer)
        and not (wanted.unless_screening and exam.is_screening)
    )


def _is_of_size(wanted: Conditions, size_mm: float | None) -> bool:
    return size_mm is not None and (wanted.from_mm or 0) <= size_mm < (wanted.below_mm or inf)


def _is_called(lesion: Lesion, diagnoses: frozenset[str]) -> bool:
    row = lesion.row
    return row.concept in diagnoses or (row.diagnosis in diagnoses and row.diagnosis_certainty in LIKELY)


def _is_placed_by_exam(wanted: Conditions, lesion: Lesion) -> bool:
    return bool(wanted.or_exam and not lesion.row.site and wanted.or_exam.search(lesion.exam.row.exam or ""))


class Guidelines:
    """The guidelines of a model's folder, ready to apply."""

    def __init__(self, folder: Path, intervals: IntervalReader) -> None:
        self.rules, self.intervals = read_guidelines(folder / "guidelines.toml"), intervals
        self.names = NamedPatterns({name: one.named for name, one in self.rules.guidelines.items() if one.named})

    def lesions(self, batch: Batch, is_wanted: np.ndarray) -> Iterator[list[Lesion]]:
        """The wanted rows of findings with their words, for each report."""
        return find_lesions(batch, is_wanted, self.rules.words, self.intervals)

    def expectations(self, lesions: Sequence[Lesion]) -> Iterator[list[Expectation]]:
        """For each guideline that applies to a report, what it expects for each finding. The deciding one is first."""
        age, organs = lesions[0].exam.row.age_years, {lesion.row.organ for lesion in lesions}
        for name, guideline in self.rules.guidelines.items():
            if guideline.organ not in organs:
                continue
            covered = [one for one in lesions if holds(guideline, one, age) and not _is_exempt(guideline, one, age)]
            expected = []
            for lesion in covered:
                readings = product(OLD_AND_YOUNG if age is None else [age], _multiplicities(lesion, covered))
                fitting = (_first_rule(guideline, lesion, *reading) for reading in readings)
                if distinct := {rule.name: rule for rule in fitting if rule and not rule.is_exempt}:
                    expected.append(Expectation(name, guideline, lesion, tuple(distinct.values())))
            if expected:
                yield sorted(expected, key=lambda one: one.urgency)

    def named_in(self, batch: Batch, texts: Mapping[int, str]) -> dict[int, list[list[Expectation]]]:
        """From the texts of some reports, by their places: the expectations of each guideline that they name."""
        if not texts:
            return {}
        reports, is_covered = (
            batch.doc_index_of(batch.tables["findings"]),
            in_scope(batch, self.rules.guidelines.values()),
        )
        covered = texts.keys() & reports[is_covered].tolist()
        named = {report: names for report in covered if (names := self.names.names_in(texts[report]))}
        return {
            report: [expected for expected in self.expectations(lesions) if expected[0].name in named[report]]
            for lesions in self.lesions(batch, is_covered & np.isin(reports, list(named)))
            for report in [lesions[0].exam.place]
        }


def _first_rule(guideline: Guideline, lesion: Lesion, age: int | None, is_multiple: bool) -> GuidelineRule | None:
    fitting = (rule for rule in guideline.rules if holds(rule, lesion, age, is_multiple, guideline.uses_mean_size))
    return next(fitting, None)


def _is_exempt(guideline: Guideline, lesion: Lesion, age: int | None) -> bool:
    rule = _first_rule(guideline, lesion, age, lesion.row.is_multiple)
    return bool(rule and rule.is_exempt)


def _multiplicities(lesion: Lesion, covered: Sequence[Lesion]) -> tuple[bool, ...]:
    """One solid nodule beside a subsolid one, or beside a mention that may be itself again, can be read either way."""
    row, others = lesion.row, [other.row for other in covered if other is not lesion]
    is_solid = row.composition in (None, "solid")
    is_surely_several = row.is_multiple or any(
        (other.composition in (None, "solid")) == is_solid
        and (other.is_multiple or not all(map(agree, TELL_APART(row), TELL_APART(other))))
        for other in others
    )
    return (True,) if is_surely_several else (False, True) if others else (False,)
