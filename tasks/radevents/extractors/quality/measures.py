"""Decide which quality measures a report counts towards, by the rules of measures.toml."""

from collections.abc import Mapping, Sequence

from radevents.extractors.advice.guidelines import holds
from radevents.extractors.advice.lesions import Lesion
from radevents.extractors.advice.rows import Row
from radevents.extractors.quality.policy import Measure
from radevents.extractors.quality.verdicts import steps_for


def case_of(
    measure: Measure, lesions: Sequence[Lesion], steps: Sequence[Row], findings: Mapping[str, Row]
) -> tuple[Lesion, bool] | None:
    """A finding that puts the report in the denominator, and whether the report is in the numerator."""
    exam, cases = lesions[0].exam, []
    for case in measure.cases:
        if fitting := [lesion for lesion in lesions if holds(case, lesion, exam.row["age_years"])]:
            its_steps = steps_for(fitting, case.parts, steps, findings)
            placed = (
                s
                for s in its_steps
                if not measure.sections or exam.sentences[s["sentence_no"]]["section"] in measure.sections
            )
            is_named = not measure.names or bool(measure.names.search(exam.row["text"]))
            cases.append((fitting[0], is_named and any(_counts(measure, step) for step in placed)))
    return max(cases, key=lambda case: case[1], default=None)


def _counts(measure: Measure, step: Row) -> bool:
    if step["is_declined"]:
        return measure.counts != "imaging"
    if measure.counts == "specific_advice":
        needs_no_time = step["kind"] == "biopsy" or step["closed_by"] == "PT"
        return bool(step["test"]) and (needs_no_time or step["time_rule"] == "stated_time")
    return measure.counts == "imaging" and step["kind"] == "imaging"
