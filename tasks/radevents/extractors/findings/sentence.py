"""A sentence with its layout and all that earlier steps found in it, and what it can give to a mention."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from radevents.extractors.findings.lesions import Lesion
from radevents.extractors.findings.mention_table import OFFERED, Measurement, Mention
from radevents.extractors.findings.reports import Reports
from radevents.extractors.sections import TABLE_ROW

Span = tuple[int, int]  # from the start of the sentence
DEPENDENT = (*OFFERED, "added")  # the introductions of a mention that leans on another


class Event(NamedTuple):
    """What the rules read of an event. For the last two, see `details.BareEvents`."""

    attr: str | None
    loc: str | None
    concept: str | None
    certainty: str
    change: str | None
    laterality: str | None
    is_bare: bool
    speaks_of_measured: bool


@dataclass(slots=True, eq=False)
class Sentence:
    """One sentence of a report that is read in order."""

    reports: Reports
    at: int  # its place among the batch's sentences
    report: int
    start: int
    text: str
    lower: str
    section: str
    role: str
    number: int
    item: int  # the number of the sentence that opens its item, or -1
    lead_in: int
    has_numbered_label: bool  # such as "nodule 2"
    refers_back: bool
    is_property: bool  # a field that describes the item above it
    is_title: bool  # such as "Liver metastases:"
    is_unmarked_item: bool  # only a place and a size, as "4R 12 mm"
    mentions: list[Mention] = field(default_factory=list)
    events: dict[int, Event] = field(default_factory=dict)  # by their rows among the batch's
    measurements: list[Measurement] = field(default_factory=list)
    categories: list[Measurement] = field(default_factory=list)

    @property
    def opens_item(self) -> bool:
        """Whether it is the first sentence of an item of a list, or a row of a table."""
        return bool(self.role == TABLE_ROW or self.item == self.number)

    @property
    def names_a_finding(self) -> bool:
        """ "Ground glass" in an item is its composition, though alone it would name an opacity."""
        return any(
            m.concept and m.introduction not in OFFERED and not (m.concept == "opacity" and m.composition)
            for m in self.mentions
        )

    @property
    def brings_in_a_finding(self) -> bool:
        """Whether it is about a finding that it names itself, however it begins."""
        return any(mention.concept and mention.introduction not in DEPENDENT for mention in self.mentions)

    @property
    def names_a_place(self) -> bool:
        """Whether any of its events has a place."""
        return any(event.loc for event in self.events.values())

    @property
    def leading_number(self) -> int | None:
        """The number in a row's first cell, or in an item's marker."""
        marker = "".join(self.reports.text[max(0, self.start - 8) : self.start].lower().split()[-1:])
        opening = self.lower if self.role == TABLE_ROW else f"{marker} |"
        number = self.reports.wording.patterns["row_number"].match(opening)
        return int(number[1]) if number else None

    def has(self, *quantities: str) -> bool:
        """Whether it has a measurement of one of these quantities."""
        return any(measurement.quantity in quantities for measurement in self.measurements)

    def quote(self, match: re.Match[str], group: int = 0) -> str:
        """What a pattern matched in its lower case, as it is written."""
        return self.text[match.start(group) : match.end(group)]

    def side(self, span: Span | None) -> str | None:
        """The side in a span, or in the whole sentence. "Bilateral nodes, 6 mm on the right" is on the right."""
        start, end = span or (0, len(self.text))
        if end - start == 1:  # a letter of "R/L"
            return self.reports.sides.of_letters.get(self.lower[start])
        sides = self.reports.sides_in(self.start + start, self.start + end)
        single = set(sides) - {"bilateral"}
        return single.pop() if len(single) == 1 else "bilateral" if sides else None

    def standing(self, mention: Mention) -> tuple[bool, ...]:
        """How likely the sentence is to be about a mention. The first of these counts most."""
        return (
            mention.list_no is not None,
            mention.size_mm is not None,
            mention.is_alone or mention.introduction not in OFFERED,
            mention.concept in self.reports.wording.kinds["lump"],
            mention.is_alone or mention.introduction != "added",
            mention.concept is not None,
        )

    def main(self, mentions: list[Mention]) -> Mention:
        """The mention that the sentence is most about."""
        return max(mentions, key=self.standing) if len(mentions) > 1 else mentions[0]

    def nearest(self, start: int) -> Mention:
        """The last lesion before a place in the sentence."""
        before = [mention for mention in self.mentions if mention.start <= self.start + start] or self.mentions
        return max(reversed(before), key=lambda mention: self.standing(mention)[:4])

    def new_mention(self, attr: str | None, concept: str | None) -> Mention:
        """A mention at its first word, for a finding that no event names."""
        end = self.start + len(self.text.partition(" ")[0])
        return Mention(self.report, self.at, self.start, end, self.section, attr, concept)

    def another(self, kind: Mention, lesion: Lesion) -> Mention:
        """Add a further lesion of the same kind as a mention."""
        assert lesion.size
        mention = kind.copy()
        mention.sentence, mention.size_mm, mention.list_no = self.at, None, None
        mention.start, mention.end = self.start + lesion.size.start, self.start + lesion.size.end
        mention.events = [] if lesion.size.event < 0 else [lesion.size.event]
        mention.is_multiple = mention.is_label = mention.is_alone = False
        mention.introduction = "another" if kind.size_mm else kind.introduction
        if kind.sentence != self.at and not kind.is_multiple:
            mention.change = mention.composition = None
        self.mentions.append(mention)
        return mention

    def give_words(self, mention: Mention, span: Span | None = None, shared_loc: str | None = None) -> None:
        """Let a span, or the whole sentence, give a mention its place and composition."""
        words = " ".join((self.text[slice(*span)] if span else self.text).split()).strip(" ,;.")
        mention.loc, mention.shared_loc = words, shared_loc
        mention.laterality = self.side(span) or mention.laterality
        mention.composition = self.reports.wording.quality("composition", words) or mention.composition

    def give_bare_events(self, mention: Mention, is_detail: bool = False) -> None:
        """Events that name no finding and no place, such as "unchanged in size", speak of this mention."""
        for row, event in self.events.items():
            if event.speaks_of_measured or (is_detail and not event.concept):
                mention.events.append(row)
                if event.change != "resolved" and (event.is_bare or is_detail):
                    mention.change = mention.change or event.change
