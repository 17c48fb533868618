"""Apply the three learned stages, then the rules for test and timeframe."""

from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.declaration import Task
from radevents.extractors.recommendations import (
    ADVICE,
    CANDIDATES,
    ENTITY_TYPES,
    EXTRACTOR,
    NO_FOLLOW_UP,
    OPERATING_POINTS,
    OTHER,
    RECOMMENDATIONS,
)
from radevents.extractors.recommendations.advice_sentences import CLASSES, AdviceClassifier
from radevents.extractors.recommendations.assessments import find_assessments
from radevents.extractors.recommendations.categories import CategoryReader
from radevents.extractors.recommendations.criticality import criticality_channels
from radevents.extractors.recommendations.cues import Cues
from radevents.extractors.recommendations.entity_features import TokenFeatures
from radevents.extractors.recommendations.features import Features
from radevents.extractors.recommendations.subjects import Subjects
from radevents.extractors.recommendations.templates import Template, Templates
from radevents.extractors.recommendations.training import train
from radevents.extractors.second_reader.opinion import SecondReader
from radevents.extractors.training_data import EvaluationBatch
from radevents.learn.classifier import Classifier
from radevents.learn.tagger import Tagger
from radevents.text.labels import Label
from radevents.text.lexicon import read_toml

__all__ = ["Model", "train"]


class Model:
    """`apply` and `predict` share each stage: `_decide`, `_entities` and `_judge`."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.folder = folder
        self.threshold = OPERATING_POINTS[options["operating_point"]]
        lexicon = read_toml(folder / "lexicon.toml")
        self.cues, self.templates = Cues(lexicon), Templates(folder)
        self.categories = CategoryReader(read_toml(folder / "categories.toml"))
        self.span_words = {part: set(words.split()) for part, words in lexicon["spans"].items()}
        self.sentences = AdviceClassifier.load(folder / "recommendation")
        self.second_reader = SecondReader(folder)
        self.entities = Tagger.load(folder / "recommendation_entities")
        self.criticality = Classifier.load(folder / "criticality")

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """The extractor's tables."""
        features = Features(batch, self.cues)
        probabilities, classes = self._decide(features)
        advice = probabilities[:, CLASSES.index(ADVICE)]
        candidates = np.flatnonzero(advice >= min(OPERATING_POINTS.values()))
        assessments = find_assessments(batch, self.categories, self.templates.rules.categories)
        is_declined = classes == CLASSES.index(NO_FOLLOW_UP)
        if not len(candidates) and not is_declined.any():  # as in most single reports
            return {**{name: table.empty for name, table in EXTRACTOR.outputs.items()}, "assessments": assessments}

        spans, types = self._entities(features, candidates)
        holders, is_advice = batch.sentence_at(spans.firsts), classes == CLASSES.index(ADVICE)
        counts = {
            f"{kind.lower()}_count": np.bincount(holders[types == kind], minlength=len(advice))[candidates]
            for kind in ENTITY_TYPES
        }
        chosen, spans, types = np.flatnonzero(is_advice), spans.take(is_advice[holders]), types[is_advice[holders]]
        templates, criticalities = self._judge(features, chosen, spans, types, assessments)
        return {
            "assessments": assessments,
            "recommendations": batch.build(
                RECOMMENDATIONS,
                batch.sentences.take(chosen),
                probability=advice[chosen],
                criticality=pa.array(self.criticality.labels).take(criticalities.argmax(axis=1)),
                **_template_columns(templates),
            ),
            "recommendation_candidates": batch.build(
                CANDIDATES,
                batch.sentences.take(candidates),
                probability=advice[candidates],
                **{f"is_{point}": advice[candidates] >= lowest for point, lowest in OPERATING_POINTS.items()},
                **counts,
            ),
            "entities": batch.plain_entities(spans, types.tolist()),
            "no_follow_up": batch.build(EXTRACTOR.outputs["no_follow_up"], batch.sentences.take(is_declined)),
        }

    def predict(self, task: Task, items: EvaluationBatch) -> list[Label]:
        """What `apply` publishes, as labels. Criticality is given for any sentence, as if it were advice."""
        features = Features(items.batch, self.cues)
        if task.name == "criticality":
            which, places = np.unique(items.sentences, return_inverse=True)
            assessments = find_assessments(items.batch, self.categories, self.templates.rules.categories)
            _, probabilities = self._judge(features, which, *self._entities(features, which), assessments)
            return items.with_values(probabilities[places], self.criticality.labels)
        probabilities, classes = self._decide(features)
        if task.name == "recommendation":
            return [
                label.answered(value=CLASSES[classes[at]], probability=float(probabilities[at, classes[at]]))
                for label, at in zip(items.labels, items.sentences, strict=True)
            ]
        spans, types = self._entities(features, np.flatnonzero(classes == CLASSES.index(ADVICE)))
        marks = items.marks_in(spans, types.tolist())
        return [label.answered(marks=marked) for label, marked in zip(items.labels, marks, strict=True)]

    def _decide(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Each sentence's probabilities, and its class at the operating point, both by the order of CLASSES."""
        probabilities = self.sentences.probabilities(features, self.second_reader)
        advice, declined = CLASSES.index(ADVICE), CLASSES.index(NO_FOLLOW_UP)
        conditions = [probabilities[:, advice] >= self.threshold, probabilities[:, declined] > 0.5]
        return probabilities, np.select(conditions, [advice, declined], CLASSES.index(OTHER))

    def _entities(self, features: Features, which: np.ndarray) -> tuple[Ranges, np.ndarray]:
        """Spans leave out articles and punctuation, and one such as "for further evaluation" says nothing."""
        sentences = features.sentences.take(which)
        revise = partial(self.second_reader.revise_tags, "recommendation_entities", features.tokens, sentences)
        (firsts, ends), types = TokenFeatures(features, which).spans(self.entities, revise)
        listed = {part: features.tokens.among(words) for part, words in self.span_words.items()}
        is_edge, is_kept = listed["edges"], np.zeros(len(types), bool)
        while (loose := (firsts < ends) & is_edge[np.minimum(firsts, ends - 1)]).any():
            firsts = firsts + loose
        while (loose := (firsts < ends) & is_edge[ends - 1]).any():
            ends = ends - loose
        for kind in ENTITY_TYPES:
            content = np.append(0, np.cumsum(~listed[kind] & ~is_edge))
            is_kept |= (types == kind) & (content[ends] > content[firsts])
        return Ranges(firsts, ends).take(is_kept), types[is_kept]

    def _judge(
        self, features: Features, which: np.ndarray, spans: Ranges, types: np.ndarray, assessments: pa.Table
    ) -> tuple[list[Template], np.ndarray]:
        """Each recommendation's template, and the probability of each criticality."""
        subjects = Subjects(features.batch, self.categories, assessments)
        templates = self.templates.fill(features, which, spans, types, subjects.category_of)
        return templates, self.criticality.probabilities(criticality_channels(features, which, templates))


def _template_columns(templates: list[Template]) -> dict[str, Any]:
    columns = {
        name: [getattr(template, name) for template in templates]
        for name in ("reason", "test", "timeframe", "follow_up_test", "is_interval_stated", "rule", "category")
    }
    for name, part in (("due_date", "days"), ("window_start", "earliest"), ("window_end", "latest")):
        columns[name] = [t.day and t.day + timedelta(getattr(t.interval, part)) for t in templates]
    return {**columns, "interval_days": [template.interval.days for template in templates]}
