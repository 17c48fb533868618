"""When each step of a sentence is due.

In this order: a gestational age, the time that its clause states, a word such as "urgent", a time that it shares with
the test beside it, routine screening, a guideline that the report names, and the default rules of the recommendations
extractor. Its finding's category comes before the last three, and categories.py applies it.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from radevents.extractors.advice.clauses import LONGEST_SENTENCE, Clause, Request, on_one_line
from radevents.extractors.advice.guidelines import Expectation
from radevents.extractors.advice.matching import Matching
from radevents.extractors.advice.policy import StepRules
from radevents.extractors.advice.report import Advice, Report
from radevents.extractors.advice.step import Subject, Timing
from radevents.extractors.recommendations.gestation import advised_age, days_until
from radevents.extractors.recommendations.intervals import IntervalReader, until_date
from radevents.extractors.recommendations.rules import Case, Rules, stated_interval
from radevents.extractors.rows import CACHED

Named = Sequence[Sequence[Expectation]]  # of each guideline that a report names, what it expects; the deciding first
LIST_OF_TIMES = re.compile(r"(\d+)(?=(?:,|,? and) (?:\d+(?:,|,? and) )*\d+ (\w+))")
NEXT_TIME = re.compile(r",(?! 20\d\d)|\band\b(?! a half)|\bthen\b")
LONGEST_PHRASE = 200


class Timer:
    """Gives the timings of a clause: one, or several for "at 6 and 12 months"."""

    def __init__(self, matching: Matching, rules: StepRules, defaults: Rules, intervals: IntervalReader) -> None:
        self.matching, self.rules, self.defaults, self.intervals = matching, rules, defaults, intervals
        remembered = lru_cache(CACHED)
        self._spans_in, self._is_deadline = remembered(self._read_spans), remembered(self._read_deadline)
        self._topics_in, self._urgency_in = remembered(defaults.topics_in), remembered(defaults.urgency_in)
        self._default, self._advised_age = remembered(self._by_default_rules), remembered(advised_age)

    def of(
        self, report: Report, advice: Advice, requests: Sequence[Request], n: int, subject: Subject, guidelines: Named
    ) -> list[Timing]:
        """Those of the nth clause of a recommendation."""
        text, request, row = report.sentences[advice.sentence_no].text, requests[n], report.row
        for clause in (request.clause, *_sharing(requests, n)):
            words = on_one_line(text[clause.start : clause.end])
            if stated := self._gestational(report, words) or self._stated(report, advice, clause, words):
                return stated
            if urgency := self._urgency_in(words):
                return [self._default(row.setting, row.body_region, row.exam, urgency)]
        if request.is_routine_screening:
            return [Timing(routine := self.rules.defaults["routine_screening"], "routine_screening", routine.days / 2)]
        if request.kind != "imaging":
            return [Timing(self.rules.defaults["not_imaging"], "not_imaging")]
        if guidelines and (by_guideline := self._by_guideline(guidelines, text, request.clause, subject)):
            return [by_guideline]
        topics = self._topics_in(text[request.clause.start : request.clause.end])
        if not topics and subject.sentence_no is not None:
            topics = self._topics_in(report.sentences[subject.sentence_no].text[:LONGEST_SENTENCE])
        return [self._default(row.setting, row.body_region, row.exam, topics | self._topics_in(row.exam or ""))]

    def _by_guideline(self, guidelines: Named, text: str, clause: Clause, subject: Subject) -> Timing | None:
        """A step is optional only when its own sentence defers to a guideline that requires none."""
        tests = set(clause.tests) - self.matching.minor
        modalities = {modality for test in tests for modality in self.matching.closed_by.get(test, ())}
        for expected in guidelines:
            guideline, deciding = expected[0].guideline, expected[0]
            defers = bool(guideline.named and guideline.named.search(text))
            is_covered = any(one.lesion.row.finding_key == subject.finding_key for one in expected)
            is_alike = subject.organ in (None, guideline.organ) and subject.concept in (
                None,
                *(guideline.concepts or ()),
            )
            if not (is_covered or (defers and is_alike) or (is_alike and subject.concept and not subject.size_mm)):
                continue
            is_optional = defers and not deciding.is_required
            options = (step for rule in deciding.rules for step in rule.steps if step.test in modalities)
            if days := min((step.days for step in options if step.days), default=None):
                return Timing(stated_interval(*days), "guideline", days[0] / 2, is_optional)
            if is_optional:
                return Timing(self.rules.defaults["routine_screening"], "guideline", is_optional=True)
        return None

    def _by_default_rules(
        self, setting: str | None, region: str | None, exam: str | None, topics: frozenset[str]
    ) -> Timing:
        return Timing(*self.defaults.interval_for(Case(setting, topics | {region or ""}, exam, None), None))

    def _stated(self, report: Report, advice: Advice, clause: Clause, words: str) -> list[Timing]:
        start, spans = report.sentences[advice.sentence_no].start_char, set[tuple[float, float]]()
        for entity in report.entities(advice.sentence_no):
            if entity.type == "Time" and clause.start <= entity.start_char - start < clause.end:
                spans.update(self._spans_in(report.row.text[entity.start_char : entity.end_char][:LONGEST_PHRASE]))
        if not spans and advice.is_interval_stated and advice.rule.endswith("stated_time"):
            day = report.row.report_time and report.row.report_time.date()
            spans = {span} if (span := self.intervals.first([words]) or (day and until_date(words, day))) else set()
        timings, before = list[Timing](), 0.0
        for low, high in sorted(spans):
            interval = stated_interval(low, high)
            if not timings and low == high and self._is_deadline(words):
                timings.append(Timing(interval._replace(earliest=0), "stated_time"))
            else:  # one exam must not close two steps of a series
                timings.append(Timing(interval, "stated_time", (before + low) / 2))
            before = high
        return timings

    def _read_deadline(self, words: str) -> bool:
        deadlines = self.rules.deadline.finditer(words)
        return any(self.intervals.first([" ".join(words[deadline.end() :].split()[:4])]) for deadline in deadlines)

    def _read_spans(self, phrase: str) -> list[tuple[float, float]]:
        whole = on_one_line(phrase)
        pieces = [whole] if whole.lower().startswith("between") else NEXT_TIME.split(LIST_OF_TIMES.sub(r"\1 \2", whole))
        return [span for piece in pieces if (span := self.intervals.first([piece]))]

    def _gestational(self, report: Report, words: str) -> list[Timing]:
        if not (age := self._advised_age(words, report.row.exam, self.intervals.obstetric)):
            return []
        if not (days := days_until(age, (sentence.text for sentence in report.sentences))):
            return [Timing(self.rules.defaults["not_imaging"], "gestational_age_unknown")]
        return [Timing(stated_interval(*days), "gestational_age", days[0] / 2)]


def _sharing(requests: Sequence[Request], n: int) -> list[Clause]:
    """In "CT and MRI in 3 months" and "urgent CT and MRI", the last or the first clause speaks for all."""
    first, last, kind, shared = n, n, requests[n].kind, []
    while last + 1 < len(requests) and requests[last + 1].clause.is_joined and requests[last + 1].kind == kind:
        last += 1
    while first and requests[first].clause.is_joined and requests[first - 1].kind == kind:
        first -= 1
    if last > n:
        shared.append(requests[last].clause._replace(start=requests[last].clause.test_end))
    if first < n:
        shared.append(requests[first].clause._replace(end=requests[first].clause.test_end))
    return shared
