"""Split a sentence of advice into its tests, each with the clause that belongs to it and what that asks for."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from radevents.extractors.advice.matching import Matching, Mention, Parts, side_in
from radevents.extractors.advice.policy import WITHOUT, ExamRules, StepRules
from radevents.extractors.rows import CACHED

# Real sentences have a few tests, and the work grows with their square.
MOST_TESTS, LONGEST_SENTENCE = 24, 1000
Spans = tuple[tuple[int, int], ...]
LEAD = re.compile(r"(?:[\s,;/]+|(?:and|or|then|followed by|with|a|an)\b)+", re.I)
JOINT = re.compile(r"[,;/]| (?:and|or|then|followed by|versus|as well as|plus|but)\b", re.I)
EXAMPLES = re.compile(r"[^.;]{0,40}?\b(?:including|such as|to include|e\.g)\b", re.I)
ONLY_A_JOINT = re.compile(r"(?:[\s,]|and\b|as well as\b|plus\b|an?\b)*", re.I)
PART_OF_THE_SAME = re.compile(r"\W*(?:with|including|for|under|via|using|\(|guid\w+)?\W*(?:\w+\W+){0,2}", re.I)
OF_WHAT = re.compile(r"\s+of(?:\s+(?!(?:for|to|in|with|is|if)\b)[\w-]+){1,4}", re.I)  # "MRI of the brain"
THEN = re.compile(r"\b(?:then|followed by|and again)\b", re.I)


class Clause(NamedTuple):
    """One advised test, with its alternatives. All places are in the sentence's text."""

    tests: tuple[str, ...]
    test_start: int
    test_end: int
    start: int = 0
    end: int = 0
    is_joined: bool = False  # to the one before by a bare "and", so that one time may serve both


class Request(NamedTuple):
    """What a clause asks for, by its words alone."""

    clause: Clause
    kind: str
    test_words: str
    words: str
    names_test: bool  # so not "follow-up imaging"
    parts: Parts  # those that the test itself names
    side: str | None
    contrast: str | None
    protocols: frozenset[str]
    is_routine_screening: bool
    is_conditional: bool
    is_later_conditional: bool  # for its steps after the first


