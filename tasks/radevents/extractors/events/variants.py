"""Write a labelled sentence in other ways that mean the same, with its labels moved along.

Training learns from a seeded sample of them, and the tests check that the answer does not change. A variant is None
when the sentence gives it nothing to work on.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from radevents.extractors.events.spelling import SHORTEST_CORRECTED
from radevents.text.lexicon import read_toml
from radevents.text.trees import CERTAINTIES, Entity, Tree
from radevents.text.variants import WORD, Edit, contractions, edited, line_breaks, misspelling

MARKED = re.compile(r"\[(.+)\]")
LIST_LENGTH = 4


class Variants:
    """Each public method takes a tree, and is one kind of variant."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.source, self.random = read_toml(folder / "variants.toml"), Random(seed)
        self.abbreviations = read_toml(folder / "spelling.toml")["abbreviations"]

    def contracted(self, tree: Tree) -> Tree | None:
        """As in "The film doesn't show a fracture"."""
        return _edited(tree, contractions(tree.text, self.source["contractions"]))

    def abbreviated(self, tree: Tree) -> Tree | None:
        """As in "No signif. pulm edema"."""
        edits = []
        for match in WORD.finditer(tree.text):
            if short_forms := self.abbreviations.get(match[0].lower()):
                # After a finding's name, a full stop would end the sentence.
                is_name = any(e.type == "Attr" and e.start < match.end() <= e.end for e in tree.entities)
                may_have_dot = not is_name and re.match(r" [a-z]", tree.text[match.end() :])
                dot = "." if may_have_dot and self.random.random() < 0.5 else ""
                edits.append(Edit(*match.span(), self.random.choice(short_forms.split()) + dot))
        return _edited(tree, edits)

    def misspelt(self, tree: Tree) -> Tree | None:
        """With a letter of a finding's name dropped, doubled or swapped."""
        attrs = [entity for entity in tree.entities if entity.type == "Attr"]
        words = [w for a in attrs for w in WORD.finditer(tree.text, a.start, a.end) if len(w[0]) > SHORTEST_CORRECTED]
        if not words:
            return None
        return _edited(tree, [misspelling(tree.text, *self.random.choice(words).span(), self.random)])

    def in_capitals(self, tree: Tree) -> Tree | None:
        """As older systems print."""
        return replace(tree, text=tree.text.upper()) if tree.text.isascii() else None

    def wrapped(self, tree: Tree) -> Tree | None:
        """Broken into lines at a fixed width."""
        breaks = line_breaks(tree.text, self.random.randrange(60, 80))
        return replace(tree, text=edited(tree.text, breaks)) if breaks else None

    def without_commas(self, tree: Tree) -> Tree | None:
        """As dictation writes a list of absent findings."""
        attrs = [entity for entity in tree.entities if entity.type == "Attr"]
        if len(attrs) < 2 or any(entity.attributes != ("absent",) for entity in attrs):
            return None
        commas = re.compile(",(?= )").finditer(tree.text, attrs[0].end, attrs[-1].start)
        return _edited(tree, [Edit(*comma.span(), "") for comma in commas])

    def without_conjunction(self, tree: Tree) -> Tree | None:
        """The same kind of list, as in "No fracture, effusion, dislocation"."""
        types, last = [entity.type for entity in tree.entities], re.search(r",? or(?= )", tree.text)
        is_absent = all(entity.attributes == ("absent",) for entity in tree.entities if entity.type == "Attr")
        if not last or not is_absent or types.count("Attr") < 3 or types.count("Conj") != 1:
            return None
        at = types.index("Conj")
        conjunction = tree.entities[at]
        if conjunction.end != last.end() or conjunction.head is None or types[conjunction.head] != "Negation":
            return None
        items = [n for n, entity in enumerate(tree.entities) if entity.head == at and entity.type == "Attr"]
        if not items:
            return None
        entities = []
        for number, entity in enumerate(tree.entities):
            head = conjunction.head if number in items else items[0] if entity.head == at else entity.head
            entities.append(replace(entity, head=None if head is None else head - (head > at)))
        return _edited(replace(tree, entities=entities[:at] + entities[at + 1 :]), [Edit(*last.span(), ",")])

    def as_field(self, tree: Tree) -> Tree | None:
        """One of its findings, as in "Free fluid in the pelvis: None"."""
        phrases = [(phrase, level) for phrase, level in _findings(tree) if level in self.source["answers"]]
        if not phrases:
            return None
        phrase, level = self.random.choice(phrases)
        answer = self._template(self.source["answers"][level], "Negation" if "negative" in level else "Dhead")
        return _joined([phrase, answer], "", head=len(phrase.entities) if answer.entities else None)

    def as_list(self, tree: Tree, separator: str = ", ") -> Tree | None:
        """Its absent findings, as in "Negative for: effusion, edema"."""
        phrases = [phrase for phrase, level in _findings(tree) if level == "certainly_negative"][:LIST_LENGTH]
        if len(phrases) < 2:
            return None
        lead_in = self._template(self.source["lead_ins"]["certainly_negative"], "Negation")
        return _joined([lead_in, _joined(phrases, separator, head=None)], separator.lstrip(","), head=0)

    def as_bullets(self, tree: Tree) -> Tree | None:
        """The same list, with a line for each finding."""
        return self.as_list(tree, self.random.choice(["\n- ", "\n* ", "\n\u2022 "]))

    def sample(self, trees: Sequence[Tree], kind: Callable[[Tree], Tree | None], count: int) -> list[tuple[Tree, Tree]]:
        """Up to this many sentences, each with its variant of one kind."""
        pairs = []
        for tree in self.random.sample(trees, len(trees)):
            if variant := kind(tree):
                pairs.append((tree, variant))
            if len(pairs) == count:
                break
        return pairs

    def _template(self, listed: str, entity_type: str) -> Tree:
        text = self.random.choice(listed.split()).replace("_", " ")
        entities = [Entity(mark.start(), mark.end() - 2, entity_type) for mark in MARKED.finditer(text)]
        return Tree("template", MARKED.sub(r"\1", text), entities)


