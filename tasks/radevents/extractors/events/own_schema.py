"""Trees in another schema than ours, for evaluation. The starter model's reading is among their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from radevents.errors import RadeventsError
from radevents.extractors.events.forest import Forest, TreeModel
from radevents.extractors.events.gold import as_forest, as_labels, gold_entities
from radevents.extractors.events.reader import Reader
from radevents.extractors.second_reader.opinion import SecondReader
from radevents.extractors.training_data import EvaluationBatch
from radevents.learn.classifier import Channel, Classifier
from radevents.text.labels import Label
from radevents.text.tokens import Tokens
from radevents.text.trees import Tree

MOST_TYPES = 60


@dataclass
class OwnSchema:
    """A tagger and a parser, with a classifier that names the arcs."""

    trees: TreeModel
    relations: Classifier

    @classmethod
    def train(cls, trees: Sequence[Tree], reader: Reader) -> Self:
        """It learns whichever types and arcs the trees have."""
        types = sorted({entity.type for tree in trees for entity in tree.entities})
        tokens, sentences, gold, entities = as_forest(trees, types)
        linked = np.flatnonzero(gold.heads >= 0)
        names = [entities[n].relation for n in linked]
        if len(types) > MOST_TYPES or len(set(names)) < 2:
            raise RadeventsError(f"trees need at most {MOST_TYPES} types of entity, and at least two of arc")
        model = TreeModel.train(reader.features(tokens, sentences, reader.trees), gold, types)
        return cls(model, Classifier.train(_channels(tokens, gold, linked, types), names, strength=3))

    def predict(self, reader: Reader, task: str, items: EvaluationBatch, on_gold: bool) -> list[Label]:
        """With on_gold, trees are built over the items' own entities."""
        tokens, types = items.batch.tokens, self.trees.types
        features = reader.features(tokens, items.batch.sentences, reader.trees)
        revise = partial(SecondReader(reader.folder).revise_tags, task, tokens, features.sentences)
        entities = gold_entities(items, types) if on_gold else self.trees.tag(features, revise=revise)
        forest = self.trees.link(features, *entities)
        linked, names = np.flatnonzero(forest.heads >= 0), np.full(len(forest.heads), None)
        names[linked] = self.relations.apply(_channels(tokens, forest, linked, types))
        return as_labels(items, forest, types, names.tolist())

    def save(self, folder: Path) -> None:
        """Into a folder of its own."""
        folder.mkdir(exist_ok=True)
        self.trees.save(folder)
        self.relations.save(folder / "relations")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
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
