"""The form of measures.toml, which explains each key."""

from typing import Literal

from radevents.extractors.advice.guideline_rules import Conditions
from radevents.extractors.policy_files import Names, Policy, Wording


class Case(Conditions):
    """Findings that put a report in a measure's denominator."""

    organ: str
    parts: Names


class Measure(Policy):
    """A quality measure."""

    source: str
    cases: tuple[Case, ...]
    counts: Literal["specific_advice", "no_follow_up", "imaging"]
    sections: Names | None = None
    names: Wording | None = None
    is_lower_better: bool = False


class MeasureRules(Policy):
    """The contents of measures.toml."""

    measures: dict[str, Measure]