class ClauseReader:
    """Reads the Test entities of a recommendation, or else its words."""

    def __init__(self, matching: Matching, rules: StepRules, exam_rules: ExamRules) -> None:
        self.matching, self.rules, self.exam_rules = matching, rules, exam_rules
        self.read = lru_cache(CACHED)(self._read)

    def _read(self, text: str, tests: Spans, reasons: Spans, same: str, must_name_test: bool) -> tuple[Request, ...]:
        """From a sentence, the spans of its entities, and the test that would repeat the report's own exam."""
        clauses = self._clauses(text, tests, reasons, same)
        if not (clauses := [one for one in clauses if one.test_end > one.test_start or not must_name_test]):
            return ()
        # In "CT at 6 months, then at 18 if stable" the first step has no condition.
        start, end = clauses[0].start, clauses[-1].end
        is_conditional = is_first_conditional = self._has_condition(text[start:end])
        if is_conditional and (then := THEN.search(text, clauses[0].test_end, end)):
            is_first_conditional = self._has_condition(text[start : then.start()])
        return tuple(
            self._request(text, clause, is_conditional if n else is_first_conditional, is_conditional)
            for n, clause in enumerate(clauses)
        )

    def _has_condition(self, text: str) -> bool:
        return bool(self.matching.condition.search(on_one_line(text)))

    def _request(self, text: str, clause: Clause, *conditions: bool) -> Request:
        matching, kind = self.matching, self.matching.kind_of(clause.tests)
        test_words = on_one_line(text[clause.test_start : clause.test_end])
        words, of_what = on_one_line(text[clause.start : clause.end]), OF_WHAT.match(text, clause.test_end, clause.end)
        parts = matching.parts_in(test_words + of_what[0] if of_what else test_words) - {"whole_body"}
        names_test, side = matching.names_test(test_words), side_in(test_words) or side_in(words)
        method = self._method(text, clause) if kind == "imaging" else (None, frozenset[str]())
        is_routine = bool(self.rules.routine_screening.search(words))
        return Request(clause, kind, test_words, words, names_test, parts, side, *method, is_routine, *conditions)

    def _method(self, text: str, clause: Clause) -> tuple[str | None, frozenset[str]]:
        """The contrast and the protocols that are asked for. Any exam serves advice for one without contrast."""
        words, rules = on_one_line(text[clause.test_start : clause.end]), self.exam_rules
        contrast, protocols = rules.contrast_in(words), frozenset(rules.advised.names_in(words))
        if len(clause.tests) > 1:  # in "CT or MRCP" the protocol is one alternative's only
            protocols &= rules.met_by_both_phases
        return None if contrast == WITHOUT else contrast, protocols

    def _clauses(self, text: str, tests: Spans, reasons: Spans, same: str) -> list[Clause]:
        """Advice that names no test asks for the report's own. "Correlate clinically" has no clause."""
        mentions = [mention for span in tests for mention in self._in_entity(text, *span, same)]
        # The tagger may miss a test, but one that it does not mark must stand in a list with the others.
        joints = [end for _, end in tests if JOINT.match(text, end)]
        for mention in self.matching.tests_in(text, 0, len(text)) if joints or not tests else ():
            is_marked = any(start < mention.end and mention.start < end for start, end in (*tests, *reasons))
            if not is_marked and (not tests or any(0 < mention.start - end < 30 for end in joints)):
                mentions.append(mention)
        advised = [mention for mention in sorted(mentions)[:MOST_TESTS] if self._is_advised(text, mention)]
        if not advised:
            is_no_step = self.rules.no_step.search(text) or self.rules.cancelling.search(text)
            return [] if is_no_step else [Clause((same,), 0, 0, 0, len(text))]
        return self._with_bounds(text, self._grouped(text, advised))

    def _in_entity(self, text: str, start: int, end: int, same: str) -> list[Mention]:
        named = self.matching.tests_in(text, start, end)[:MOST_TESTS]
        if not named:
            if self.rules.no_step.search(text, max(0, start - 16), end):
                return []
            return [Mention(start, end, same if self.matching.unnamed.search(text, start, end) else "other")]
        joints = ((JOINT.search(text, a.end, b.start), b) for a, b in pairwise(named))
        cuts = [start, *(joint.start() if joint else following.start for joint, following in joints), end]
        return [Mention(cuts[n], cuts[n + 1], mention.test) for n, mention in enumerate(named)]

    def _is_advised(self, text: str, mention: Mention) -> bool:
        """Not so in "instead of CT", "compare with the prior CT" and "the CT is no longer needed"."""
        if self.rules.rejected.search(text, max(0, mention.start - 60), mention.start):
            return False
        start, end = text.rfind(";", 0, mention.start) + 1, text.find(";", mention.end)
        cancelling = self.rules.cancelling.search(text, start, len(text) if end < 0 else end)
        return not cancelling or bool(
            JOINT.search(text, *sorted((cancelling.end(), mention.start))) and cancelling.end() <= mention.start
        )

    def _grouped(self, text: str, mentions: Sequence[Mention]) -> list[Clause]:
        kinds, clauses = self.matching.kinds, list[Clause]()
        for start, end, test in mentions:
            lead = LEAD.match(text, start, end)
            start = lead.end() if lead and lead.end() < end else start
            if clauses:
                tests, first, last = clauses[-1][:3]
                between, both = text[last:start], {kinds.get(tests[-1]), kinds.get(test)}
                is_one = not JOINT.search(between) and PART_OF_THE_SAME.fullmatch(between)
                if is_one and both == {"imaging", "biopsy"}:  # "endoscopic ultrasound with aspiration"
                    clauses[-1] = Clause(("biopsy",), first, end)
                    continue
                # "Consultation for endoscopy" and "labs, including vitamin D" are one step each.
                is_example = EXAMPLES.match(text, last, end) and test in ("other", *tests)
                if is_example or (is_one and kinds.get(tests[-1]) == "referral"):
                    clauses[-1] = Clause(tests, first, end)
                    continue
                is_alternative = self.matching.alternative.search(f" {between} ") or between.strip() == "/"
                if is_alternative or both == {"lab"} or (is_one and test in tests):
                    alike = self._listed_before(text, clauses) if is_alternative else 1
                    tests = tuple(name for clause in clauses[-alike:] for name in clause.tests)
                    clauses[-alike:] = [Clause(tuple(dict.fromkeys((*tests, test))), clauses[-alike].test_start, end)]
                    continue
            clauses.append(Clause((test,), start, end))
        return clauses

    def _listed_before(self, text: str, clauses: Sequence[Clause]) -> int:
        """How many of the last clauses are one list, as in "CT at 3 months, PET-CT, or biopsy"."""
        count = 1
        while count < len(clauses):
            between = text[clauses[-count - 1].test_end : clauses[-count].test_start]
            if not between.rstrip().endswith(",") or len(JOINT.findall(between)) > 1:
                break
            count += 1
        return count

    def _with_bounds(self, text: str, clauses: Sequence[Clause]) -> list[Clause]:
        """A clause begins at the last joint before its test."""
        cuts, is_joined = [0], [False]
        for before, clause in pairwise(clauses):
            joints = list(JOINT.finditer(text, before.test_end, clause.test_start))
            cuts.append(joints[-1].start() if joints else clause.test_start)
            is_joined.append(bool(ONLY_A_JOINT.fullmatch(text, before.test_end, clause.test_start)))
        bounds = zip(clauses, cuts, [*cuts[1:], len(text)], is_joined, strict=True)
        return [Clause(*clause[:3], start, end, joined) for clause, start, end, joined in bounds]


def on_one_line(text: str) -> str:
    """With one space for each run of white space."""
    return " ".join(text.split())
