"""Compare a report's steps with what a guideline expects."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from radevents.extractors.advice.guideline_rules import ExpectedStep
from radevents.extractors.advice.guidelines import Expectation
from radevents.extractors.advice.lesions import Lesion
from radevents.extractors.policy_files import Names
from radevents.extractors.recommendations.rules import stated_interval

LEEWAY = 0.1  # so that 12 weeks are 3 months


class StepRow(NamedTuple):
    """A row of `advised_steps`."""

    step_key: str
    sentence_no: int
    advice: str
    kind: str | None
    test: str | None
    closed_by: str | None
    is_closed_by_biopsy: bool
    is_minor: bool
    is_declined: bool
    is_amended: bool
    body_region: str | None
    finding_key: str | None
    concept: str | None
    size_mm: float | None
    time_rule: str | None
    interval_days: int
    window_start_days: int


class Advised(NamedTuple):
    """A report's steps, and the organs of their findings."""

    steps: Sequence[StepRow]
    organs: Mapping[str | None, str | None]  # by finding_key


def steps_for(lesions: Sequence[Lesion], parts: Names, advised: Advised) -> list[StepRow]:
    """The steps in force that are about these findings, which lie in one organ, in the order of their times."""
    if not advised.steps:
        return []
    keys, organ = {lesion.row.finding_key for lesion in lesions}, lesions[0].row.organ
    concepts = {None, *(name for lesion in lesions for name in (lesion.row.concept, lesion.row.diagnosis))}
    sentences = {number for lesion in lesions for number in lesion.sentence_nos}

    def is_about(step: StepRow) -> bool:
        covered = set((step.body_region or "").split())
        if step.finding_key in keys or (step.sentence_no in sentences and not covered.isdisjoint(parts)):
            return True
        if organ in covered:  # an exam of this very organ
            return True
        # The impression may word the finding so that findings takes it for another thing.
        is_alike = advised.organs.get(step.finding_key) in (None, organ) and step.concept in concepts
        return is_alike and not step.size_mm and not covered.isdisjoint(parts)

    relevant = (step for step in advised.steps if not step.is_amended and is_about(step))
    return sorted(relevant, key=lambda step: step.interval_days or 0)


def verdict(expected: Sequence[Expectation], steps: Sequence[StepRow]) -> tuple[str, StepRow | None]:
    """The verdict for the first of a guideline's findings, and the step that it rests on."""
    deciding, advised = expected[0], [step for step in steps if not step.is_declined]
    if not deciding.is_required:
        advised = [step for step in advised if step.kind not in deciding.guideline.always_allowed]
    if not advised:
        return "missing" if deciding.is_required else "concordant", next(iter(steps), None)
    options = [option for rule in deciding.rules for option in rule.steps]
    # Of a series of one test, only the first must fit.
    firsts = {(step.kind, step.closed_by): step for step in reversed(advised)}
    for step in reversed(firsts.values()):
        if step.time_rule == "guideline" or any(_fits(step, option) for option in options):
            return "concordant", step
    return "different" if options else "unneeded", advised[0]


def _fits(step: StepRow, option: ExpectedStep) -> bool:
    """A step with no time of its own is outside no interval."""
    modalities = [] if step.is_minor else (step.closed_by or "").split()  # a CT can close a radiograph
    if option.test not in ("any", step.kind, *modalities):
        return option.test == "biopsy" and step.is_closed_by_biopsy
    if not option.days or step.time_rule != "stated_time":
        return True
    low, high = option.days[0] * (1 - LEEWAY), option.days[1] * (1 + LEEWAY)
    is_deadline = not step.window_start_days
    is_late_enough = is_deadline or step.window_start_days >= stated_interval(low, high).earliest
    return is_late_enough and low <= step.interval_days <= high
