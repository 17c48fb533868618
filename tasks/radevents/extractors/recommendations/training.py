"""Train the sentence classifier, the entity tagger and the criticality classifier."""

from collections.abc import Sequence

import numpy as np

from radevents.extractors.batch import Batch
from radevents.extractors.recommendations import ADVICE, CRITICALITIES, NO_FOLLOW_UP, OTHER
from radevents.extractors.recommendations.advice_sentences import AdviceClassifier
from radevents.extractors.recommendations.criticality import criticality_channels
from radevents.extractors.recommendations.cues import Cues
from radevents.extractors.recommendations.entity_features import TokenFeatures
from radevents.extractors.recommendations.features import Features
from radevents.extractors.recommendations.templates import Templates
from radevents.extractors.sections import REFERENCE
from radevents.extractors.sections.variants import ReportVariants
from radevents.extractors.training_data import TrainingData, as_reports, require_classes
from radevents.learn.classifier import Classifier
from radevents.learn.tagger import Tagger, bio_tags
from radevents.text.lexicon import read_toml
from radevents.text.markup import LabelledReport, read_markup
from radevents.text.tokens import Shape, Tokens

# The chance of each kind of variant, in the second copy of each report that the sentence classifier sees.
VARIANTS = {"run_on": 0.6, "contracted": 0.5, "abbreviated": 0.15, "misspelt": 0.15}
# The chance that a de-identifier's placeholder stands for the name of a test, and for a plain word.
TEST_MASKED, WORD_MASKED = 0.8, 0.06


def train(training: TrainingData) -> int:
    """Train one of the three parts. Returns how many labelled sentences it saw."""
    labelled = [*read_markup(training.starter), *as_reports(training.weighted)]
    trainers = {
        "recommendation": _train_sentences,
        "recommendation_entities": _train_entities,
        "criticality": _train_criticality,
    }
    return trainers[training.task.part](training, labelled)


def _train_sentences(training: TrainingData, labelled: list[LabelledReport]) -> int:
    varied = ReportVariants(training.upstream["sections"].folder, seed=0).mixed(labelled, VARIANTS)
    features, marks = _read(training, labelled, varied)
    # Reference text is worded like advice. Its place tells it apart, and that is the layout's job.
    is_reference = features.batch.labels_of(features.sentences, [*labelled, *varied], "blocks", "") == REFERENCE
    which = np.flatnonzero(marks.astype(bool) & ~is_reference)
    is_advice = np.isin(marks, (*CRITICALITIES, ADVICE))
    targets = np.select([is_advice, marks == NO_FOLLOW_UP], [ADVICE, NO_FOLLOW_UP], OTHER)[which]
    require_classes("recommendation", targets)
    classifier = AdviceClassifier.train(features, which, targets, training.tuning.get("k", 10), bool(training.starter))
    classifier.save(training.folder / "recommendation")
    return len(which) // 2


def _train_entities(training: TrainingData, labelled: list[LabelledReport]) -> int:
    labelled = [report for report in labelled if report.entities or _has_advice(report)]
    features, marks = _read(training, labelled, labelled)
    batch = features.batch
    entities, types = batch.locate([report.entities for report in labelled] * 2)
    which = np.union1d(np.flatnonzero(np.isin(marks, (*CRITICALITIES, ADVICE))), batch.sentence_at(entities.firsts))
    tags = np.array(bio_tags(len(batch.tokens), zip(*entities, types, strict=True)))
    chosen = TokenFeatures(features, which)
    tagger = Tagger.train(chosen.columns(), chosen.bounds, tags[chosen.positions].tolist(), l1=0.05, l2=2.0)
    tagger.save(training.folder / "recommendation_entities")
    return len(which) // 2


def _train_criticality(training: TrainingData, labelled: list[LabelledReport]) -> int:
    labelled = list(filter(_has_advice, labelled))
    features, marks = _read(training, labelled, labelled)
    which = np.flatnonzero(np.isin(marks, CRITICALITIES))
    require_classes("criticality", marks[which])
    spans, types = TokenFeatures(features, which).spans(Tagger.load(training.folder / "recommendation_entities"))
    channels = criticality_channels(features, which, Templates(training.folder).fill(features, which, spans, types))
    classifier = Classifier.train(channels, marks[which].tolist(), top=500, strength=0.06, is_balanced=True)
    classifier.save(training.folder / "criticality")
    return len(which) // 2


def _has_advice(report: LabelledReport) -> bool:
    return any(sentence.label in (*CRITICALITIES, ADVICE) for sentence in report.sentences)


def _read(
    training: TrainingData, labelled: Sequence[LabelledReport], copies: Sequence[LabelledReport]
) -> tuple[Features, np.ndarray]:
    """The reports and then their copies, in which some words are masked, with each sentence's mark."""
    cues, reports = Cues(read_toml(training.folder / "lexicon.toml")), [*labelled, *copies]
    batch = Batch.of_labelled(reports).through([training.upstream["sections"]])
    if training.task.part != "recommendation":
        batch.through([training.upstream["events"]])
    _mask_words(batch.tokens, cues, batch.tokens.bounds[len(labelled)])
    return Features(batch, cues), batch.labels_of(batch.sentences, reports, "sentences", OTHER)


def _mask_words(tokens: Tokens, cues: Cues, first: int) -> None:
    """Teach the models to read de-identified text, in which a scrubber has also hit test names and plain words."""
    classes, lengths = cues.find(tokens)
    chances = np.select([cues.among({"imaging"})[classes] & (lengths == 1), classes == 0], [TEST_MASKED, WORD_MASKED])
    is_hit = (np.random.default_rng(0).random(len(tokens)) < chances) & (tokens.shapes < Shape.NUMBER)
    tokens.mask(np.flatnonzero(is_hit[first:]) + first)
