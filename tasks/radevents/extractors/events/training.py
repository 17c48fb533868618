"""Train the trees with their attributes, certainty in each language, and trees in a site's own schema."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from radevents.errors import RadeventsError
from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events import LANGUAGES
from radevents.extractors.events.attributes import attribute_channels, coordinations
from radevents.extractors.events.certainty import Assessment, contradicted_rules, train_assessor
from radevents.extractors.events.context import Context
from radevents.extractors.events.forest import SentenceFeatures, TreeModel, affixes
from radevents.extractors.events.gold import as_forest, as_trees
from radevents.extractors.events.lexicons import KNOWN_WORDS
from radevents.extractors.events.mentions import Mentions
from radevents.extractors.events.own_schema import OwnSchema
from radevents.extractors.events.reader import Reader
from radevents.extractors.events.rules import SCALES
from radevents.extractors.events.tuples import COS, DHEAD, NEGATION, TYPE_NAMES
from radevents.extractors.events.variants import Variants
from radevents.extractors.training_data import EvaluationBatch, TrainingData
from radevents.learn.classifier import Channel, Classifier
from radevents.tables import REPORTS
from radevents.text.labels import Label
from radevents.text.tokens import Shape, Tokens
from radevents.text.trees import CERTAINTIES, CHANGES, EXPERIENCERS, TEMPORALITIES, Entity, Tree, read_trees

# For each kind of variant, how many are added per starter sentence. Capitals and line breaks change no feature.
VARIANT_SHARES = {
    **{"contracted": 0.02, "abbreviated": 0.03, "misspelt": 0.01},
    **{"without_commas": 0.015, "without_conjunction": 0.015, "as_field": 0.05, "as_list": 0.015},
}
SHARE_HIDDEN = 0.01
Examples = tuple[Mapping[str, Channel], Assessment]


def train(training: TrainingData) -> int:
    """Train the task's part of the model. Returns how many labelled sentences it saw, without their variants."""
    reader = Reader(training.folder)
    # Files named mentions_LANGUAGE mark conditions alone, for certainty.
    trees = read_trees(path for path in training.starter if not path.stem.startswith("mentions_"))
    variants = _variants(training.folder, trees)
    if training.task.part == "certainty":
        return len(trees) + sum(_train_certainty(training, reader, name, trees + variants) for name in LANGUAGES)
    if training.task.part == "events" and not reader.lexicons.known_words:
        _note_words(reader, trees)
    trees += as_trees(training.weighted, training.upstream["sections"])
    if training.task.part == "events":
        _train_trees(reader, trees + variants)
    else:
        OwnSchema.train(trees, reader).save(training.folder / f"own_{training.task.name}")
    return len(trees)


def _variants(folder: Path, trees: Sequence[Tree]) -> list[Tree]:
    variants = Variants(folder, seed=0)
    return [
        variant
        for kind, share in VARIANT_SHARES.items()
        for _, variant in variants.sample(trees, getattr(variants, kind), max(1, round(share * len(trees))))
    ]


def _note_words(reader: Reader, starter: Sequence[Tree]) -> None:
    """Work out the spelling and class of the starter labels' words once. A site's words are never stored like this."""
    tokens = Tokens([tree.text for tree in starter])
    classes = dict(
        zip(map(tokens.forms.__getitem__, tokens.ids), reader.lexicons.classes_of(tokens).tolist(), strict=True)
    )
    known = {word: number for word, number in classes.items() if reader.concepts.spelling.plain(word) == word}
    (reader.folder / KNOWN_WORDS).write_text(json.dumps(known), encoding="utf-8")
    reader.lexicons.known_words = known


def _train_trees(reader: Reader, trees: Sequence[Tree]) -> None:
    written, sentences, gold, entities = as_forest(trees, TYPE_NAMES)
    features = reader.features(written, sentences)
    tokens = features.tokens
    coordination = coordinations(tokens, gold, reader.lexicons.coordinators)
    for name, kind, values, default in (("changes", COS, CHANGES, None), ("hedges", DHEAD, ["hedge"], "plain")):
        which = np.flatnonzero(gold.types == kind)
        labels = [next((word for word in entities[n].attributes if word in values), default) for n in which]
        if len(set(labels) - {None}) > 1:  # else the part that the folder came with stays
            channels = attribute_channels(features, gold, which, coordination)
            Classifier.train(channels, labels, strength=10, rarest=1).save(reader.folder / name)
    # De-identified text has placeholders where any word may have stood. One must never be read as a negation.
    is_hidden = (np.random.default_rng(0).random(len(tokens)) < SHARE_HIDDEN) & (tokens.shapes < Shape.NUMBER)
    is_hidden[gold.spans.firsts[gold.types == NEGATION]] = False
    tokens.mask(np.flatnonzero(is_hidden))
    model = TreeModel.train(SentenceFeatures(tokens, sentences, reader.lexicons), gold, TYPE_NAMES)
    model.tagger.note_words(sorted({*reader.lexicons.known_words, *reader.lexicons.vocabulary}), {"spelling": affixes})
    model.save(reader.folder)


