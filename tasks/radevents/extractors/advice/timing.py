"""When each step of a sentence is due.

In this order: a gestational age, the time that its clause states, a word such as "urgent", a time that it shares with
the test beside it, routine screening, a guideline that the report names, and the default rules of the recommendations
extractor. Its finding's category comes before the last three, and categories.py applies it.
"""

import re
from collections.abc import Sequence

from radevents.extractors.advice.clauses import Clause
from radevents.extractors.advice.matching import Matching
from radevents.extractors.advice.policy import StepRules
from radevents.extractors.advice.report import Report, Row
from radevents.extractors.advice.step import Subject, Timing
from radevents.extractors.recommendations.gestation import advised_age, days_until
from radevents.extractors.recommendations.intervals import IntervalReader, until_date
from radevents.extractors.recommendations.rules import Case, Rules, stated_interval

LIST_OF_TIMES = re.compile(r"(\d+)(?=(?:,|,? and) (?:\d+(?:,|,? and) )*\d+ (\w+))")
NEXT_TIME = re.compile(r",(?! 20\d\d)|\band\b(?! a half)|\bthen\b")
LONGEST_PHRASE = 200


class Timer:
    """Gives the timings of a clause: one, or several for "at 6 and 12 months"."""

    def __init__(self, matching: Matching, rules: StepRules, defaults: Rules, intervals: IntervalReader) -> None:
        self.matching, self.rules, self.defaults, self.intervals = matching, rules, defaults, intervals

    def of(self, report: Report, advice: Row, clauses: Sequence[Clause], n: int, subject: Subject) -> list[Timing]:
        """Those of the nth clause of a recommendation."""
        text, clause = report.row["text"], clauses[n]
        kind = self.matching.kind_of(clause.tests)
        for candidate in (clause, *self._sharing(clauses, n)):
            words = " ".join(text[candidate.start : candidate.end].split())
            if stated := self._gestational(report, words) or self._stated(report, advice, candidate, words):
                return stated
            if urgency := self.defaults.urgency_in(words):
                return [Timing(*self.defaults.interval_for(self._case(report, urgency), None))]
        if self.rules.routine_screening.search(" ".join(text[clause.start : clause.end].split())):
            return [Timing(routine := self.rules.defaults["routine_screening"], "routine_screening", routine.days / 2)]
        if kind != "imaging":
            return [Timing(self.rules.defaults["not_imaging"], "not_imaging")]
        if by_guideline := self._by_guideline(report, advice, clause, subject):
            return [by_guideline]
        sentence = report.sentences[subject.sentence_no]["text"] if subject.sentence_no is not None else ""
        topics = self.defaults.topics_in(text[clause.start : clause.end]) or self.defaults.topics_in(sentence[:1000])
        topics |= self.defaults.topics_in(report.row["exam"] or "")
        return [Timing(*self.defaults.interval_for(self._case(report, topics), None))]

    def _by_guideline(self, report: Report, advice: Row, clause: Clause, subject: Subject) -> Timing | None:
        """A step is optional only when its own sentence defers to a guideline that requires none."""
        tests = set(clause.tests) - self.matching.minor
        modalities = {modality for test in tests for modality in self.matching.closed_by.get(test, ())}
        for expected in report.guidelines:
            guideline, deciding = expected[0].guideline, expected[0]
            defers = bool(guideline.named and guideline.named.search(advice["text"]))
            is_covered = any(one.lesion.row["finding_key"] == subject.finding_key for one in expected)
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

    def _case(self, report: Report, topics: frozenset[str]) -> Case:
        return Case(report.row["setting"], topics | {report.row["body_region"] or ""}, report.row["exam"], None)

    def _sharing(self, clauses: Sequence[Clause], n: int) -> list[Clause]:
        """In "CT and MRI in 3 months" and "urgent CT and MRI", the last or the first clause speaks for all."""
        kinds = [self.matching.kind_of(clause.tests) for clause in clauses]
        first = last = n
        while last + 1 < len(clauses) and clauses[last + 1].is_joined and kinds[last + 1] == kinds[n]:
            last += 1
        while first and clauses[first].is_joined and kinds[first - 1] == kinds[n]:
            first -= 1
        after, before = clauses[last]._replace(start=clauses[last].test_end), clauses[first]
        return [after] * (last > n) + [before._replace(end=before.test_end)] * (first < n)

    def _stated(self, report: Report, advice: Row, clause: Clause, words: str) -> list[Timing]:
        entities = report.entities.get(advice["sentence_no"], ())
        times = [e["text"] for e in entities if e["type"] == "Time" and clause.start <= e["start_char"] < clause.end]
        spans = {span for phrase in times for span in self._spans(phrase)}
        if not spans and advice["is_interval_stated"] and advice["rule"].endswith("stated_time"):
            day = report.row["report_time"] and report.row["report_time"].date()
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

    def _is_deadline(self, words: str) -> bool:
        deadlines = self.rules.deadline.finditer(words)
        return any(self.intervals.first([" ".join(words[deadline.end() :].split()[:4])]) for deadline in deadlines)

    def _spans(self, phrase: str) -> list[tuple[float, float]]:
        whole = " ".join(phrase[:LONGEST_PHRASE].split())
        pieces = [whole] if whole.lower().startswith("between") else NEXT_TIME.split(LIST_OF_TIMES.sub(r"\1 \2", whole))
        return [span for piece in pieces if (span := self.intervals.first([piece]))]

    def _gestational(self, report: Report, words: str) -> list[Timing]:
        if not (age := advised_age(words, report.row["exam"], self.intervals.obstetric)):
            return []
        if not (days := days_until(age, (sentence["text"] for sentence in report.sentences))):
            return [Timing(self.rules.defaults["not_imaging"], "gestational_age_unknown")]
        return [Timing(stated_interval(*days), "gestational_age", days[0] / 2)]
