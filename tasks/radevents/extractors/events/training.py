"""Train the trees with their attributes, certainty in each language, and trees in a site's own schema."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from radevents.errors import RadeventsError
from radevents.extractors.events import LANGUAGES
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.attributes import attribute_channels, coordinations
from radevents.extractors.events.certainty import Assessment, Cues, Scopes, train_certainty
from radevents.extractors.events.forest import Lexicons, SentenceFeatures, TreeModel
from radevents.extractors.events.gold import as_forest, as_trees
from radevents.extractors.events.own_schema import OwnSchema
from radevents.extractors.events.tuples import ATTR, COS, DHEAD, NEGATION, TYPE_NAMES
from radevents.extractors.training_data import TrainingData
from radevents.learn.classifier import Classifier
from radevents.text.labels import Mark
from radevents.text.lexicon import read_toml
from radevents.text.tokens import Shape
from radevents.text.trees import CERTAINTIES, CHANGES, EXPERIENCERS, TEMPORALITIES, Entity, Tree, read_trees

SCALES = {"certainty": CERTAINTIES, "temporality": TEMPORALITIES, "experiencer": EXPERIENCERS}


def read_lexicons(folder: Path) -> tuple[dict[str, Any], Lexicons, dict[str, Cues]]:
    lexicon, sources = read_toml(folder / "lexicon.toml"), {n: read_toml(folder / f"cues_{n}.toml") for n in LANGUAGES}
    lexicons = Lexicons(lexicon, read_toml(folder / "words.toml")["words"], sources["en"]["certainty"])
    return lexicon, lexicons, {language: Cues(source) for language, source in sources.items()}


def train(training: TrainingData) -> int:
    lexicon, lexicons, cues = read_lexicons(training.folder)
    # Files named mentions_LANGUAGE mark conditions alone, for certainty.
    trees = read_trees(path for path in training.starter if not path.stem.startswith("mentions_"))
    if training.task.part == "certainty":
        return sum(_train_certainty(training, language, trees, lexicon, cues[language]) for language in LANGUAGES)
    trees += as_trees(training.weighted, training.upstream["sections"])
    if training.task.part == "events":
        _train_trees(training.folder, trees, lexicon, lexicons)
    else:
        OwnSchema.train(trees, lexicons, TreeModel.load(training.folder)).save(
            training.folder / f"own_{training.task.name}"
        )
    return len(trees)


def _train_trees(folder: Path, trees: Sequence[Tree], lexicon: Mapping[str, Any], lexicons: Lexicons) -> None:
    tokens, sentences, gold, entities = as_forest(trees, TYPE_NAMES)
    coordination = coordinations(tokens, gold, lexicon["coordinators"])
    for name, kind, values, default in (("changes", COS, CHANGES, None), ("hedges", DHEAD, ["hedge"], "plain")):
        which = np.flatnonzero(gold.types == kind)
        labels = [next((word for word in entities[n].attributes if word in values), default) for n in which]
        if len(set(labels) - {None}) > 1:  # else the part that the folder came with stays
            channels = attribute_channels(tokens, gold, which, coordination)
            Classifier.train(channels, labels, strength=10, rarest=1).save(folder / name)
    # De-identified text has placeholders where any word may have stood. One must never be read as a negation.
    is_hidden = (np.random.default_rng(0).random(len(tokens)) < 0.01) & (tokens.shapes < Shape.NUMBER)
    is_hidden[gold.spans.firsts[gold.types == NEGATION]] = False
    tokens.mask(np.flatnonzero(is_hidden))
    TreeModel.train(SentenceFeatures(tokens, sentences, lexicons), gold, TYPE_NAMES).save(folder)


def _train_certainty(
    training: TrainingData, language: str, trees: list[Tree], lexicon: Mapping[str, Any], cues: Cues
) -> int:
    """Each tree's mentions are seen with it and without, so that a wrong or missing tree is not fatal."""
    trees = trees if language == "en" else []
    own = [label for label in training.weighted if label.report["language"] == language]
    mentions = read_trees(path for path in training.starter if path.stem == f"mentions_{language}")
    if not mentions and not own:
        return 0
    marked = [
        label.answered(marks=[Mark(label.start, label.end, "Attr", ((label.task, label.value or ""),))])
        for label in own
    ]
    site = [tree for tree in as_trees(marked, training.upstream["sections"]) if tree.entities]
    tokens, sentences, gold, entities = as_forest([*trees, *trees, *mentions, *site], TYPE_NAMES)
    scopes = Scopes(tokens, sentences, cues)
    analysis = Analysis(tokens, gold, lexicon["coordinators"], Classifier.load(training.folder / "changes"))
    anchors = analysis.tuples.anchors
    spans, is_attr = gold.spans.take(anchors), gold.types[anchors] == ATTR
    seen = scopes.around(spans)
    traits = analysis.tree_traits(scopes, anchors, seen)
    traits["has_tree"] *= gold.sentences[anchors] < len(trees)
    channels = {name: channel.take(is_attr) for name, channel in scopes.channels(spans, seen, traits).items()}
    first_own = len(entities) - len(site)

    def value(entity: Entity, task: str, is_own: bool) -> str | None:
        """A site's label speaks of one of the three scales only."""
        if is_own:
            return entity.attributes[1] if entity.attributes[0] == task else None
        return entity.value_of(SCALES[task])

    if not mentions:
        raise RadeventsError(
            "certainty is always trained with the starter labels, since its three scales share a model"
        )
    values = (np.array([value(entities[n], task, n >= first_own) for n in anchors[is_attr]], object) for task in SCALES)
    train_certainty(channels, Assessment(*values)).save(training.folder / f"certainty_{language}")
    return len(trees) + len(mentions) + len(site)
