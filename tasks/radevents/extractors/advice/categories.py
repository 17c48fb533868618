"""Assessment categories as advice: they time advice that has no time, and add a step where a finding has no advice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from radevents.extractors.advice.matching import Matching, side_in
from radevents.extractors.advice.policy import CategoryStep, StepRules, System
from radevents.extractors.advice.report import Report
from radevents.extractors.advice.step import Step, Subject, Timing, agree
from radevents.extractors.advice.subjects import Subjects
from radevents.extractors.recommendations.rules import stated_interval

SOON_DAYS = 30  # a category that is due so soon may be acted on at once, and times advice of any kind
MOST_ASSESSMENTS = 60  # of one report


@dataclass(frozen=True)
class Assessed:
    """A finding with its category, and the step that this calls for, if any."""

    name: str
    sentence_no: int
    system: System
    subject: Subject
    side: str | None
    rule: CategoryStep | None

    @cached_property
    def timing(self) -> Timing:
        """When its step is due."""
        days = self.rule.days if self.rule else 0
        interval = stated_interval(days, days)
        if days <= SOON_DAYS:
            return Timing(interval._replace(earliest=0), "assessment_category")
        return Timing(interval, "assessment_category", days / 2)


class Categories:
    """The categories of one report."""

    def __init__(self, report: Report, subjects: Subjects, matching: Matching, rules: StepRules) -> None:
        self.report, self.subjects, self.matching, self.rules = report, subjects, matching, rules
        self.assessed = list(self._assessed())
        self.calling = sorted((one for one in self.assessed if one.rule), key=lambda one: one.timing.interval.days)

    def time(self, step: Step) -> None:
        """Give it its own finding's category, and that category's time unless it has a better one."""
        if not (candidates := [one for one in self.calling if self._is_about(step, one)]):
            return
        same_finding = [one for one in candidates if one.subject.finding_key == step.subject.finding_key is not None]
        same_kind = [one for one in candidates if self._kind(one) == step.kind]
        category = (same_finding or same_kind or candidates)[0]
        step.category = category.name
        fits = self._kind(category) == step.kind or category.timing.interval.days <= SOON_DAYS
        if fits and step.timing and not step.timing.is_given:
            step.timing = category.timing

    def steps(self, advised: Sequence[Step]) -> list[Step]:
        """A step for each category whose finding has no advice. One exam or referral serves several lesions."""
        steps: list[Step] = []
        for one in self.calling:
            rivals = [
                other
                for other in self.calling
                if other.system is one.system
                and self._is_addendum(other) == self._is_addendum(one)
                and agree(other.side, one.side)
            ]
            is_foremost = rivals[0].rule == one.rule
            if (one.system.per_exam and not is_foremost) or any(
                self._covers(step, one, is_foremost) for step in advised
            ):
                continue
            if not any(_is_same_action(self._step(one), step) for step in steps):
                steps.append(self._step(one))
        return steps

    def is_reassessed(self, step: Step) -> bool:
        """Whether an addendum gives its finding a category that calls for something else, or for nothing."""
        if not step.category or self.report.sentences[step.sentence_no].section == "addendum":
            return False
        later = [one for one in self.assessed if self._is_addendum(one) and self._is_about(step, one)]
        is_same = (
            one.name == step.category or (one.rule and self._kind(one) == step.kind == "biopsy") for one in later
        )
        return bool(later) and not any(is_same) and all(one.subject.may_be(step.subject) for one in later)

    def _covers(self, step: Step, one: Assessed, is_foremost: bool) -> bool:
        """Whether the report's own words already say what to do about this finding."""
        if not self._is_about(step, one):
            return False
        if self._is_addendum(one) and self.report.sentences[step.sentence_no].section != "addendum":
            return step.kind == self._kind(one) and step.category == one.name
        is_same_finding = one.subject.finding_key is not None and step.subject.finding_key == one.subject.finding_key
        if not step.timing:  # "no follow-up" does not outweigh a category that calls for action soon
            return is_same_finding and one.timing.interval.days > SOON_DAYS and not one.system.per_exam
        if step.timing.rule == "routine_screening" and one.timing.interval.days < step.timing.interval.days:
            return False
        return is_same_finding or step.kind == self._kind(one) or (is_foremost and step.category == one.name)

    def _is_about(self, step: Step, one: Assessed) -> bool:
        system, subject = one.system, step.subject
        is_in_part = self.matching.overlap(subject.parts or step.parts, frozenset([system.part]))
        is_in_organ = not system.organs or subject.organ in (None, *system.organs)
        is_on_side = system.per_exam or agree(_one_side(step.side or subject.laterality), one.side)
        return is_in_part and is_in_organ and is_on_side and self.matching.overlap(step.parts, frozenset([system.part]))

    def _is_addendum(self, one: Assessed) -> bool:
        return self.report.sentences[one.sentence_no].section == "addendum"

    def _tests(self, one: Assessed) -> tuple[str, ...]:
        same = self.matching.test_like(self.report.row.exam, self.report.row.modality)
        return tuple(same if test == "same" else test for test in (one.rule.tests if one.rule else ()))

    def _kind(self, one: Assessed) -> str:
        return self.matching.kind_of(self._tests(one))

    def _step(self, one: Assessed) -> Step:
        assert one.rule
        is_sided = one.system.part in self.matching.paired or (one.system.per_side and self._kind(one) == "biopsy")
        return Step(
            one.sentence_no,
            one.subject,
            frozenset([one.system.part]),
            self._tests(one),
            self._kind(one),
            one.timing,
            words=one.rule.name,
            side=one.side if is_sided else None,
            criticality=one.rule.criticality,
            source="category",
            category=one.name,
        )

    def _assessed(self) -> Iterator[Assessed]:
        for row in self.report.assessments[:MOST_ASSESSMENTS]:
            if not (system := self.rules.systems.get(row.system)):
                continue
            number, category, parts = row.sentence_no, row.category, frozenset([system.part])
            sentence = self.report.sentences[number]
            before = sentence.text[: row.start_char - sentence.start_char]
            side = side_in(before[-30:]) or side_in(sentence.text) or side_in(sentence.heading)
            subject = self.subjects.with_category(category, parts, number, side)
            if not subject and system.per_exam:
                subject = self.subjects.main(parts, None)
            subject = subject or self.subjects.of(number, parts, side, (sentence.start_char, row.start_char))
            side = None if system.per_exam else side or _one_side(subject.laterality) or side_in(self.report.row.exam)
            name = f"{row.system} {category}"
            rule = system.step_for(category, subject.size_mm)
            rule = rule and replace(rule, days=rule.days or row.interval_days or SOON_DAYS)
            yield Assessed(name, number, system, subject, side, rule)


def _is_same_action(one: Step, other: Step) -> bool:
    return (one.parts, one.tests, one.timing) == (other.parts, other.tests, other.timing) and agree(
        one.side, other.side
    )


def _one_side(laterality: str | None) -> str | None:
    return None if laterality == "bilateral" else laterality
