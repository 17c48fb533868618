"""Read steps.toml and exams.toml, and refuse a site's copy that does not fit."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from radevents.errors import UsageError
from radevents.extractors.advice.matching import whole_words
from radevents.extractors.recommendations.rules import Interval
from radevents.text.patterns import NamedPatterns, compile_pattern

Rules = TypeVar("Rules")
WITH, WITHOUT, BOTH = "with", "without", "with_and_without"


@dataclass(frozen=True)
class CategoryStep:
    """What some categories of one system call for."""

    categories: list[str]
    tests: list[str]
    name: str
    days: int = 0  # 0 for those of its category
    from_mm: float = 0
    criticality: str = "important"


@dataclass(frozen=True)
class System:
    """A reporting system, such as BI-RADS."""

    part: str
    steps: list[CategoryStep]
    organs: list[str] = field(default_factory=list)  # those of its part that it is about; empty for all
    per_exam: bool = False
    per_side: bool = False

    def step_for(self, category: str, size_mm: float | None) -> CategoryStep | None:
        """With no size, the step for the largest lesions holds, since none must be missed."""
        fitting = (step for step in self.steps if category.removesuffix("S") in step.categories)
        return next((step for step in fitting if size_mm is None or size_mm >= step.from_mm), None)


class StepRules:
    """The contents of steps.toml."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        words = source["words"]
        self.no_step, self.deadline, self.cancelling, self.replacing, self.routine_screening = (
            whole_words(words[key]) for key in ("no_step", "deadline", "cancelling", "replacing", "routine_screening")
        )
        self.follow_up = whole_words(words["follow_up"])
        self.rejected = compile_pattern(rf"\b(?:{words['rejected']})\s+(?:(?:an?|the)\s+)?(?:[\w-]+\s+)?\Z", re.I)
        self.cancelling_cues = frozenset(words["cancelling_cues"].split())
        self.defaults = {name: Interval(*source["defaults"][name]) for name in ("routine_screening", "not_imaging")}
        self.tests_for_another_part = tuple(source["tests"]["for_another_part"])
        self.part_of_organ: dict[str | None, str] = dict(source["organs"])
        self.systems = {
            name: System(**{**system, "steps": [CategoryStep(**step) for step in system["steps"]]})
            for name, system in source["systems"].items()
        }


class ExamRules:
    """The contents of exams.toml."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        words, contrast = source["words"], source["contrast"]
        self.biopsy, self.limited, self.earlier, self.not_done, self.not_judged, self.not_seen, self.lesion = (
            whole_words(words[key])
            for key in ("biopsy", "limited", "earlier", "not_done", "not_judged", "not_seen", "lesion")
        )
        self.complete = whole_words(words["complete"])
        self.beyond_limited_abdomen = set(words["beyond_limited_abdomen"])
        self.skeleton = frozenset(words["skeleton"])
        self.consent = whole_words(words["consent"])
        self.cues = frozenset(words["cues"].split())
        self.terms = {name: str(source["terms"][name]) for name in ("whole_exam", "statement")}
        self.terms["enhancement"] = str(contrast["evidence"])
        self.part_terms = {part: str(terms) for part, terms in source["parts"].items()}
        self.contrast = {key: whole_words(contrast[key]) for key in (BOTH, WITHOUT, WITH)}
        self.other_route = whole_words(contrast["other_route"])
        protocols = source["protocols"].items()
        self.advised, self.done = (
            NamedPatterns({n: whole_words(p[key]) for n, p in protocols}) for key in ("advised", "done")
        )
        self.met_by_both_phases = {name for name, protocol in protocols if protocol.get("or_both_phases")}

    def contrast_in(self, text: str) -> str | None:
        """What a description, a sentence of technique or a piece of advice says of contrast."""
        text = self.other_route.sub("", text)
        for name, pattern in self.contrast.items():
            if pattern.search(text):
                return name
        return None


def read_step_rules(path: Path) -> StepRules:
    """Raises UsageError for a file that does not fit."""
    return _read(path, StepRules, "steps")


def read_exam_rules(path: Path) -> ExamRules:
    """Raises UsageError for a file that does not fit."""
    return _read(path, ExamRules, "exams")


def _read(path: Path, rules: Callable[[Mapping[str, Any]], Rules], subject: str) -> Rules:
    try:
        return rules(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, TypeError, LookupError, AttributeError, re.error) as error:
        raise UsageError(f"{path} is not a file of rules for {subject}: {error}") from None
