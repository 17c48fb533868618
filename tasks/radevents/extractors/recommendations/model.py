"""Apply the three learned stages, then the rules for test and timeframe."""

from collections.abc import Mapping
from datetime import timedelta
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
from radevents.extractors.recommendations.assessments import find_assessments
from radevents.extractors.recommendations.features import Cues, Features
from radevents.extractors.recommendations.templates import Templates
from radevents.extractors.recommendations.training import train
from radevents.extractors.sections import ORDER_SECTIONS, REFERENCE
from radevents.extractors.training_data import EvaluationBatch
from radevents.learn.classifier import Classifier
from radevents.learn.tagger import Tagger
from radevents.text.labels import Label
from radevents.text.lexicon import read_toml

__all__ = ["Model", "train"]


class Model:
    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.folder = folder
        self.threshold = OPERATING_POINTS[options["operating_point"]]
        lexicon = read_toml(folder / "lexicon.toml")
        self.cues, self.templates = Cues(lexicon), Templates(folder)
        self.span_words = {part: set(words.split()) for part, words in lexicon["spans"].items()}
        self.sentences, self.entities = (
            Classifier.load(folder / "recommendation"),
            Tagger.load(folder / "recommendation_entities"),
        )
        self.criticality = Classifier.load(folder / "criticality")

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        features = Features(batch, self.cues)
        advice, declined = self._probabilities(features)
        candidates = np.flatnonzero(advice >= min(OPERATING_POINTS.values()))
        chosen = np.flatnonzero(advice >= self.threshold)
        assessments = find_assessments(batch, self.templates.rules.categories)
        is_declined = (declined > 0.5) & (advice < self.threshold)
        if not len(candidates) and not is_declined.any():  # as in most single reports
            return {**{name: table.empty for name, table in EXTRACTOR.outputs.items()}, "assessments": assessments}

        spans, types = self._tidy(batch, *features.spans(self.entities, candidates))
        holders = batch.sentence_at(spans.firsts)
        counts = {
            f"{kind.lower()}_count": np.bincount(holders[types == kind], minlength=len(advice))[candidates]
            for kind in ENTITY_TYPES
        }
        is_shown = advice[holders] >= self.threshold
        spans, types = spans.take(is_shown), types[is_shown]
        return {
            "assessments": assessments,
            "recommendations": self._recommendations(features, chosen, advice[chosen], spans, types, assessments),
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
        features = Features(items.batch, self.cues)
        advice, declined = self._probabilities(features)
        if task.name == "recommendation":
            probabilities = np.stack([advice, declined, 1 - advice - declined], axis=1)[items.sentences]
            found = items.with_values(probabilities, task.classes)
            for label, (own, no_follow_up, _) in zip(found, probabilities, strict=True):
                label.value = ADVICE if own >= self.threshold else NO_FOLLOW_UP if no_follow_up > 0.5 else OTHER
            return found
        which, back = np.unique(items.sentences, return_inverse=True)
        if task.name == "recommendation_entities":
            which = np.flatnonzero(advice >= self.threshold)
        spans, types = self._tidy(items.batch, *features.spans(self.entities, which))
        if task.name == "recommendation_entities":
            return [
                label.answered(marks=m)
                for label, m in zip(items.labels, items.marks_in(spans, types.tolist()), strict=True)
            ]
        channels = self.templates.channels(features, which, self.templates.fill(features, which, spans, types))
        return items.with_values(self.criticality.probabilities(channels)[back], self.criticality.labels)

    def _probabilities(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """That each sentence advises a follow-up, and that it declines one."""
        firsts, which = features.batch.unique_sentences
        found = self.sentences.probabilities(features.of_sentences(firsts))[which] * self._may_advise(features)[:, None]
        advice, declined = (found @ (np.array(self.sentences.labels) == label) for label in (ADVICE, NO_FOLLOW_UP))
        return advice.round(4), declined

    def _tidy(self, batch: Batch, spans: Ranges, types: np.ndarray) -> tuple[Ranges, np.ndarray]:
        """Spans leave out articles and punctuation, and one such as "for further evaluation" says nothing."""
        listed = {part: batch.tokens.where(words.__contains__) for part, words in self.span_words.items()}
        is_edge, is_kept = listed["edges"], np.zeros(len(types), bool)
        firsts, ends = spans
        while (loose := (firsts < ends) & is_edge[np.minimum(firsts, ends - 1)]).any():
            firsts = firsts + loose
        while (loose := (firsts < ends) & is_edge[ends - 1]).any():
            ends = ends - loose
        for kind in ENTITY_TYPES:
            content = np.append(0, np.cumsum(~listed[kind] & ~is_edge))
            is_kept |= (types == kind) & (content[ends] > content[firsts])
        return Ranges(firsts, ends).take(is_kept), types[is_kept]

    def _may_advise(self, features: Features) -> np.ndarray:
        """What follows a header such as INDICATION is the order. Later sentences may be findings with no header."""
        batch = features.batch
        doc_index = batch.tokens.doc_index[batch.sentences.firsts]
        is_read = batch.reports_where("language", "en") & batch.reports_where("report_type", "radiology")
        opens = (np.diff(features.sections, prepend=-1) != 0) | (np.diff(doc_index, prepend=-1) != 0)
        return (
            is_read[doc_index]
            & ~batch.has_role(REFERENCE)
            & ~(opens & features.is_in(np.arange(len(doc_index)), *ORDER_SECTIONS))
        )

    def _recommendations(
        self,
        features: Features,
        chosen: np.ndarray,
        probabilities: np.ndarray,
        spans: Ranges,
        types: np.ndarray,
        assessments: pa.Table,
    ) -> pa.Table:
        batch = features.batch
        rows = self.templates.fill(features, chosen, spans, types, assessments)
        columns: dict[str, Any] = {
            name: [getattr(row, name) for row in rows]
            for name in ("reason", "test", "timeframe", "follow_up_test", "is_interval_stated", "rule")
        }
        for name, part in (("due_date", "days"), ("window_start", "earliest"), ("window_end", "latest")):
            columns[name] = [row.day and row.day + timedelta(getattr(row.interval, part)) for row in rows]
        return batch.build(
            RECOMMENDATIONS,
            batch.sentences.take(chosen),
            probability=probabilities,
            criticality=self.criticality.apply(self.templates.channels(features, chosen, rows)).tolist(),
            interval_days=[row.interval.days for row in rows],
            **columns,
        )
