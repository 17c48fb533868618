"""Event trees: their schema, and the inline markup that docs/labels.md describes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from radevents.errors import UsageError

TYPES = {
    **{"A": "Attr", "V": "Val", "L": "Loc", "C": "Cos", "D": "Dhead"},
    **{"R": "Ref", "J": "Conj", "S": "Versus", "N": "Negation"},
}
OPERATORS = ("Conj", "Versus", "Negation")
ARCS = {
    **{("Cos", child): "State" for child in ("Attr", "Loc", "Val")},
    **{("Dhead", child): "Diag" for child in ("Attr", "Loc", "Val")},
    **{(head, "Loc"): "Location" for head in ("Attr", "Loc", "Val")},
    **{(head, "Val"): "Value" for head in ("Attr", "Loc")},
    **{(head, "Ref"): "Referenced-by" for head in TYPES.values()},
}
COORDINATIONS = ("Combine", "Alternate", "Contrast", "Exclude", "For")
RELATIONS = (*dict.fromkeys(ARCS.values()), *COORDINATIONS, "Against", "Negate")
CHANGES = ("new", "increased", "decreased", "worsened", "improved", "resolved", "stable", "persistent", "changed")
CERTAINTIES = {
    "": "certainly_positive",
    "probable": "probably_positive",
    "possible": "possibly_positive",
    "doubted": "possibly_negative",
    "unlikely": "probably_negative",
    "absent": "certainly_negative",
}
TEMPORALITIES = {"": "current", "past": "historical", "hypothetical": "hypothetical"}
EXPERIENCERS = {"": "patient", "other": "other"}
ATTRIBUTES = {"Attr": (CERTAINTIES, TEMPORALITIES, EXPERIENCERS), "Cos": (CHANGES,), "Dhead": (("hedge",),)}
ENTITY = re.compile(r"\[([^\[\]|]+)\|([A-Z])(\d*)(?:>(\d+))?((?: [a-z]+)*)\]")


@dataclass
class Entity:
    """Some characters of a sentence, with their type and their arc."""

    start: int
    end: int
    type: str
    head: int | None = None  # its place among the sentence's entities
    attributes: tuple[str, ...] = ()
    relation: str | None = None  # where it does not follow from the types

    def value_of(self, choices: dict[str, str]) -> str:
        """What its attributes say on one scale, such as CERTAINTIES."""
        return next((choices[word] for word in self.attributes if word in choices), choices[""])


@dataclass
class Tree:
    """A labelled sentence. Its origin is a file and line, for messages."""

    origin: str
    text: str = ""
    entities: list[Entity] = field(default_factory=list)


def read_trees(paths: Iterable[Path]) -> list[Tree]:
    """One for each line that is neither blank nor a comment."""
    return [
        parse_tree(line, f"{path.name}:{number}")
        for path in paths
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if line.strip() and not line.startswith("#")
    ]


def parse_tree(line: str, origin: str = "markup") -> Tree:
    """From a marked line. Refuses one that breaks the schema."""
    tree, position, marks = Tree(origin), 0, list(ENTITY.finditer(line))
    numbers = [mark[3] for mark in marks]
    for mark in marks:
        words, letter, number, head, attributes = mark.groups()
        if letter not in TYPES:
            raise UsageError(f"{origin}: {letter} is no type of entity")
        if (number and numbers.count(number) > 1) or (head and head not in numbers):
            raise UsageError(
                f"{origin}: exactly one entity must have the number {number if head in (*numbers, None) else head}"
            )
        tree.text, position = tree.text + line[position : mark.start()] + words, mark.end()
        span = len(tree.text) - len(words), len(tree.text)
        tree.entities.append(
            Entity(*span, TYPES[letter], numbers.index(head) if head else None, tuple(attributes.split()))
        )
    tree.text += line[position:]
    if problem := "a mark is not well formed" if "|" in tree.text else schema_problem(tree.entities):
        raise UsageError(f"{origin}: {problem}")
    return tree


def schema_problem(entities: Sequence[Entity]) -> str | None:
    """The first way in which a sentence's entities break the schema, if any."""
    for number, entity in enumerate(entities):
        groups = ATTRIBUTES.get(entity.type, ())
        used = [sum(word in group for word in entity.attributes) for group in groups]
        if sum(used) != len(entity.attributes) or max(used, default=0) > 1 or (entity.type == "Cos" and not sum(used)):
            return f"entity {number + 1}, of type {entity.type}, has wrong attributes"
        above = entity.head
        for _ in entities:
            above = None if above is None else entities[above].head
        if above is not None:
            return "its arcs form a cycle"
    for number, entity in enumerate(entities):
        if entity.head is not None and (head := entities[entity.head].type) not in OPERATORS:
            stands_for = _stands_for(entities, number)
            if stands_for and not any((head, kind) in ARCS for kind in stands_for):
                return f"entity {number + 1} ({' or '.join(sorted(stands_for))}) cannot hang on a {head}"
    return None


def _stands_for(entities: Sequence[Entity], number: int) -> set[str]:
    if entities[number].type not in OPERATORS:
        return {entities[number].type}
    return {kind for n, child in enumerate(entities) if child.head == number for kind in _stands_for(entities, n)}
