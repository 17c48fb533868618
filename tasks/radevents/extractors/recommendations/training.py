"""Train the sentence classifier, the entity tagger and the criticality classifier."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from radevents.extractors.batch import Batch
from radevents.extractors.recommendations import CRITICALITIES
from radevents.extractors.recommendations.features import Cues, Features
from radevents.extractors.recommendations.templates import Templates
from radevents.learn.classifier import Classifier
from radevents.learn.ranges import spread
from radevents.learn.tagger import Tagger, bio_tags
from radevents.text.lexicon import Lexicon, read_toml
from radevents.text.markup import read_markup
from radevents.text.tokens import Shape, Tokens

ADVICE, NO_FOLLOW_UP, OTHER = "recommendation", "no_follow_up", "other"
RARER_IN_PRACTICE = 2.5  # in odds: the starter corpus is far richer in advice than a hospital's reports are


def train(folder: Path, starter: Sequence[Path], upstream: Mapping[str, Any]) -> dict[str, int]:
    labelled = read_markup(starter)
    cues, originals = Cues(read_toml(folder / "lexicon.toml")), len(labelled)
    labelled = labelled * 2
    batch = Batch.of_labelled(labelled)
    batch.add(upstream["sections"].apply(batch))
    _mask_words(batch.tokens, cues, batch.tokens.bounds[originals])
    features = Features(batch, cues)

    # Each of the splitter's sentences takes the label of its middle token.
    marked, labels = batch.locate([report.sentences for report in labelled])
    label_at = np.full(len(batch.tokens), OTHER, object)
    label_at[spread(*marked)[0]] = np.repeat(labels, marked.ends - marked.firsts)
    marks = label_at[(batch.sentences.firsts + batch.sentences.ends) // 2 - 1]
    is_advice = np.isin(marks, CRITICALITIES)
    targets = np.where(is_advice, ADVICE, np.where(marks == NO_FOLLOW_UP, NO_FOLLOW_UP, OTHER)).tolist()
    sentences = Classifier.train(features.of_sentences(), targets, top=20_000, strength=2, negative=OTHER, k=10)
    sentences.bias[sentences.labels.index(ADVICE)] -= np.log(RARER_IN_PRACTICE)
    sentences.save(folder / "sentences")

    advice = np.flatnonzero(is_advice)
    entities, types = batch.locate([report.entities for report in labelled])
    tags = np.array(bio_tags(len(batch.tokens), zip(*entities, types, strict=True)))
    columns, bounds, positions = features.of_tokens(advice)
    Tagger.train(columns, bounds, tags[positions].tolist(), l1=0.05, l2=2.0).save(folder / "entities")

    templates = Templates(folder)
    channels = templates.channels(features, advice, templates.fill(features, advice, entities, types))
    criticality = Classifier.train(channels, marks[advice].tolist(), top=500, strength=0.06, is_balanced=True)
    criticality.save(folder / "criticality")
    return {"reports": originals, **{name: n // 2 for name, n in Counter([*targets, *types]).items()}}


def _mask_words(tokens: Tokens, cues: Lexicon, first: int) -> None:
    """Teach the models to read de-identified text, in which a scrubber has also hit test names and plain words."""
    classes, lengths = cues.find(tokens)
    chances = np.where((classes == cues.names.index("imaging")) & (lengths == 1), 0.5, np.where(classes == 0, 0.06, 0))
    is_hit = (np.random.default_rng(0).random(len(tokens)) < chances) & (tokens.shapes < Shape.NUMBER)
    tokens.mask(np.flatnonzero(is_hit[first:]) + first)
