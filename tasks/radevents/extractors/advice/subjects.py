"""Find the finding that a piece of advice or a category is about."""

from collections.abc import Sequence
from dataclasses import replace

from radevents.extractors.advice.matching import Matching
from radevents.extractors.advice.policy import StepRules
from radevents.extractors.advice.report import Report, Row
from radevents.extractors.advice.step import Subject, agree

SENTENCES_BACK = 3
LONGEST_ITEM = 14  # sentences between a lesion and its category, in a template
MOST_EVENTS = 24  # of one sentence


class Subjects:
    """The findings of one report, as subjects of steps."""

    def __init__(self, report: Report, matching: Matching, rules: StepRules) -> None:
        self.report, self.matching, self.rules = report, matching, rules
        self._of_sentence: dict[int, list[tuple[Row, Subject]]] = {}
        self._main: dict[tuple[frozenset[str], str | None], Subject] = {}

    def of(
        self, number: int, parts: frozenset[str], side: str | None, span: tuple[int, int], reasons: Sequence[Row] = ()
    ) -> Subject:
        """The finding in that span of the sentence, else the main one shortly before, else the report's main one.

        Only a finding in those parts and on that side is taken, where they are known.
        """
        sentences = self.report.sentences
        section = sentences[number]["section"]
        for earlier in range(number, max(number - SENTENCES_BACK, 0) - 1, -1):
            if sentences[earlier]["section"] != section and section != "recommendation":
                break
            if fitting := [pair for pair in self._in_sentence(earlier) if self._fits(pair[1], parts, side)]:
                return min(fitting, key=lambda pair: self._rank(pair[0], pair[1], span, reasons))[1]
        return self.main(parts, side) if parts else Subject()

    def main(self, parts: frozenset[str], side: str | None) -> Subject:
        """The report's finding in those parts that is most likely followed: a lesion, in the impression, large."""
        if (parts, side) not in self._main:
            ranked = (
                (subject.concept in self.matching.followed, is_concluded, subject.size_mm or 0, -number, subject)
                for number in self.report.events
                for is_concluded in [self.report.sentences[number]["section"] == "impression"]
                for _, subject in self._in_sentence(number)
                if subject.parts and subject.concept and self._fits(subject, parts, side)
            )
            best = max(ranked, key=lambda row: row[:-1], default=None)
            self._main[parts, side] = best[-1] if best and (best[0] or best[1]) else Subject()
        return self._main[parts, side]

    def with_category(self, category: str, parts: frozenset[str], number: int, side: str | None) -> Subject | None:
        """The nearest finding at or before that sentence to which `findings` gives this category."""
        for earlier in range(number, max(number - LONGEST_ITEM, 0) - 1, -1):
            for _, subject in self._in_sentence(earlier):
                stated = self.report.findings[subject.finding_key or ""]["category"] or ""
                if stated == category and self._fits(subject, parts, side):
                    return subject
        return None

    def _fits(self, subject: Subject, parts: frozenset[str], side: str | None) -> bool:
        is_on_side = subject.laterality == "bilateral" or agree(subject.laterality, side)
        return is_on_side and (not parts or not subject.parts or self.matching.overlap(subject.parts, parts))

    def _rank(self, event: Row, subject: Subject, span: tuple[int, int], reasons: Sequence[Row]) -> tuple[bool, ...]:
        at = event["attr_start"] or 0
        return (
            not span[0] <= at < span[1],
            not any(reason["start_char"] <= at < reason["end_char"] for reason in reasons),
            not subject.concept,
            event["kind"] == "diagnosis",  # it explains the finding, and has neither its side nor its size
            subject.concept not in self.matching.followed,
        )

    def _in_sentence(self, number: int) -> list[tuple[Row, Subject]]:
        if number not in self._of_sentence:
            findings, entities = self.report.findings, self.report.entities.get(number, ())[:MOST_EVENTS]
            tests = [(e["start_char"], e["end_char"]) for e in entities if e["type"] == "Test"]  # "the tumour board"
            self._of_sentence[number] = [
                (event, self._subject(event, finding))
                for event in self.report.events.get(number, ())[:MOST_EVENTS]
                if (finding := findings.get(event["finding_key"])) and finding["is_present"] and event["attr"]
                if (finding["concept"] or finding["size_mm"])
                and not any(a <= event["attr_start"] < b for a, b in tests)
            ]
        return self._of_sentence[number]

    def _subject(self, event: Row, finding: Row) -> Subject:
        words = " ".join(" ".join(filter(None, (event["val"], event["loc"], event["attr"]))).split())
        names = "finding_key", "concept", "organ", "site", "laterality", "size_mm", "change"
        subject = Subject(sentence_no=event["sentence_no"], words=words, **{name: finding[name] for name in names})
        part = self.rules.part_of_organ.get(finding["organ"])
        parts = {part} if part in self.matching.covers else self.matching.parts_in(f"{words} {finding['site'] or ''}")
        return replace(subject, parts=frozenset(map(str, parts)))
