"""The geometry of a sentence's event trees: its words in a line, and an arc from each head to its children."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from radevents.web.warehouse import Row

NARROW, WIDE = set("fijlrtI.,:;'()/|! "), set("mwMW%")
LONGEST_GAP = 6  # words between two entities
LINE_WIDTH, SPACE = 780, 8
RISE = 21


class Word(NamedTuple):
    """An entity, or with no type the words between two."""

    x: float  # its middle
    width: float
    text: str
    type: str


class Arc(NamedTuple):
    """From a head to its child."""

    head_x: float
    child_x: float
    rise: float
    relation: str


@dataclass
class Tree:
    """One line of a drawing."""

    sentence: Row
    words: list[Word]
    arcs: list[Arc]
    width: float
    base: float  # where the arcs stand


def trees(sentence: Row, entities: list[Row]) -> list[Tree]:
    """A sentence's drawing, in several lines if it is too wide and can be cut where no arc passes."""
    linked = {number for e in entities if e["head_no"] is not None for number in (e["entity_no"], e["head_no"])}
    words: list[tuple[str, str]] = []
    places: dict[int, int] = {}
    position = 0
    for entity in sorted(entities, key=lambda entity: entity["start_char"]):
        if entity["entity_no"] in linked:
            words += _between(sentence["text"][position : entity["start_char"] - sentence["start_char"]])
            places[entity["entity_no"]] = len(words)
            words.append((" ".join(entity["text"].split()), entity["type"]))
            position = entity["end_char"] - sentence["start_char"]
    words += _between(sentence["text"][position:].rstrip(". "))
    links = [(places[e["head_no"]], places[e["entity_no"]], e["relation"]) for e in entities if e["head_no"] in places]
    if not links:
        return []
    spanned = {at for head, child, _ in links for at in range(min(head, child) + 1, max(head, child) + 1)}
    cuts = [0]
    for start, end in pairwise([*(at for at in range(len(words)) if at not in spanned), len(words)]):
        if start > cuts[-1] and sum(_width(*word) + SPACE for word in words[cuts[-1] : end]) > LINE_WIDTH:
            cuts.append(start)
    return [
        _line(sentence, words[start:end], [(a - start, b - start, name) for a, b, name in links if start <= a < end])
        for start, end in pairwise([*cuts, len(words)])
    ]


def _between(text: str) -> list[tuple[str, str]]:
    parts = text.split()
    return [(" ".join(parts if len(parts) <= LONGEST_GAP else [*parts[:2], "…", *parts[-2:]]), "")] if parts else []


def _line(sentence: Row, typed: list[tuple[str, str]], links: list[tuple[int, int, str]]) -> Tree:
    words, right = [], float(SPACE)
    for text, kind in typed:
        width = _width(text, kind)
        words.append(Word(right + width / 2, width, text, kind))
        right += width + SPACE
    levels, arcs = [0] * len(words), []
    for head, child, relation in sorted(links, key=lambda link: abs(link[0] - link[1])):
        low, high = sorted((head, child))
        level = max(levels[low:high], default=0) + 1
        levels[low:high] = [level] * (high - low)
        # An arc leaves from the side of its head, so that it does not hide the arrow that arrives there.
        side = max(18 - 4 * level, 5) * (1 if child > head else -1)
        arcs.append(Arc(words[head].x + side, words[child].x, level * RISE + 2, relation))
    return Tree(sentence, words, arcs, right, max(levels) * RISE + 12)


def _width(text: str, kind: str) -> float:
    """An estimate that is wide enough for the widest usual font."""
    letters = sum(5 if c in NARROW else 13.4 if c in WIDE else 10 if c.isupper() else 8.5 for c in text)
    return max(letters + 10, 7 * len(kind) + 6, 52) if kind else letters
