"""Train the tagger, the parser, the attributes, and certainty in each language."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events import LANGUAGES
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.attributes import attribute_channels, coordinations
from radevents.extractors.events.certainty import Assessment, Cues, Scopes, train_certainty
from radevents.extractors.events.forest import Forest, Lexicons, Reading, TreeModel
from radevents.extractors.events.tuples import ATTR, COS, DHEAD, TYPE_NAMES
from radevents.learn.classifier import Classifier
from radevents.learn.ranges import bounds_of
from radevents.text.lexicon import read_toml
from radevents.text.tokens import Shape, Tokens
from radevents.text.trees import CERTAINTIES, EXPERIENCERS, TEMPORALITIES, Entity, Tree, read_trees


def read_lexicons(folder: Path) -> tuple[dict[str, Any], Lexicons, dict[str, Cues]]:
    lexicon, sources = read_toml(folder / "lexicon.toml"), {n: read_toml(folder / f"cues_{n}.toml") for n in LANGUAGES}
    lexicons = Lexicons(lexicon, read_toml(folder / "words.toml")["words"], sources["en"]["certainty"])
    return lexicon, lexicons, {language: Cues(source) for language, source in sources.items()}


def train(folder: Path, starter: Sequence[Path], upstream: Mapping[str, Any]) -> dict[str, int]:
    lexicon, lexicons, cues = read_lexicons(folder)
    # Files named mentions_LANGUAGE mark conditions alone, for certainty.
    trees = read_trees(path for path in starter if not path.stem.startswith("mentions_"))
    mentions = {n: read_trees(path for path in starter if path.stem == f"mentions_{n}") for n in LANGUAGES}

    tokens, sentences, gold, entities = as_forest(trees, TYPE_NAMES)
    coordination = coordinations(tokens, gold, lexicon["coordinators"])
    classifiers = {}
    for name, kind, default in (("changes", COS, "changed"), ("hedges", DHEAD, "plain")):
        which = np.flatnonzero(gold.types == kind)
        labels = [next(iter(entities[n].attributes), default) for n in which]
        classifiers[name] = Classifier.train(
            attribute_channels(tokens, gold, which, coordination), labels, strength=10, rarest=1
        )
        classifiers[name].save(folder / name)
    _hide_some_words(tokens)
    TreeModel.train(Reading(tokens, sentences, lexicons), gold, TYPE_NAMES).save(folder)

    # Each tree's mentions are seen with it and without, so that a wrong or missing tree is not fatal.
    for language, examples in (("en", [*trees, *trees, *mentions["en"]]), ("sv", mentions["sv"])):
        tokens, sentences, gold, entities = as_forest(examples, TYPE_NAMES)
        scopes = Scopes(tokens, sentences, cues[language])
        analysis = Analysis(tokens, gold, lexicon["coordinators"], classifiers["changes"])
        anchors = analysis.tuples.anchors
        spans, is_attr = gold.spans.take(anchors), gold.types[anchors] == ATTR
        seen = scopes.around(spans)
        traits = analysis.tree_traits(scopes, anchors, seen)
        traits["has_tree"] *= gold.sentences[anchors] < (len(trees) if language == "en" else 0)
        channels = {name: channel.take(is_attr) for name, channel in scopes.channels(spans, seen, traits).items()}
        scales = CERTAINTIES, TEMPORALITIES, EXPERIENCERS
        values = (np.array([entities[n].value_of(scale) for n in anchors[is_attr]]) for scale in scales)
        train_certainty(channels, Assessment(*values)).save(folder / f"certainty_{language}")
    return {"trees": len(trees), **{f"sentences_{language}": len(some) for language, some in mentions.items()}}


def as_forest(trees: Sequence[Tree], types: Sequence[str]) -> tuple[Tokens, Ranges, Forest, list[Entity]]:
    tokens = Tokens([tree.text for tree in trees])
    entities = [entity for tree in trees for entity in tree.entities]
    sizes = np.array([len(tree.entities) for tree in trees], np.int64)
    owners = np.repeat(np.arange(len(trees)), sizes)
    starts, ends, kinds, heads = (
        np.array([(e.start, e.end, types.index(e.type), -1 if e.head is None else e.head) for e in entities], np.int64)
        .reshape(-1, 4)
        .T
    )
    forest = Forest(
        Ranges(*tokens.covering(owners, starts, ends)),
        np.ascontiguousarray(kinds),
        owners,
        np.where(heads < 0, -1, heads + bounds_of(sizes)[owners]),
    )
    return tokens, Ranges(tokens.bounds[:-1], tokens.bounds[1:]), forest, entities


def _hide_some_words(tokens: Tokens) -> None:
    """De-identified text has placeholders where any word may have stood."""
    tokens.mask(np.flatnonzero((np.random.default_rng(0).random(len(tokens)) < 0.01) & (tokens.shapes < Shape.NUMBER)))
