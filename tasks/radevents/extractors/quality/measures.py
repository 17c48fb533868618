"""Decide which quality measures a report counts towards, by the rules of measures.toml."""

from collections.abc import Sequence

from radevents.extractors.advice.guidelines import holds
from radevents.extractors.advice.lesions import Lesion
from radevents.extractors.quality.policy import Measure
from radevents.extractors.quality.verdicts import Advised, StepRow, steps_for


def case_of(measure: Measure, lesions: Sequence[Lesion], advised: Advised) -> tuple[Lesion, bool] | None:
    """A finding that puts the report in the denominator, and whether the report is in the numerator."""
    exam, cases = lesions[0].exam, []
    for case in measure.cases:
        fitting = [one for one in lesions if one.row.organ == case.organ and holds(case, one, exam.row.age_years)]
        if fitting:
            is_counted = any(
                _counts(measure, step)
                for step in steps_for(fitting, case.parts, advised)
                if not measure.sections or exam.sentences[step.sentence_no].section in measure.sections
            )
            cases.append((fitting[0], is_counted and (not measure.names or bool(measure.names.search(exam.row.text)))))
    return max(cases, key=lambda case: case[1], default=None)


def _counts(measure: Measure, step: StepRow) -> bool:
    if step.is_declined:
        return measure.counts != "imaging"
    if measure.counts == "specific_advice":
        needs_no_time = step.kind == "biopsy" or step.closed_by == "PT"
        return bool(step.test) and (needs_no_time or step.time_rule == "stated_time")
    return measure.counts == "imaging" and step.kind == "imaging"
