"""The default test and timeframe, from a file of rules that a site can replace."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from radevents.errors import UsageError


class Interval(NamedTuple):
    days: int
    earliest: int
    latest: int


def stated_interval(low: float, high: float) -> Interval:
    return Interval(round(high), round(low - low / 3), round(high + high / 3))


class Case(NamedTuple):
    """What the rules may ask about one recommendation."""

    setting: str | None
    about: frozenset[str]
    exam: str | None
    test: str | None
    category_days: int | None = None


@dataclass(frozen=True, kw_only=True)
class Rule:
    name: str
    settings: list[str] | None = None
    about: list[str] | None = None
    has: str | None = None

    def matches(self, case: Case) -> bool:
        return (
            (self.settings is None or case.setting in self.settings)
            and (self.about is None or not case.about.isdisjoint(self.about))
            and self.has in (None, "test" if case.test else "exam" if case.exam else "neither")
        )


@dataclass(frozen=True, kw_only=True)
class TestRule(Rule):
    follow_up: str


@dataclass(frozen=True, kw_only=True)
class TimeRule(Rule):
    days: int
    window_days: list[int]


@dataclass(frozen=True)
class Rules:
    topics: dict[str, re.Pattern[str]]
    urgency: dict[str, re.Pattern[str]]
    tests: list[TestRule]
    timeframes: list[TimeRule]
    categories: dict[str, dict[str, int]]

    def topics_in(self, text: str) -> frozenset[str]:
        return frozenset(name for name, pattern in self.topics.items() if pattern.search(text))

    def urgency_in(self, text: str) -> frozenset[str]:
        return frozenset(name for name, pattern in self.urgency.items() if pattern.search(text))

    def test_for(self, case: Case) -> tuple[str | None, str]:
        for rule in self.tests:
            if rule.matches(case):
                return rule.follow_up.format(exam=case.exam or "", test=case.test or ""), rule.name
        return None, "no_test"

    def interval_for(self, case: Case, stated: tuple[float, float] | None) -> tuple[Interval, str]:
        if stated:
            return stated_interval(*stated), "stated_time"
        if case.category_days:
            return stated_interval(case.category_days, case.category_days), "assessment_category"
        rule = next(rule for rule in self.timeframes if rule.matches(case))
        return Interval(rule.days, *rule.window_days), rule.name


def read_rules(path: Path) -> Rules:
    try:
        source = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        topics, urgency = (
            {name: re.compile(pattern, re.I) for name, pattern in source.get(part, {}).items()}
            for part in ("topics", "urgency")
        )
        rules = Rules(
            topics,
            urgency,
            [TestRule(**rule) for rule in source["tests"]],
            [TimeRule(**rule) for rule in source["timeframes"]],
            {system: {k: int(days) for k, days in own.items()} for system, own in source.get("categories", {}).items()},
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
