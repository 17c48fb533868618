"""Split a report's recommendations into steps, each with its finding, test, part of the body and dates."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

from radevents.extractors.advice.matching import Matching, Mention, side_in
from radevents.extractors.recommendations.intervals import IntervalReader
from radevents.extractors.recommendations.rules import Interval, stated_interval

Row = Mapping[str, Any]
SENTENCES_BACK = 3
# Of one sentence, and among the steps before one. Real reports have a few, and the work grows with their square.
MOST_ENTITIES, MOST_COMPARED, LONGEST_SENTENCE = 24, 40, 1000
LEAD = re.compile(r"(?:[\s,;]+|(?:and|then|followed by|a|an)\b)+", re.I)
THEN = re.compile(r"\b(?:then|followed by|and again)\b", re.I)
LIST_OF_TIMES = re.compile(r"(\d+)(?=(?:,|,? and) (?:\d+(?:,|,? and) )*\d+ (\w+))")


class Said(NamedTuple):
    """One report, and what the other extractors found in it."""

    report: Row
    sentences: Sequence[Row]
    events: Mapping[int, Sequence[Row]]  # by sentence
    denied: Mapping[int, Sequence[Row]]  # the other events, as in "no follow-up is needed for the cyst"
    entities: Mapping[int, Sequence[Row]]


@dataclass(frozen=True)
class Step:
    sentence_no: int
    finding: Row
    parts: frozenset[str]
    tests: frozenset[str] = frozenset()  # alternatives
    words: str | None = None
    side: str | None = None
    interval: Interval | None = None
    earliest_days: float = 0
    is_stated: bool = False
    is_conditional: bool = False
    advice: Row | None = None

    def repeats(self, other: "Step") -> bool:
        pairs = [(self.finding.get(key), other.finding.get(key)) for key in ("concept", "laterality")]
        return (
            self.sentence_no != other.sentence_no
            and self.tests == other.tests
            and bool(self.advice) == bool(other.advice)
            and self.parts == other.parts
            and all(None in pair or pair[0] == pair[1] for pair in pairs)
            and (self.interval == other.interval or not (self.is_stated and other.is_stated))
        )


class StepReader:
    def __init__(self, matching: Matching, intervals: IntervalReader) -> None:
        self.matching, self.intervals = matching, intervals

    def read(self, said: Said, recommendations: Sequence[Row], declined: Sequence[int]) -> list[Step]:
        """The same advice in findings and impression is one step, which keeps the most that either says."""
        steps: list[Step] = []
        found = [step for advice in recommendations for step in self._advised(said, advice)]
        for step in [*found, *(self._declined(said, number) for number in declined)]:
            at = next((n for n in range(len(steps))[-MOST_COMPARED:] if step.repeats(steps[n])), None)
            if at is None:
                steps.append(step)
                continue
            better, other = (step, steps[at]) if step.is_stated >= steps[at].is_stated else (steps[at], step)
            steps[at] = replace(better, finding={**other.finding, **{k: v for k, v in better.finding.items() if v}})
        return steps

    def _declined(self, said: Said, number: int) -> Step:
        finding = self._finding(said, number, 0, ())
        matching, text = self.matching, said.sentences[number]["text"][:LONGEST_SENTENCE]
        parts, named = self._parts(said, finding, ""), matching.parts_in(text)
        if finding.get("sentence_no") != number and (
            matching.general.search(text)
            or {event["concept"] for event in said.denied.get(number, ())} - {None, finding.get("concept")}
            or (named and parts.isdisjoint(matching.covered(named)))
            or side_in(text) not in (None, finding.get("laterality"))
        ):
            finding = {"sentence": text}
            parts = self._parts(said, finding, "")
        return Step(number, finding, parts, frozenset(found.test for found in matching.tests_in(text, 0, len(text))))

    def _advised(self, said: Said, advice: Row) -> Iterator[Step]:
        text, number = said.report["text"], advice["sentence_no"]
        own = said.entities.get(number, [])[:MOST_ENTITIES]
        groups = self._tests(said, [entity for entity in own if entity["type"] == "Test"], advice)
        times = [(e["start_char"], span) for e in own if e["type"] == "Time" for span in self._times(e["text"])]
        reasons = [(e["start_char"], e["end_char"]) for e in own if e["type"] == "Reason"]
        default = Interval(advice["interval_days"], *advice["window_days"])
        # In "CT at 6 months, then at 18 if stable" the first step has no condition.
        sentence = advice["text"][:LONGEST_SENTENCE]
        then = THEN.search(sentence, max(0, groups[0][1] - advice["start_char"]))
        is_first_conditional, is_conditional = (
            bool(self.matching.condition.search(some)) for some in (sentence[: then and then.start()], sentence)
        )
        for n, (start, end, tests) in enumerate(groups):
            finding = self._finding(said, number, start, reasons)
            words = " ".join(text[start:end].split()) or None
            parts = self._parts(said, finding, words or "")
            side = side_in(words) or finding.get("laterality") or side_in(said.report["exam"])
            step = Step(
                number, finding, parts, tests, words, side if parts & self.matching.paired else None, advice=advice
            )
            step = replace(step, is_conditional=is_conditional if n else is_first_conditional)
            # With several tests, a time belongs to the one before it.
            until = groups[n + 1][0] if n + 1 < len(groups) else len(text)
            spans = [span for at, span in times if (start <= at or n == 0) and at < until] or [
                span for _, span in times[:1]
            ]
            if len(spans) < 2 and (len(groups) == 1 or not spans):
                low = default.earliest * 1.5 * advice["is_interval_stated"]
                yield replace(step, interval=default, earliest_days=low / 2, is_stated=advice["is_interval_stated"])
                continue
            before = 0.0
            for low, high in sorted(set(spans)):
                # One exam must not close two steps of a series.
                yield replace(
                    step, interval=stated_interval(low, high), earliest_days=(before + low) / 2, is_stated=True
                )
                before, step = high, replace(step, is_conditional=is_conditional)

    def _times(self, phrase: str) -> list[tuple[float, float]]:
        whole = LIST_OF_TIMES.sub(r"\1 \2", " ".join(phrase[:LONGEST_SENTENCE].split()))
        return [span for piece in re.split(r",|\band\b|\bthen\b", whole) if (span := self.intervals.first([piece]))]

    def _tests(self, said: Said, entities: Sequence[Row], advice: Row) -> list[tuple[int, int, frozenset[str]]]:
        """Where each advised test stands, with its alternatives."""
        matching, text = self.matching, said.report["text"]
        own = matching.test_like(said.report["modality"]) or "other"
        mentions = []
        for entity in entities:
            start, end = entity["start_char"], entity["end_char"]
            found = matching.tests_in(text, start, end)[:MOST_ENTITIES] or [
                Mention(start, end, own if matching.unnamed.search(entity["text"]) else "other")
            ]
            cuts = [start, *(a.end + _joint(text[a.end : b.start]) for a, b in pairwise(found)), end]
            mentions += [Mention(cuts[n], cuts[n + 1], mention.test) for n, mention in enumerate(found)]
        groups: list[tuple[int, int, frozenset[str]]] = []
        for mention in mentions:
            if groups:
                start, end, tests = groups[-1]
                between = text[max(start, min(end, mention.start) - 1) : mention.start + 5]
                is_same = mention.start == end and mention.test in tests and " and " not in between
                if is_same or matching.alternative.search(between):
                    groups[-1] = start, mention.end, tests | {mention.test}
                    continue
            groups.append((mention.start, mention.end, frozenset([mention.test])))
        trimmed = [(a + len(lead[0]) if (lead := LEAD.match(text, a, b)) else a, b, tests) for a, b, tests in groups]
        return trimmed or [(advice["start_char"], advice["start_char"], frozenset([own]))]

    def _finding(self, said: Said, number: int, near: int, reasons: Sequence[tuple[int, int]]) -> dict[str, Any]:
        """The present finding that the sentence gives as its reason, else the main one of a sentence shortly before."""
        section = said.sentences[number]["section"]
        for back in range(min(number, SENTENCES_BACK) + 1):
            if said.sentences[number - back]["section"] != section and section != "recommendation":
                break
            events = said.events.get(number - back, [])[:MOST_ENTITIES]
            named = [e for e in events if any(start <= e["attr_start"] < end for start, end in reasons)]
            # A diagnosis explains the finding, and has neither its side nor its size.
            if ranked := sorted(
                named or events,
                key=lambda e: (
                    not e["concept"],
                    e["kind"] == "diagnosis",
                    e["concept"] not in self.matching.followed,
                    abs(e["attr_start"] - near) * bool(named),
                ),
            ):
                event = ranked[0]
                words = " ".join(" ".join(filter(None, (event["val"], event["loc"], event["attr"]))).split())
                return {**event, "words": words, "sentence": said.sentences[number - back]["text"]}
        return {"sentence": said.sentences[number]["text"]}

    def _parts(self, said: Said, finding: Row, test: str) -> frozenset[str]:
        """Those that the test names, narrowed to the finding's; else the finding's; else the exam's."""
        matching = self.matching
        found = matching.parts_in(finding.get("words")) or matching.parts_in(finding["sentence"][:LONGEST_SENTENCE]) - {
            "whole_body"
        }
        named, own = matching.parts_in(test) - {"whole_body"}, matching.parts_in(said.report["exam"])
        if len(named) > 1 or (named and not (len(found) == 1 and found <= matching.covered(named))):
            return frozenset(named)
        return frozenset(found if len(found) == 1 else found & matching.covered(own) or found or own)


def _joint(between: str) -> int:
    """Where the words of one test end, and those of the next begin."""
    found = re.search(r",|/| (?:and|or|then|followed by|versus)\b", between)
    return found.start() if found else len(between)
