"""A step, and the finding that it is about."""

from dataclasses import dataclass
from typing import NamedTuple

from radevents.extractors.recommendations.rules import Interval


class Subject(NamedTuple):
    """The finding that a step is about. All of it may be unknown."""

    finding_key: str | None = None
    sentence_no: int | None = None
    words: str | None = None
    concept: str | None = None
    organ: str | None = None
    site: str | None = None
    laterality: str | None = None
    size_mm: float | None = None
    change: str | None = None
    parts: frozenset[str] = frozenset()

    def may_be(self, other: "Subject") -> bool:
        """Whether nothing tells the two apart."""
        if self.finding_key and self.finding_key == other.finding_key:
            return True
        return (
            agree(self.organ, other.organ)
            and agree(self.laterality, other.laterality)
            and agree(self.size_mm, other.size_mm)
        )


class Timing(NamedTuple):
    """When a step is due, and why."""

    interval: Interval
    rule: str
    earliest_days: float = 0  # an exam before this closes nothing
    is_optional: bool = False  # the guideline that the advice defers to requires no step

    @property
    def is_given(self) -> bool:
        """Whether the advice itself gives the time, if only by a word such as "urgent"."""
        return self.rule in ("stated_time", "gestational_age") or self.rule.startswith(("urgent", "immediate"))


@dataclass(slots=True)
class Step:
    """One test at one time. A step with no timing declines follow-up."""

    sentence_no: int
    subject: Subject
    parts: frozenset[str]
    tests: tuple[str, ...] = ()  # alternatives, by their names in matching.toml
    kind: str | None = None
    timing: Timing | None = None
    words: str | None = None
    side: str | None = None
    contrast: str | None = None
    protocols: frozenset[str] = frozenset()
    criticality: str | None = None
    reason: str | None = None
    source: str = "advice"
    category: str | None = None
    is_conditional: bool = False
    is_cancelling: bool = False
    is_amended: bool = False


def agree(one: object, other: object) -> bool:
    """Whether two values are the same, or either is unknown."""
    return one is None or other is None or one == other
