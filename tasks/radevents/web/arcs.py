"""The geometry of a sentence's event trees: its words in a line, and an arc from each head to its children."""

from dataclasses import dataclass
from typing import NamedTuple

from radevents.web.warehouse import Row

NARROW, WIDE = set("fijlrtI.,:;'()/|! "), set("mwMW%")
LONGEST_GAP = 6  # words between two entities
MARGIN = 6  # since the width of a word is only estimated
RISE = 21


class Word(NamedTuple):
    x: float  # its middle
    width: float
    text: str
    type: str


class Arc(NamedTuple):
    head_x: float
    child_x: float
    rise: float
    relation: str


@dataclass
class Tree:
    sentence: Row
    words: list[Word]
    arcs: list[Arc]
    width: float
    base: float  # where the arcs stand


def tree(sentence: Row, entities: list[Row]) -> Tree | None:
    """None for a sentence with no arc."""
    linked = {number for e in entities if e["head_no"] is not None for number in (e["entity_no"], e["head_no"])}
    words: list[Word] = []
    places: dict[int, int] = {}
    right, position = float(MARGIN), 0

    def add(text: str, kind: str = "") -> None:
        nonlocal right
        if parts := text.split():
            text = " ".join(parts if kind or len(parts) <= LONGEST_GAP else [*parts[:2], "…", *parts[-2:]])
            width = max(_width(text) + 14, 7 * len(kind) + 6, 52) if kind else _width(text)
            words.append(Word(right + width / 2, width, text, kind))
            right += width + 8

    for entity in sorted(entities, key=lambda entity: entity["start_char"]):
        if entity["entity_no"] in linked:
            add(sentence["text"][position : entity["start_char"] - sentence["start_char"]])
            places[entity["entity_no"]] = len(words)
            add(entity["text"], entity["type"])
            position = entity["end_char"] - sentence["start_char"]
    add(sentence["text"][position:].rstrip(". "))

    links = [(places[e["head_no"]], places[e["entity_no"]], e["relation"]) for e in entities if e["head_no"] in places]
    levels, arcs = [0] * len(words), []
    for head, child, relation in sorted(links, key=lambda link: abs(link[0] - link[1])):
        low, high = sorted((head, child))
        level = max(levels[low:high], default=0) + 1
        levels[low:high] = [level] * (high - low)
        # An arc leaves from the side of its head, so that it does not hide the arrow that arrives there.
        side = max(18 - 4 * level, 5) * (1 if child > head else -1)
        arcs.append(Arc(words[head].x + side, words[child].x, level * RISE + 2, relation))
    return Tree(sentence, words, arcs, right, max(levels) * RISE + 12) if arcs else None


def _width(text: str) -> float:
    return sum(4.3 if c in NARROW else 11.8 if c in WIDE else 9.3 if c.isupper() else 8 for c in text)
