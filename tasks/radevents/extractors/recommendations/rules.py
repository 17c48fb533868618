"""The default test and timeframe, from a file of rules that a site can replace."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from radevents.errors import UsageError
from radevents.text.patterns import NamedPatterns, compile_pattern

STATED_TIME, ASSESSMENT_CATEGORY = "stated_time", "assessment_category"  # the rules that come before a file's own
SURVEILLANCE_AFTER = 30  # days: a category that sets more calls for imaging, and cannot put off a biopsy or a referral


class Interval(NamedTuple):
    """Days from the exam until a follow-up is due, and the two ends of its window."""

    days: int
    earliest: int
    latest: int


def stated_interval(low: float, high: float) -> Interval:
    """A range is due at its end, and the window reaches a third beyond each end."""
    return Interval(round(high), round(low - low / 3), round(high + high / 3))


class Case(NamedTuple):
    """What the rules may ask about one recommendation."""

    setting: str | None
    about: frozenset[str]
    exam: str | None
    test: str | None


@dataclass(frozen=True, kw_only=True)
class Rule:
    """The conditions of a rule. One that is None always holds."""

    name: str
    settings: list[str] | None = None
    about: list[str] | None = None
    has: str | None = None

    def matches(self, case: Case) -> bool:
        """Whether every condition holds."""
        return (
            (self.settings is None or case.setting in self.settings)
            and (self.about is None or not case.about.isdisjoint(self.about))
            and self.has in (None, "test" if case.test else "exam" if case.exam else "neither")
        )


@dataclass(frozen=True, kw_only=True)
class TestRule(Rule):
    """A rule that names the follow-up test."""

    follow_up: str


@dataclass(frozen=True, kw_only=True)
class TimeRule(Rule):
    """A rule that gives a default interval."""

    days: int
    window_days: list[int]


@dataclass(frozen=True)
class Rules:
    """A file of rules, as rules.toml describes it."""

    topics: NamedPatterns
    urgency: NamedPatterns
    tests: list[TestRule]
    timeframes: list[TimeRule]
    categories: dict[str, dict[str, int]]

    def topics_in(self, text: str) -> frozenset[str]:
        """The topics that the text names."""
        return frozenset(self.topics.names_in(text))

    def urgency_in(self, text: str) -> frozenset[str]:
        """The topics of timing that the advice names, such as "urgent"."""
        return frozenset(self.urgency.names_in(text))

    def test_for(self, case: Case) -> tuple[str | None, str]:
        """The follow-up test, and the rule that gave it."""
        for rule in self.tests:
            if rule.matches(case):
                return rule.follow_up.format(exam=case.exam or "", test=case.test or ""), rule.name
        return None, "no_test"

    def interval_for(
        self,
        case: Case,
        stated: tuple[float, float] | None,
        category_days: int | None = None,
        is_imaging: bool = True,
        has_urgency: bool = False,
    ) -> tuple[Interval, str]:
        """The interval, and the rule that gave it: a stated time, else the finding's category, else a default."""
        if stated:
            return stated_interval(*stated), STATED_TIME
        rule = next(rule for rule in self.timeframes if rule.matches(case))
        is_sooner = has_urgency and rule.days < (category_days or 0)
        if category_days and not is_sooner and (is_imaging or category_days <= SURVEILLANCE_AFTER):
            return stated_interval(category_days, category_days), ASSESSMENT_CATEGORY
        if category_days and not is_sooner and rule.days > SURVEILLANCE_AFTER:  # the biopsy of a thyroid nodule
            rule = self.timeframes[-1]
        return Interval(rule.days, *rule.window_days), rule.name


def read_rules(path: Path) -> Rules:
    """Read and check a file of rules."""
    try:
        source = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        topics, urgency = (
            NamedPatterns({name: compile_pattern(pattern, re.I) for name, pattern in source.get(part, {}).items()})
            for part in ("topics", "urgency")
        )
        rules = Rules(
            topics,
            urgency,
            [TestRule(**rule) for rule in source["tests"]],
            [TimeRule(**rule) for rule in source["timeframes"]],
            {
                system: {k: int(days) for k, days in listed.items()}
                for system, listed in source.get("categories", {}).items()
            },
        )
        for test in rules.tests:
            test.follow_up.format(exam="", test="")
        for timeframe in rules.timeframes:
            earliest, latest = timeframe.window_days
            if not 0 <= earliest <= timeframe.days <= latest:
                raise ValueError(f"in {timeframe.name}, days must lie within window_days")
        last = rules.timeframes[-1]
        if (last.settings, last.about, last.has) != (None, None, None):
            raise ValueError("the last timeframe must have no condition, so that every recommendation gets one")
    except (OSError, ValueError, TypeError, AttributeError, LookupError, re.error) as error:
        raise UsageError(f"{path} is not a file of follow-up rules: {error}") from None
    return rules
