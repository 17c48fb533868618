"""Compare a report's steps with what a guideline expects."""

from collections.abc import Mapping, Sequence

from radevents.extractors.advice.guideline_rules import ExpectedStep
from radevents.extractors.advice.guidelines import Expectation
from radevents.extractors.advice.lesions import Lesion
from radevents.extractors.advice.rows import Row
from radevents.extractors.recommendations.rules import stated_interval

LEEWAY = 0.1  # so that 12 weeks are 3 months


def steps_for(lesions: Sequence[Lesion], part: str, steps: Sequence[Row], findings: Mapping[str, Row]) -> list[Row]:
    """The steps in force that are about these findings, which lie in one organ, in the order of their times."""
    keys, organ = {lesion.row["finding_key"] for lesion in lesions}, lesions[0].row["organ"]
    concepts = {lesion.row[name] for lesion in lesions for name in ("concept", "diagnosis")} - {None}
    sentences = {number for lesion in lesions for number in lesion.sentence_nos}

    def is_about(step: Row) -> bool:
        is_in_part = part in (step["body_region"] or "").split()
        if not (subject := findings.get(step["finding_key"])):
            is_alike = step["concept"] is None or step["concept"] in concepts
            return is_alike and (is_in_part or step["sentence_no"] in sentences)
        # The impression may word it so that findings takes it for another thing.
        is_alike = subject["organ"] in (None, organ) and (subject["concept"] in concepts or not subject["concept"])
        is_same_sentence = is_in_part and step["sentence_no"] in sentences
        return step["finding_key"] in keys or is_same_sentence or (is_alike and not subject["size_mm"] and is_in_part)

    own = (step for step in steps if not step["is_amended"] and is_about(step))
    return sorted(own, key=lambda step: step["interval_days"] or 0)


def verdict(expected: Sequence[Expectation], steps: Sequence[Row]) -> tuple[str, Row | None]:
    """The verdict for the first of a guideline's findings, and the step that it rests on."""
    deciding, advised = expected[0], [step for step in steps if not step["is_declined"]]
    if not advised:
        return "missing" if deciding.is_required else "concordant", next(iter(steps), None)
    options = [option for rule in deciding.rules for option in rule.steps]
    # Of a series of one test, only the first must fit.
    firsts = {(step["kind"], step["closed_by"]): step for step in reversed(advised)}
    for step in reversed(firsts.values()):
        if step["time_rule"] == "guideline" or any(_fits(step, option) for option in options):
            return "concordant", step
    return "different" if options else "unneeded", advised[0]


def _fits(step: Row, option: ExpectedStep) -> bool:
    """A step with no time of its own is outside no interval."""
    if option.test not in ("any", step["kind"], *(step["closed_by"] or "").split()):
        return option.test == "biopsy" and step["is_closed_by_biopsy"]
    if not option.days or step["time_rule"] != "stated_time":
        return True
    low, high = option.days[0] * (1 - LEEWAY), option.days[1] * (1 + LEEWAY)
    is_deadline = not step["window_start_days"]
    is_late_enough = is_deadline or step["window_start_days"] >= stated_interval(low, high).earliest
    return is_late_enough and low <= step["interval_days"] <= high
