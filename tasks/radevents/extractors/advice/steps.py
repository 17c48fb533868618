"""Turn one report's recommendations, categories and addenda into steps."""

from collections.abc import Iterable, Iterator

from radevents.extractors.advice.categories import Categories
from radevents.extractors.advice.clauses import LONGEST_SENTENCE, ClauseReader, Spans, on_one_line
from radevents.extractors.advice.matching import NO_PARTS, Matching, Parts, side_in
from radevents.extractors.advice.policy import ExamRules, StepRules
from radevents.extractors.advice.report import Advice, Entity, Report
from radevents.extractors.advice.step import Step, Subject, agree
from radevents.extractors.advice.subjects import Subjects
from radevents.extractors.advice.timing import Named, Timer
from radevents.extractors.sections import ADMINISTRATIVE

MOST_COMPARED = 40  # of the steps before one; real reports have a few, and the work grows with their square
OF_A_PREGNANCY = frozenset(("fetus", "pelvis", "heart", "head", "kidney", "face", "chest", "abdomen"))


class StepReader:
    """Reads the steps of a report."""

    def __init__(self, matching: Matching, rules: StepRules, exam_rules: ExamRules, timer: Timer) -> None:
        self.matching, self.rules, self.timer = matching, rules, timer
        self.clauses = ClauseReader(matching, rules, exam_rules)

    def read(self, report: Report, guidelines: Named) -> list[Step]:
        """Those that it advises, then those that it declines, then those that its categories call for."""
        subjects = Subjects(report, self.matching, self.rules)
        categories = Categories(report, subjects, self.matching, self.rules)
        steps = [step for one in report.recommendations for step in self._advised(report, subjects, one, guidelines)]
        for step in steps:
            categories.time(step)
        steps = self._without_repeats(steps)
        steps += [self._declined(report, subjects, number) for number in report.declining]
        steps += categories.steps(steps[: 2 * MOST_COMPARED])
        addenda = [step for step in steps if _is_addendum(report, step)][:MOST_COMPARED]
        if addenda or report.assessments:
            open_parts = {step.parts for step in steps if step.timing and not _is_addendum(report, step)}
            for step in (step for step in steps if step.timing):
                step.is_amended = categories.is_reassessed(step) or any(
                    self._amends(report, later, step, len(open_parts) == 1) for later in addenda
                )
        return steps

    def _advised(self, report: Report, subjects: Subjects, advice: Advice, guidelines: Named) -> Iterator[Step]:
        number, matching, row = advice.sentence_no, self.matching, report.row
        sentence, entities, exam = report.sentences[number], report.entities(number), matching.parts_in(row.exam)
        start, reasons = sentence.start_char, [entity for entity in entities if entity.type == "Reason"]
        requests = self.clauses.read(
            sentence.text[:LONGEST_SENTENCE],
            _spans([entity for entity in entities if entity.type == "Test"], start),
            _spans(reasons, start),
            matching.test_like(row.exam, row.modality),
            sentence.role == ADMINISTRATIVE,  # "will try again in the morning" names no test
        )
        for n, request in enumerate(requests):
            clause, kind = request.clause, request.kind
            span = start + clause.start, start + clause.end
            subject = subjects.of(number, request.parts, request.side, span, reasons)
            parts, tests = self._parts(report, subject, request.parts, request.words), clause.tests
            if "fetus" in exam and tests == ("ultrasound",):  # the heart or the pelvis is then seen at an obstetric one
                parts = frozenset(["fetus"]) if parts <= OF_A_PREGNANCY else parts
            elif kind == "imaging" and not request.names_test and not matching.overlap(parts, exam, or_unknown=True):
                tests = self.rules.tests_for_another_part
            is_sided = kind == "biopsy" or not parts.isdisjoint(matching.paired)
            side = (request.side or subject.laterality or side_in(row.exam)) if is_sided else None
            for later, timing in enumerate(self.timer.of(report, advice, requests, n, subject, guidelines)):
                is_conditional = request.is_later_conditional if later else request.is_conditional
                yield Step(
                    number,
                    subject,
                    parts,
                    tests,
                    kind,
                    timing,
                    words=request.test_words or None,
                    side=None if side == "bilateral" else side,
                    contrast=request.contrast,
                    protocols=request.protocols,
                    criticality=advice.criticality,
                    reason=advice.reason,
                    is_conditional=is_conditional or timing.is_optional,
                )

    def _declined(self, report: Report, subjects: Subjects, number: int) -> Step:
        matching, sentence = self.matching, report.sentences[number]
        text, start = on_one_line(sentence.text[:LONGEST_SENTENCE]), sentence.start_char
        named, side = matching.parts_in(text) - {"whole_body"}, side_in(text)
        subject = subjects.of(number, named, side, (start, start + len(sentence.text)))
        concepts = {concept for concept in report.concepts(number) if concept and concept != subject.concept}
        if subject.sentence_no != number and (concepts or matching.general.search(text)):
            subject = Subject(concept=min(concepts, default=None), parts=named, laterality=side)
        tests = tuple(dict.fromkeys(mention.test for mention in matching.tests_in(text, 0, len(text))))
        return Step(
            number,
            subject,
            self._parts(report, subject, named, text),
            tests,
            matching.kind_of(tests) if tests else None,
            side=side,
            is_cancelling=bool(self.rules.cancelling.search(text)),
        )

    def _parts(self, report: Report, subject: Subject, named: Parts, clause: str) -> Parts:
        """Those that the test names, narrowed to the finding's; else the finding's; else the clause's or the exam's."""
        matching = self.matching
        exam, parts = matching.parts_in(report.row.exam), subject.parts
        if subject.concept not in matching.followed and not matching.overlap(parts, exam, or_unknown=True):
            parts = NO_PARTS  # such as a cancer elsewhere that the sentence mentions
        if len(named) > 1:
            return named
        parts = parts or matching.parts_in(clause) - {"whole_body"}
        if named and not (len(parts) == 1 and parts <= matching.covered(named)):
            return named
        return parts if len(parts) == 1 else parts & matching.covered(exam) or parts or exam

    def _without_repeats(self, candidates: Iterable[Step]) -> list[Step]:
        """The same advice in findings and impression is one step, which keeps the most that either says."""
        steps: list[Step] = []
        for step in candidates:
            for at in range(len(steps))[-MOST_COMPARED:]:
                if self._repeats(step, steps[at]):
                    steps[at] = _merged(*sorted((step, steps[at]), key=_detail, reverse=True))
                    break
            else:
                steps.append(step)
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
        text = on_one_line(report.sentences[later.sentence_no].text[:LONGEST_SENTENCE])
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
            s.text[:LONGEST_SENTENCE] for s in report.sentences[max(0, later.sentence_no - 1) : later.sentence_no + 1]
        )
        return later.source == "advice" and (
            is_new_time or (bool(self.rules.replacing.search(nearby)) and step.kind in (later.kind, "imaging"))
        )


def _is_addendum(report: Report, step: Step) -> bool:
    return report.sentences[step.sentence_no].section == "addendum"


def _spans(entities: Iterable[Entity], start: int) -> Spans:
    """Within the text that is read of a sentence that starts there."""
    spans = [(one.start_char - start, min(one.end_char - start, LONGEST_SENTENCE)) for one in entities]
    return tuple([span for span in spans if span[0] < LONGEST_SENTENCE])


def _merged(better: Step, other: Step) -> Step:
    better.subject = better.subject if better.subject.finding_key else other.subject
    better.contrast, better.side = better.contrast or other.contrast, better.side or other.side
    better.protocols |= other.protocols
    return better


def _detail(step: Step) -> tuple[bool, ...]:
    assert step.timing
    return step.timing.is_given, step.words is not None
