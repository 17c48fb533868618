"""Train the sentence classifier, the entity tagger and the criticality classifier."""

import numpy as np

from radevents.extractors.batch import Batch
from radevents.extractors.recommendations import ADVICE, CRITICALITIES, NO_FOLLOW_UP, OTHER
from radevents.extractors.recommendations.features import Cues, Features
from radevents.extractors.recommendations.templates import Templates
from radevents.extractors.training_data import TrainingData, as_reports, require_classes
from radevents.learn.classifier import Classifier
from radevents.learn.tagger import Tagger, bio_tags
from radevents.text.lexicon import Lexicon, read_toml
from radevents.text.markup import read_markup
from radevents.text.tokens import Shape, Tokens

RARER_IN_PRACTICE = 2.5  # in odds: labelled text is far richer in advice than a hospital's reports are


def train(training: TrainingData) -> int:
    folder, part = training.folder, training.task.part
    labelled = [*read_markup(training.starter), *as_reports(training.weighted)]
    cues, originals = Cues(read_toml(folder / "lexicon.toml")), len(labelled)
    labelled = labelled * 2
    batch = Batch.of_labelled(labelled).through([training.upstream["sections"]])
    _mask_words(batch.tokens, cues, batch.tokens.bounds[originals])
    features = Features(batch, cues)

    marks = batch.labels_of(batch.sentences, labelled, "sentences", OTHER)
    is_advice = np.isin(marks, (*CRITICALITIES, ADVICE))
    entities, types = batch.locate([report.entities for report in labelled])

    if part == "recommendation":
        which = np.flatnonzero(np.not_equal(marks, None))  # type: ignore[call-overload]
        targets = np.where(is_advice, ADVICE, np.where(marks == NO_FOLLOW_UP, NO_FOLLOW_UP, OTHER))[which].tolist()
        require_classes(part, targets)
        channels = features.of_sentences(which)
        k = training.tuning.get("k", 10)
        sentences = Classifier.train(channels, targets, top=20_000, strength=2, negative=OTHER, k=k)
        sentences.bias[sentences.labels.index(ADVICE)] -= np.log(RARER_IN_PRACTICE) * bool(training.starter)
        sentences.save(folder / part)
    elif part == "recommendation_entities":
        which = np.union1d(np.flatnonzero(is_advice), batch.sentence_at(entities.firsts))
        tags = np.array(bio_tags(len(batch.tokens), zip(*entities, types, strict=True)))
        columns, bounds, positions = features.of_tokens(which)
        Tagger.train(columns, bounds, tags[positions].tolist(), l1=0.05, l2=2.0).save(folder / part)
    else:
        which, templates = np.flatnonzero(is_advice), Templates(folder)
        require_classes(part, marks[which])
        found = features.spans(Tagger.load(folder / "recommendation_entities"), which)
        channels = templates.channels(features, which, templates.fill(features, which, *found))
        Classifier.train(channels, marks[which].tolist(), top=500, strength=0.06, is_balanced=True).save(folder / part)
    return len(which) // 2


def _mask_words(tokens: Tokens, cues: Lexicon, first: int) -> None:
    """Teach the models to read de-identified text, in which a scrubber has also hit test names and plain words."""
    classes, lengths = cues.find(tokens)
    chances = np.where((classes == cues.names.index("imaging")) & (lengths == 1), 0.5, np.where(classes == 0, 0.06, 0))
    is_hit = (np.random.default_rng(0).random(len(tokens)) < chances) & (tokens.shapes < Shape.NUMBER)
    tokens.mask(np.flatnonzero(is_hit[first:]) + first)
