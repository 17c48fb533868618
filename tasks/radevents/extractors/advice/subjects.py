"""Find the finding that a piece of advice or a category is about."""

from collections.abc import Sequence

from radevents.extractors.advice.matching import Matching, Parts
from radevents.extractors.advice.policy import StepRules
from radevents.extractors.advice.report import Entity, FindingMention, Report
from radevents.extractors.advice.step import Subject, agree

SENTENCES_BACK = 3
LONGEST_ITEM = 14  # sentences between a lesion and its category, in a template
MOST_EVENTS = 24  # of one sentence


class Subjects:
    """The findings of one report, as subjects of steps."""

    def __init__(self, report: Report, matching: Matching, rules: StepRules) -> None:
        self.report, self.matching, self.rules = report, matching, rules
        self._of_sentence: dict[int, list[tuple[FindingMention, Subject]]] = {}
        self._main: dict[tuple[Parts, str | None], Subject] = {}

    def of(
        self, number: int, parts: Parts, side: str | None, span: tuple[int, int], reasons: Sequence[Entity] = ()
    ) -> Subject:
        """The finding in that span of the sentence, else the main one shortly before, else the report's main one.

        Only a finding in those parts and on that side is taken, where they are known.
        """
        sentences = self.report.sentences
        section = sentences[number].section
        for earlier in range(number, max(number - SENTENCES_BACK, 0) - 1, -1):
            if sentences[earlier].section != section and section != "recommendation":
                break
            if fitting := [pair for pair in self._in_sentence(earlier) if self._fits(pair[1], parts, side)]:
                return min(fitting, key=lambda pair: self._rank(pair[0], span, reasons))[1]
        return self.main(parts, side) if parts else Subject()

    def main(self, parts: Parts, side: str | None) -> Subject:
        """The report's finding in those parts that is most likely followed: a lesion, in the impression, large."""
        if (parts, side) not in self._main:
            ranked = (
                (subject.concept in self.matching.followed, is_concluded, subject.size_mm or 0, -number, subject)
                for number, sentence in enumerate(self.report.sentences)
                if self.report.mentions(number)
                for is_concluded in [sentence.section == "impression"]
                for _, subject in self._in_sentence(number)
                if subject.parts and subject.concept and self._fits(subject, parts, side)
            )
            best = max(ranked, key=lambda row: row[:-1], default=None)
            self._main[parts, side] = best[-1] if best and (best[0] or best[1]) else Subject()
        return self._main[parts, side]

    def with_category(self, category: str, parts: Parts, number: int, side: str | None) -> Subject | None:
        """The nearest finding at or before that sentence to which `findings` gives this category."""
        for earlier in range(number, max(number - LONGEST_ITEM, 0) - 1, -1):
            for mention, subject in self._in_sentence(earlier):
                if mention.category == category and self._fits(subject, parts, side):
                    return subject
        return None

    def _fits(self, subject: Subject, parts: Parts, side: str | None) -> bool:
        is_on_side = subject.laterality == "bilateral" or agree(subject.laterality, side)
        return is_on_side and (not parts or not subject.parts or self.matching.overlap(subject.parts, parts))

    def _rank(self, mention: FindingMention, span: tuple[int, int], reasons: Sequence[Entity]) -> tuple[bool, ...]:
        at = mention.attr_start
        return (
            not span[0] <= at < span[1],
            not any(reason.start_char <= at < reason.end_char for reason in reasons),
            not mention.concept,
            mention.kind == "diagnosis",  # it explains the finding, and has neither its side nor its size
            mention.concept not in self.matching.followed,
        )

    def _in_sentence(self, number: int) -> Sequence[tuple[FindingMention, Subject]]:
        if not (mentions := self.report.mentions(number)[:MOST_EVENTS]):
            return ()
        if number not in self._of_sentence:
            for entity in self.report.entities(number)[:MOST_EVENTS]:
                if entity.type == "Test":  # "the tumour board" is no finding
                    mentions = [one for one in mentions if not entity.start_char <= one.attr_start < entity.end_char]
            self._of_sentence[number] = [(mention, self._subject(number, mention)) for mention in mentions]
        return self._of_sentence[number]

    def _subject(self, number: int, one: FindingMention) -> Subject:
        words = " ".join(f"{one.val or ''} {one.loc or ''} {one.attr}".split())
        part = self.rules.part_of_organ.get(one.organ)
        is_placed = part in self.matching.covers
        parts = frozenset([str(part)]) if is_placed else self.matching.parts_in(f"{words} {one.site or ''}")
        return Subject(
            one.finding_key,
            number,
            words,
            one.concept,
            one.organ,
            one.site,
            one.laterality,
            one.size_mm,
            one.change,
            parts,
        )