def _train_certainty(training: TrainingData, reader: Reader, language: str, trees: Sequence[Tree]) -> int:
    marked = read_trees(path for path in training.starter if path.stem.startswith(f"mentions_{language}"))
    labels = [label for label in training.labels if label.report["language"] == language]
    if not marked and labels:
        raise RadeventsError("certainty is always trained with the starter labels, as its three scales share a model")
    if not marked:
        return 0
    examples, set_aside = _marked_examples(training, reader, language, marked), []
    if language == "en":
        examples += _tree_examples(reader, trees)
    if labels:
        items = EvaluationBatch(labels, [training.upstream["sections"]])
        mentions, gold = reader.mentions_at(items.batch, items.ranges, language), _labelled(labels)
        # Each is seen with its tree and without, as a starter tree is.
        weight = len(training.weighted) // len(training.labels)
        examples += [(mentions.channels(), gold), (mentions.channels(with_trees=False), gold)] * weight
        set_aside = contradicted_rules(reader.rules, mentions, gold)
    channels = {name: Channel.concatenate([part[name] for part, _ in examples]) for name in examples[0][0]}
    gold = Assessment(*np.concatenate([answers for _, answers in examples], axis=1))
    train_assessor(training.folder, language, channels, gold, set_aside)
    return len(marked) + len(labels)


def _tree_examples(reader: Reader, trees: Sequence[Tree]) -> list[Examples]:
    """The events of gold trees, with the trees and without."""
    tokens, sentences, forest, entities = as_forest(trees, TYPE_NAMES)
    analysis, _, mentions = reader.parse(tokens, sentences, Context.plain(len(trees)), forest=forest)
    events, traits = analysis.parts[0], mentions.traits
    gold = _marked([entities[anchor] for anchor in analysis.tuples.anchors[events]], mentions)
    # A value, as in "the heart is not enlarged", has no mark of its own. The tree tells, unless it holds a hedge.
    is_value = ((analysis.subjects != analysis.tuples.anchors) | ~analysis.is_attr)[events]
    gold.certainty[is_value & (gold.certainty == 0) & (traits["negation"] == 1)] = len(SCALES["certainty"]) - 1
    is_untold = (traits["dhead"] > 0) | (traits["negation"] == 2) | (traits["change"] > 0)
    gold.certainty[~analysis.is_attr[events] & is_untold] = -1
    return [(mentions.channels(with_trees), gold) for with_trees in (True, False)]


def _marked_examples(training: TrainingData, reader: Reader, language: str, marked: Sequence[Tree]) -> list[Examples]:
    """Mentions that come with no tree get the model's, which shows the classifiers what wrong trees look like."""
    reports = [{"report_key": str(n), "text": tree.text, "language": language} for n, tree in enumerate(marked)]
    batch = Batch(REPORTS.from_rows(reports)).through([training.upstream["sections"]])
    places = np.array([(n, entity.start, entity.end) for n, tree in enumerate(marked) for entity in tree.entities])
    mentions = reader.mentions_at(batch, Ranges(*batch.tokens.covering(*places.T)), language)
    return [(mentions.channels(), _marked([entity for tree in marked for entity in tree.entities], mentions))]


def _marked(entities: Sequence[Entity], mentions: Mentions) -> Assessment:
    scales = zip(SCALES.values(), (CERTAINTIES, TEMPORALITIES, EXPERIENCERS), strict=True)
    gold = Assessment(*(np.array([scale.index(e.value_of(marks)) for e in entities]) for scale, marks in scales))
    # "?fracture" in a request is marked as hypothetical only, which must not teach that "?" leaves a finding certain.
    is_asked = (gold.temporality == SCALES["temporality"].index("hypothetical")) & (gold.certainty == 0)
    gold.certainty[is_asked & (mentions.traits["l.cue"] + mentions.traits["r.cue"] > 0)] = -1
    return gold


def _labelled(labels: Sequence[Label]) -> Assessment:
    """A site's label speaks of one of the three scales only."""
    return Assessment(
        *(
            np.array([scale.index(label.value or "") if label.task == task else -1 for label in labels])
            for task, scale in SCALES.items()
        )
    )
