"""A sentence with its layout and all that earlier steps found in it, and what it can give to a mention."""

from typing import Any, NamedTuple

from radevents.extractors.findings.measured import Lesion, Measurement
from radevents.extractors.findings.mentions import OFFERED, Mention
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.wording import Wording
from radevents.extractors.sections import TABLE_ROW

Span = tuple[int, int]  # from the start of the sentence


class Event(NamedTuple):
    """The columns of events that the rules read."""

    attr: str | None
    loc: str | None
    concept: str | None
    certainty: str
    change: str | None
    laterality: str | None


class Sentence:
    """One sentence of a report that is read in order."""

    def __init__(self, reports: Reports, wording: Wording, at: int, layout: list[Any]) -> None:
        self.reports, self.wording, self.at = reports, wording, at
        self.start, self.text, self.report = reports.starts[at], reports.text(at), reports.column("report")[at]
        self.section, self.role, self.number, self.item, self.lead_in = layout
        self.mentions: list[Mention] = []
        self.events: dict[int, Event] = {}  # by their rows among the batch's
        self.measurements: list[Measurement] = []
        self.assessments: list[dict[str, Any]] = []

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
    def names_a_place(self) -> bool:
        """Whether any of its events has a place."""
        return any(event.loc for event in self.events.values())

    @property
    def leading_number(self) -> int | None:
        """The number in a row's first cell, or in an item's marker."""
        marker = "".join(self.reports.texts[self.report][max(0, self.start - 8) : self.start].split()[-1:])
        number = self.wording.patterns["row_number"].match(self.text if self.role == TABLE_ROW else f"{marker} |")
        return int(number[1]) if number else None

    def has(self, *quantities: str) -> bool:
        """Whether it has a measurement of one of these quantities."""
        return any(measurement.quantity in quantities for measurement in self.measurements)

    def event_of(self, measurement: Measurement) -> Event | None:
        """The event that a measurement belongs to."""
        return None if measurement.event is None else self.events[measurement.event]

    def side(self, span: Span | None) -> str | None:
        """The side in a span, or in the whole sentence. "Bilateral nodes, 6 mm on the right" is on the right."""
        sides = self.reports.sides_in(self.report, *(self.start + edge for edge in span or (0, len(self.text))))
        single = set(sides) - {"bilateral"}
        return single.pop() if len(single) == 1 else "bilateral" if sides else None

    def standing(self, mention: Mention) -> tuple[bool, ...]:
        """How likely the sentence is to be about a mention. The first of these counts most."""
        return (
            mention.list_no is not None,
            mention.size_mm is not None,
            mention.is_alone or mention.introduction not in OFFERED,
            "lump" in self.wording.kinds[mention.concept],
            mention.is_alone or mention.introduction != "added",
            mention.concept is not None,
        )

    def main(self, mentions: list[Mention]) -> Mention:
        """The mention that the sentence is most about."""
        return max(mentions, key=self.standing)

    def nearest(self, start: int) -> Mention:
        """The last lesion before a place in the sentence."""
        before = [mention for mention in self.mentions if mention.start <= self.start + start] or self.mentions
        return max(reversed(before), key=lambda mention: self.standing(mention)[:4])

    def new_mention(self, attr: str | None, concept: str | None) -> Mention:
        """A mention at its first word, for a thing that no event names."""
        end = self.start + len(self.text.partition(" ")[0])
        return Mention([], self.report, self.at, self.start, end, attr, None, concept, section=self.section)

    def another(self, kind: Mention, lesion: Lesion) -> Mention:
        """Add a further lesion of the same kind as a mention."""
        assert lesion.size
        mention = kind.copy()
        mention.sentence, mention.size_mm, mention.details, mention.list_no = self.at, None, {}, None
        mention.start, mention.end = self.start + lesion.size.start, self.start + lesion.size.end
        mention.events = [] if lesion.size.event is None else [lesion.size.event]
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
        mention.composition = self.wording.qualities(words)[0] or mention.composition

    def give_bare_events(self, mention: Mention, is_detail: bool = False) -> None:
        """Events that name no finding and no place, such as "unchanged in size", speak of this mention."""
        measured = {measurement.event for measurement in self.measurements}
        for row, event in self.events.items():
            is_bare = not event.concept and (not event.attr or self.wording.says("extent", event.attr))
            if (
                (is_detail and not event.concept)
                or row in measured
                or (is_bare and not self.wording.names_anatomy(event.loc))
            ):
                mention.events.append(row)
                if event.change != "resolved" and (is_bare or is_detail):
                    mention.change = mention.change or event.change
