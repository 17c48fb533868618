"""Split a sentence of advice into its tests, each with the clause that belongs to it."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from radevents.extractors.advice.matching import Matching, Mention
from radevents.extractors.advice.policy import StepRules
from radevents.extractors.advice.report import Row

# Real sentences have a few tests, and the work grows with their square.
MOST_TESTS, LONGEST_SENTENCE = 24, 1000
LEAD = re.compile(r"(?:[\s,;/]+|(?:and|or|then|followed by|with|a|an)\b)+", re.I)
JOINT = re.compile(r"[,;/]| (?:and|or|then|followed by|versus|as well as|plus|but)\b", re.I)
EXAMPLES = re.compile(r"[^.;]{0,40}?\b(?:including|such as|to include|e\.g)\b", re.I)
ONLY_A_JOINT = re.compile(r"(?:[\s,]|and\b|as well as\b|plus\b|an?\b)*", re.I)
PART_OF_THE_SAME = re.compile(r"\W*(?:with|including|for|under|via|using|\(|guid\w+)?\W*(?:\w+\W+){0,2}", re.I)


class Clause(NamedTuple):
    """One advised test, with its alternatives. All places are in the report's text."""

    tests: tuple[str, ...]
    test_start: int
    test_end: int
    start: int = 0
    end: int = 0
    is_joined: bool = False  # to the one before by a bare "and", so that one time may serve both


class ClauseReader:
    """Reads the Test entities of a recommendation, or else its words."""

    def __init__(self, matching: Matching, rules: StepRules) -> None:
        self.matching, self.rules = matching, rules

    def read(self, report: Row, advice: Row, entities: Sequence[Row]) -> list[Clause]:
        """Advice that names no test asks for the report's own. "Correlate clinically" has no clause."""
        text, first = report["text"], advice["start_char"]
        last = min(advice["end_char"], first + LONGEST_SENTENCE)
        same = self.matching.test_like(report["exam"], report["modality"])
        spans = [(e["start_char"], e["end_char"]) for e in entities if e["type"] == "Test" and e["start_char"] < last]
        mentions = [mention for span in spans for mention in self._in_entity(text, *span, same)]
        reasons = [(e["start_char"], e["end_char"]) for e in entities if e["type"] == "Reason"]
        # The tagger may miss a test, but one that it does not mark must stand in a list with the others.
        for mention in self.matching.tests_in(text, first, last):
            is_marked = any(start < mention.end and mention.start < end for start, end in (*spans, *reasons))
            is_listed = any(0 < mention.start - end < 30 and JOINT.match(text, end) for _, end in spans)
            if not is_marked and (is_listed or not spans):
                mentions.append(mention)
        advised = [mention for mention in sorted(mentions)[:MOST_TESTS] if self._is_advised(text, mention, first, last)]
        if not advised:
            is_no_step = self.rules.no_step.search(text, first, last) or self.rules.cancelling.search(text, first, last)
            return [] if is_no_step else [Clause((same,), first, first, first, last)]
        return self._with_bounds(text, self._grouped(text, advised), first, last)

    def _in_entity(self, text: str, start: int, end: int, same: str) -> list[Mention]:
        named = self.matching.tests_in(text, start, end)[:MOST_TESTS]
        if not named:
            if self.rules.no_step.search(text, max(0, start - 16), end):
                return []
            return [Mention(start, end, same if self.matching.unnamed.search(text, start, end) else "other")]
        joints = ((JOINT.search(text, a.end, b.start), b) for a, b in pairwise(named))
        cuts = [start, *(joint.start() if joint else following.start for joint, following in joints), end]
        return [Mention(cuts[n], cuts[n + 1], mention.test) for n, mention in enumerate(named)]

    def _is_advised(self, text: str, mention: Mention, first: int, last: int) -> bool:
        """Not so in "instead of CT", "compare with the prior CT" and "the CT is no longer needed"."""
        if self.rules.rejected.search(text, max(first, mention.start - 60), mention.start):
            return False
        start, end = text.rfind(";", first, mention.start) + 1 or first, text.find(";", mention.end, last)
        cancelling = self.rules.cancelling.search(text, start, last if end < 0 else end)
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

    def _with_bounds(self, text: str, clauses: Sequence[Clause], first: int, last: int) -> list[Clause]:
        """A clause begins at the last joint before its test."""
        cuts, is_joined = [first], [False]
        for before, clause in pairwise(clauses):
            joints = list(JOINT.finditer(text, before.test_end, clause.test_start))
            cuts.append(joints[-1].start() if joints else clause.test_start)
            is_joined.append(bool(ONLY_A_JOINT.fullmatch(text, before.test_end, clause.test_start)))
        bounds = zip(clauses, cuts, [*cuts[1:], last], is_joined, strict=True)
        return [clause._replace(start=start, end=end, is_joined=joined) for clause, start, end, joined in bounds]
