"""Trees in another schema than ours, for evaluation. The starter model's reading is among their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from radevents.errors import RadeventsError
from radevents.extractors.events.forest import Forest, Lexicons, SentenceFeatures, TreeModel
from radevents.extractors.events.gold import as_forest
from radevents.learn.classifier import Channel, Classifier
from radevents.text.tokens import Tokens
from radevents.text.trees import Tree

MOST_TYPES = 60


@dataclass
class OwnSchema:
    trees: TreeModel
    relations: Classifier

    @classmethod
    def train(cls, trees: Sequence[Tree], lexicons: Lexicons, starter: TreeModel) -> Self:
        types = sorted({entity.type for tree in trees for entity in tree.entities})
        tokens, sentences, gold, entities = as_forest(trees, types)
        linked = np.flatnonzero(gold.heads >= 0)
        names = [entities[n].relation for n in linked]
        if len(types) > MOST_TYPES or len(set(names)) < 2:
            raise RadeventsError(f"trees need at most {MOST_TYPES} types of entity, and at least two of arc")
        model = TreeModel.train(SentenceFeatures(tokens, sentences, lexicons, starter), gold, types)
        return cls(model, Classifier.train(_channels(tokens, gold, linked, types), names, strength=3))

    def name_arcs(self, tokens: Tokens, forest: Forest) -> list[str | None]:
        linked, names = np.flatnonzero(forest.heads >= 0), np.full(len(forest.heads), None)
        names[linked] = self.relations.apply(_channels(tokens, forest, linked, self.trees.types))
        return names.tolist()

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.trees.save(folder)
        self.relations.save(folder / "relations")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(TreeModel.load(folder), Classifier.load(folder / "relations"))


def _channels(tokens: Tokens, forest: Forest, linked: np.ndarray, types: Sequence[str]) -> dict[str, Channel]:
    heads, names = forest.heads, [types[n] for n in forest.types]
    below = dict(zip(heads.tolist(), names, strict=True))
    pairs = (f"{names[heads[n]]} {names[n]}" for n in linked)
    described = (
        [p, names[heads[n]], f"{p} {n < heads[n]}", f"{p} {below.get(n)}"] for n, p in zip(linked, pairs, strict=True)
    )
    return {
        "types": Channel.of_lists(described),
        "head": Channel(tokens.ids, tokens.forms, *forest.spans.take(heads[linked]), weight=0.5),
    }
