"""A site's label, or a model's prediction in the same form."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self


class Mark(NamedTuple):
    """A typed span within a label. Its offsets point into the report's text."""

    start: int
    end: int
    type: str
    attributes: tuple[tuple[str, ...], ...] = ()  # a name, and a value if it has one
    gaps: tuple[tuple[int, int], ...] = ()  # what a discontinuous span leaves out
    name: str = ""  # its id in BRAT


class Link(NamedTuple):
    """A typed relation between two marks of one label."""

    type: str
    head: int  # places among the label's marks
    child: int
    name: str = ""


@dataclass
class Label:
    """What someone says of one item: a whole report, or the span of it from start to end."""

    task: str
    report: dict[str, Any]  # the row of `reports`, as it was when labelled
    start: int
    end: int
    value: str | None = None
    marks: list[Mark] = field(default_factory=list)  # entities, or the rationale of a value
    links: list[Link] = field(default_factory=list)
    other_lines: list[str] = field(default_factory=list)  # of BRAT, which no model reads
    annotator: str = ""
    is_adjudication: bool = False
    fold: int = 0
    id: str = ""
    created_at: str = ""
    probability: float | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """A label from its stored form, in which tuples have become lists."""
        marks = [
            Mark(a, b, kind, tuple(map(tuple, c)), tuple(map(tuple, d)), e) for a, b, kind, c, d, e in stored["marks"]
        ]
        return cls(**{**stored, "marks": marks, "links": [Link(*link) for link in stored["links"]]})

    @property
    def text(self) -> str:
        """The whole report's text."""
        return self.report["text"]

    @property
    def words(self) -> str:
        """The text of the item alone."""
        return self.text[self.start : self.end]

    @property
    def item(self) -> tuple[str, str, int, int]:
        """What it is a label of. Two labels of one item can be compared."""
        return self.report["report_key"], self.text, self.start, self.end

    def answered(self, **answer: Any) -> "Label":
        """Another answer for the same item, such as a model's prediction."""
        return Label(self.task, self.report, self.start, self.end, **answer)

    def chains(self) -> list[int]:
        """For each mark, the number of one mark that stands for all those that links join it to."""
        chain_of = [[number] for number in range(len(self.marks))]
        for link in self.links:
            shorter, longer = sorted((chain_of[link.head], chain_of[link.child]), key=len)
            if shorter is not longer:
                longer += shorter
                for number in shorter:
                    chain_of[number] = longer
        return [chain[0] for chain in chain_of]

    def flat(self) -> tuple[list[Mark], list[Link]]:
        """The marks that a tagger can learn, in order, and their links. Of two that overlap, the shorter stays."""
        taken: set[int] = set()
        kept = []
        for number, mark in sorted(enumerate(self.marks), key=lambda pair: pair[1].end - pair[1].start):
            if taken.isdisjoint(range(mark.start, mark.end)):
                taken.update(range(mark.start, mark.end))
                kept.append(number)
        place = {old: new for new, old in enumerate(sorted(kept, key=lambda n: self.marks[n].start))}
        links = [
            k._replace(head=place[k.head], child=place[k.child])
            for k in self.links
            if {k.head, k.child} <= place.keys()
        ]
        return [self.marks[number] for number in place], links
