"""Turn one report's recommendations, categories and addenda into steps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from radevents.extractors.advice.categories import Categories
from radevents.extractors.advice.clauses import LONGEST_SENTENCE, Clause, ClauseReader
from radevents.extractors.advice.matching import Matching, side_in
from radevents.extractors.advice.policy import WITHOUT, ExamRules, StepRules
from radevents.extractors.advice.report import Report, Row
from radevents.extractors.advice.step import Step, Subject, agree
from radevents.extractors.advice.subjects import Subjects
from radevents.extractors.advice.timing import Timer
from radevents.extractors.sections import ADMINISTRATIVE

MOST_COMPARED = 40  # of the steps before one; real reports have a few, and the work grows with their square
OF_A_PREGNANCY = frozenset(("fetus", "pelvis", "heart", "head", "kidney", "face", "chest", "abdomen"))
OF_WHAT = re.compile(r"\s+of(?:\s+(?!(?:for|to|in|with|is|if)\b)[\w-]+){1,4}", re.I)  # "MRI of the brain"
THEN = re.compile(r"\b(?:then|followed by|and again)\b", re.I)


class StepReader:
    """Reads the steps of a report."""

    def __init__(self, matching: Matching, rules: StepRules, exam_rules: ExamRules, timer: Timer) -> None:
        self.matching, self.rules, self.exam_rules, self.timer = matching, rules, exam_rules, timer
        self.clauses = ClauseReader(matching, rules)

    def read(self, report: Report) -> list[Step]:
        """Those that it advises, then those that it declines, then those that its categories call for."""
        subjects = Subjects(report, self.matching, self.rules)
        categories = Categories(report, subjects, self.matching, self.rules)
        advised = (step for advice in report.recommendations for step in self._advised(report, subjects, advice))
        steps = self._without_repeats(map(categories.timed, advised))
        steps += [self._declined(report, subjects, number) for number in report.declining]
        steps += categories.steps(steps[: 2 * MOST_COMPARED])
        addenda = [step for step in steps if _is_addendum(report, step)][:MOST_COMPARED]
        if not addenda and not report.assessments:
            return steps
        open_parts = {step.parts for step in steps if step.timing and not _is_addendum(report, step)}
        return [
            replace(step, is_amended=True)
            if step.timing
            and (
                categories.is_reassessed(step)
                or any(self._amends(report, later, step, len(open_parts) == 1) for later in addenda)
            )
            else step
            for step in steps
        ]

    def _advised(self, report: Report, subjects: Subjects, advice: Row) -> Iterator[Step]:
        text, number, matching = report.row["text"], advice["sentence_no"], self.matching
        entities = report.entities.get(number, ())
        reasons = [entity for entity in entities if entity["type"] == "Reason"]
        clauses = self.clauses.read(report.row, advice, entities)
        if report.sentences[number]["role"] == ADMINISTRATIVE:  # "will try again in the morning" names no test
            clauses = [clause for clause in clauses if clause.test_end > clause.test_start]
        for n, clause in enumerate(clauses):
            words = " ".join(text[clause.test_start : clause.test_end].split())
            whole = " ".join(text[clause.start : clause.end].split())
            of_what = OF_WHAT.match(text, clause.test_end, clause.end)
            named = frozenset(matching.parts_in(words + (of_what[0] if of_what else "")) - {"whole_body"})
            kind, side = matching.kind_of(clause.tests), side_in(words) or side_in(whole)
            subject = subjects.of(number, named, side, (clause.start, clause.end), reasons)
            parts, tests = self._parts(report, subject, named, whole), clause.tests
            exam = matching.parts_in(report.row["exam"])
            if "fetus" in exam and tests == ("ultrasound",):  # the heart or the pelvis is then seen at an obstetric one
                parts = frozenset(["fetus"]) if parts <= OF_A_PREGNANCY else parts
            elif kind == "imaging" and not matching.tests_in(words, 0, len(words)):
                tests = tests if matching.overlap(parts, exam, or_unknown=True) else self.rules.tests_for_another_part
            side = side or subject.laterality or side_in(report.row["exam"])
            is_sided = bool(parts & matching.paired) or kind == "biopsy"
            step = Step(
                number,
                subject,
                parts,
                tests,
                kind,
                words=words or None,
                side=side if is_sided and side != "bilateral" else None,
                criticality=advice["criticality"],
                reason=advice["reason"],
            )
            if kind == "imaging":
                step = self._with_method(step, " ".join(text[clause.test_start : clause.end].split()))
            for later, timing in enumerate(self.timer.of(report, advice, clauses, n, subject)):
                is_conditional = timing.is_optional or self._is_conditional(text, clauses, n + later)
                yield replace(step, timing=timing, is_conditional=is_conditional)

    def _with_method(self, step: Step, words: str) -> Step:
        """The contrast and the protocols that are asked for. Any exam serves advice for one without contrast."""
        contrast = self.exam_rules.contrast_in(words)
        protocols = frozenset(name for name, pattern in self.exam_rules.advised.items() if pattern.search(words))
        if len(step.tests) > 1:  # in "CT or MRCP" the protocol is one alternative's only
            protocols &= self.exam_rules.met_by_both_phases
        return replace(step, contrast=None if contrast == WITHOUT else contrast, protocols=protocols)

    def _is_conditional(self, text: str, clauses: Sequence[Clause], place: int) -> bool:
        """In "CT at 6 months, then at 18 if stable" the first step has no condition."""
        start, end = clauses[0].start, clauses[-1].end
        then = None if place else THEN.search(text, clauses[0].test_end, end)
        return bool(self.matching.condition.search(" ".join(text[start : then.start() if then else end].split())))

    def _declined(self, report: Report, subjects: Subjects, number: int) -> Step:
        matching, sentence = self.matching, report.sentences[number]
        text = " ".join(sentence["text"][:LONGEST_SENTENCE].split())
        named, start = frozenset(matching.parts_in(text) - {"whole_body"}), sentence["start_char"]
        subject = subjects.of(number, named, side_in(text), (start, start + len(sentence["text"])))
        concepts = {event["concept"] for event in report.events.get(number, ())} - {None, subject.concept}
        if subject.sentence_no != number and (concepts or matching.general.search(text)):
            subject = Subject(concept=min(concepts, default=None), parts=named, laterality=side_in(text))
        tests = tuple(dict.fromkeys(mention.test for mention in matching.tests_in(text, 0, len(text))))
        return Step(
            number,
            subject,
            self._parts(report, subject, named, text),
            tests,
            matching.kind_of(tests) if tests else None,
            side=side_in(text),
            is_cancelling=bool(self.rules.cancelling.search(text)),
        )

    def _parts(self, report: Report, subject: Subject, named: frozenset[str], clause: str) -> frozenset[str]:
        """Those that the test names, narrowed to the finding's; else the finding's; else the clause's or the exam's."""
        matching = self.matching
        exam, parts = matching.parts_in(report.row["exam"]), subject.parts
        if subject.concept not in matching.followed and not matching.overlap(parts, exam, or_unknown=True):
            parts = frozenset()  # such as a cancer elsewhere that the sentence mentions
        parts = parts or frozenset(matching.parts_in(clause) - {"whole_body"})
        if len(named) > 1 or (named and not (len(parts) == 1 and parts <= matching.covered(named))):
            return named
        return frozenset(parts if len(parts) == 1 else parts & matching.covered(exam) or parts or exam)

    def _without_repeats(self, candidates: Iterator[Step]) -> list[Step]:
        """The same advice in findings and impression is one step, which keeps the most that either says."""
        steps: list[Step] = []
        for step in candidates:
            at = next((n for n in range(len(steps))[-MOST_COMPARED:] if self._repeats(step, steps[n])), None)
            if at is None:
                steps.append(step)
                continue
            better, other = sorted((step, steps[at]), key=_detail, reverse=True)
            steps[at] = replace(
                better,
                subject=better.subject if better.subject.finding_key else other.subject,
                contrast=better.contrast or other.contrast,
                protocols=better.protocols | other.protocols,
                side=better.side or other.side,
            )
        return steps

    def _repeats(self, step: Step, other: Step) -> bool:
        assert step.timing and other.timing
        is_unnamed = not step.words or not other.words
        is_same_test = step.kind == other.kind and (is_unnamed or not set(step.tests).isdisjoint(other.tests))
        if step.kind in ("referral", "other") and not is_unnamed:  # two specialties are two steps
            is_same_test &= step.subject.finding_key is not None or step.words == other.words
        is_timed = step.timing.is_given and other.timing.is_given
        return (
            step.sentence_no != other.sentence_no
            and is_same_test
            and self.matching.overlap(step.parts, other.parts, or_unknown=True)
            and (
                step.parts == other.parts
                or step.subject.finding_key is None
                or other.subject.finding_key is None
                or step.subject.finding_key == other.subject.finding_key
            )
            and agree(step.side, other.side)
            and step.subject.may_be(other.subject)
            and (not is_timed or step.timing.interval.days == other.timing.interval.days)
        )

    def _amends(self, report: Report, later: Step, step: Step, is_only_subject: bool) -> bool:
        """Whether a step or a decline in an addendum cancels or replaces one that stands outside it, or before it."""
        if later is step or (_is_addendum(report, step) and later.sentence_no <= step.sentence_no + 1):
            return False
        text = " ".join(report.sentences[later.sentence_no]["text"][:LONGEST_SENTENCE].split())
        is_placed = later.subject.parts or self.matching.parts_in(text)
        if is_placed and not self.matching.overlap(later.parts, step.parts):
            return False
        is_same_test = not set(later.tests).isdisjoint(step.tests)
        is_same_subject = later.subject.may_be(step.subject) and agree(later.side, step.side or step.subject.laterality)
        if not (is_same_subject and (is_placed or is_only_subject or (is_same_test and not later.timing))):
            return False
        if not later.timing:
            is_of_another = not agree(later.subject.concept, step.subject.concept) and not later.subject.finding_key
            is_general = self.matching.general.search(text) and not later.is_cancelling
            return (
                not is_of_another and not is_general and (is_same_test or (not later.tests and step.kind == "imaging"))
            )
        is_new_time = is_same_test and later.timing.is_given and agree(later.subject.concept, step.subject.concept)
        nearby = " ".join(
            s["text"][:LONGEST_SENTENCE]
            for s in report.sentences[max(0, later.sentence_no - 1) : later.sentence_no + 1]
        )
        return later.source == "advice" and (
            is_new_time or (bool(self.rules.replacing.search(nearby)) and step.kind in (later.kind, "imaging"))
        )


def _is_addendum(report: Report, step: Step) -> bool:
    return report.sentences[step.sentence_no]["section"] == "addendum"


def _detail(step: Step) -> tuple[bool, ...]:
    assert step.timing
    return step.timing.is_given, step.words is not None
