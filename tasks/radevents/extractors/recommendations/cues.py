"""Classes of words, such as "advise" and "imaging", that let the models carry what they learn over to a word's kin."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Tokens


class Cues(Lexicon):
    """The classes and groups of lexicon.toml."""

    def __init__(self, lexicon: Mapping[str, Any]) -> None:
        super().__init__(lexicon["cues"], often_misspelt=lexicon["spelling"]["often_misspelt"].split())
        self.groups = {name: set(classes.split()) for name, classes in lexicon["groups"].items()}
        self.reach = {name: set(classes.split()) for name, classes in lexicon["reach"].items()}
        self.range_words = lexicon["intervals"]["range_words"].split()
        self.clause_words = {name: set(words.split()) for name, words in lexicon["clauses"].items()}
        # For each class, the first of its group, so that sets of classes that differ only within groups are one.
        leaders = {name: min(members) for members in self.groups.values() for name in members}
        self.leaders = np.array([self.names.index(leaders.get(name, "")) for name in self.names])

    def among(self, classes: set[str]) -> np.ndarray:
        """For each class number, whether it is one of these."""
        return np.fromiter(map(classes.__contains__, self.names), bool, len(self.names))

    def read(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        """Each token's class in its context, and the same where only the first token of a phrase has one."""
        classes, lengths = self.find(tokens)
        is_mark = (lengths > 0) | tokens.among({"or", ",", ".", ";", ":"})
        marks = np.flatnonzero(is_mark)
        gaps = marks[1:] - marks[:-1] - lengths[marks[:-1]]
        is_joined = (tokens.doc_index[marks[1:]] == tokens.doc_index[marks[:-1]]) & (gaps <= 2)

        def carry(source: set[str], target: set[str], name: str, is_near: np.ndarray) -> None:
            changed = marks[1:][
                is_near & self.among(source)[classes[marks[:-1]]] & self.among(target)[classes[marks[1:]]]
            ]
            classes[changed] = self.names.index(name)

        carry({"compare_with"}, {"imaging", "masked"}, "prior", is_joined)
        for _ in range(2):  # in "prior chest CT films" the films are no step to take
            carry({"prior"}, {"imaging"}, "prior", is_joined)
            carry({"prior"}, {"masked"}, "prior", is_joined & (gaps == 0))
        carry({"negation"}, self.reach["deniable"], "not_advised", is_joined & (gaps <= 1))
        return classes, np.where(lengths > 0, classes, 0)

    def groups_of(self, classes: list[str]) -> list[str]:
        """Features for which groups a set of classes holds and lacks: singly, in pairs and all together."""
        held = [f"{'-+'[not members.isdisjoint(classes)]}{name}" for name, members in self.groups.items()]
        return [*held, *pairs(held), " ".join(held)]


def pairs(names: list[str]) -> list[str]:
    """Each two of some features, as one."""
    return [f"{a} {b}" for a, b in combinations(names, 2)]
