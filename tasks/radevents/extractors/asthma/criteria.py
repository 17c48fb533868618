"""Read the file of asthma criteria."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radevents.errors import UsageError
from radevents.text.patterns import Pattern, compile_pattern

ROLES = (
    "diagnosis",
    "wheeze",
    "companion",
    "minor",
    "medication",
    "exclusion",
    "earlier_exclusion",
    "low_fev1",
    "normal_fev1",
)
LIMITS = ("episodes_apart_min_days", "episodes_apart_max_years", "minor_criteria", "non_smoker_age", "remission_years")
# Not the litres of "FEV1 2.1 L, 45% of predicted".
NUMBER = re.compile(r"(?<![\d.])(\d{1,3}(?:,\d{3})+|\d{2,}(?:\.\d+)?)(?![\d.]*\s?l\b)", re.I)
BOUND = re.compile(r"(?:(below|under|less than|<)|above|over|more than|>) ?$", re.I)


@dataclass(frozen=True)
class Criterion:
    """One entry of criteria.toml, which describes its fields."""

    name: str
    role: str
    words: Pattern
    unless: Pattern | None = None
    counts_as: str | None = None
    above: float | None = None
    below: float | None = None
    may_be_past: bool = False
    is_literal: bool = False

    def find(self, sentence: str) -> re.Match[str] | None:
        """Where the sentence meets the criterion, with any number within its bounds."""
        match = self.words.search(sentence)
        if not match or (self.unless and self.unless.search(sentence)):
            return None
        if self.above is None and self.below is None:
            return match
        number = NUMBER.search(sentence, match.end(), match.end() + 60)
        value = float(number[1].replace(",", "")) if number else float("nan")
        if number and (bound := BOUND.search(sentence, match.end(), number.start())):
            value += -0.5 if bound[1] else 0.5
        return (
            match if (self.above is None or value > self.above) and (self.below is None or value < self.below) else None
        )


@dataclass(frozen=True)
class Criteria:
    """A whole file of criteria."""

    diagnosis_headers: Pattern
    hearsay: Pattern
    limits: dict[str, int]
    criteria: list[Criterion]


def read_criteria(path: Path) -> Criteria:
    """Read and check a file of criteria."""
    try:
        source = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        criteria = [
            Criterion(
                name, **{key: _pattern(value) if key in ("words", "unless") else value for key, value in entry.items()}
            )
            for name, entry in source["criteria"].items()
        ]
        if unknown := {criterion.role for criterion in criteria} - set(ROLES):
            raise ValueError(f"{min(unknown)} is no role")
        limits = {name: int(source["limits"][name]) for name in LIMITS}
        return Criteria(_pattern(source["diagnosis_headers"]), _pattern(source["hearsay"]), limits, criteria)
    except (OSError, ValueError, TypeError, LookupError, AttributeError, re.error) as error:
        raise UsageError(f"{path} is not a file of asthma criteria: {error}") from None


def _pattern(source: str) -> Any:
    return compile_pattern(rf"\b(?:{source})\b", re.I)