def _edited(tree: Tree, edits: Iterable[Edit]) -> Tree | None:
    """An entity that an edit touches grows to cover it. An edit that touches two is not made."""
    text, entities = tree.text, [replace(entity) for entity in tree.entities]
    for start, end, words in sorted(edits, reverse=True):
        touched = [entity for entity in entities if entity.start < end and start < entity.end]
        if len(touched) > 1:
            continue
        shift = len(words) - (end - start)
        for entity in entities:
            if entity.start >= end:
                entity.start, entity.end = entity.start + shift, entity.end + shift
        for entity in touched:
            if entity.start > start and "'" in words:  # of "there isn't any", the negation is "isn't"
                contraction = re.search(r"\w+'\w+", words)
                entity.start = start + (contraction.start() if contraction else 0)
            tail = len(words) - len(re.sub(r"\.$| any$", "", words))
            entity.end = entity.end + shift if entity.end > end else end + shift - tail
        text = text[:start] + words + text[end:]
    return replace(tree, text=text, entities=entities) if text != tree.text else None


def _findings(tree: Tree) -> list[tuple[Tree, str]]:
    """Each current finding whose values and places stand together with it, as a tree of its own, with its certainty."""
    findings = []
    for number, attr in enumerate(tree.entities):
        if attr.type != "Attr" or not set(attr.attributes) <= CERTAINTIES.keys():
            continue
        members = [
            n for n, e in enumerate(tree.entities) if n == number or (e.head == number and e.type in ("Val", "Loc"))
        ]
        start, end = tree.entities[members[0]].start, tree.entities[members[-1]].end
        is_together = len(members) == members[-1] - members[0] + 1 and end - start < 50
        has_late_value = any(tree.entities[n].type == "Val" for n in members if n > number)
        if (
            is_together
            and not has_late_value
            and not re.search(r"[,:;(/]| (?:is|are|has|shows?) ", tree.text[start:end])
        ):
            entities = [
                replace(e, start=e.start - start, end=e.end - start, head=None if e is attr else members.index(number))
                for e in (tree.entities[n] for n in members)
            ]
            findings.append((Tree(tree.origin, tree.text[start:end], entities), attr.value_of(CERTAINTIES)))
    return findings


def _joined(trees: Sequence[Tree], separator: str, head: int | None) -> Tree:
    """One after another, with the findings hung on one entity."""
    whole = Tree(trees[0].origin)
    for tree in trees:
        whole.text += separator * bool(whole.text)
        shift, first = len(whole.text), len(whole.entities)
        for entity in tree.entities:
            above = entity.head + first if entity.head is not None else head if entity.type == "Attr" else None
            whole.entities.append(replace(entity, start=entity.start + shift, end=entity.end + shift, head=above))
        whole.text += tree.text
    whole.text = whole.text[0].upper() + whole.text[1:]
    return whole
