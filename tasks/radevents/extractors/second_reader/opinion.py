"""Ask the second reader about the sentences on which a linear model is in doubt, and add its log odds to that one's."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.second_reader.encoder import ENCODER_FILE, Encoder, Question, Words, words_of
from radevents.learn.classifier import softmax
from radevents.learn.ranges import bounds_of, group_index
from radevents.learn.tagger import Tagger
from radevents.learn.weights import load_weights, save_weights
from radevents.text.tokens import Tokens

WEIGHT = 0.5  # of the second reader's log odds, where the linear model's count once
DOUBTFUL_FROM, DOUBTFUL_TO = 0.1, 0.95  # the linear model's probabilities of a recommendation
NUDGE = 0.5  # in log odds for each word; spans are in doubt if so little, for or against marking it, would move them
MOST_REMEMBERED = 10_000  # opinions, since advice is often a macro that comes in every shard
SMALLEST = 1e-12  # probability, so that each has a logarithm


class Head(NamedTuple):
    """A logistic regression from the encoder's vector of a span to one task's classes."""

    classes: list[str]
    weights: np.ndarray  # as [class, dimension], with the bias last

    def log_odds(self, vectors: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """As [vector, class]. It says nothing for or against a class that it has not seen."""
        weights = np.equal.outer(classes, self.classes) @ self.weights.astype(float)
        return vectors @ weights[:, :-1].T + weights[:, -1]

    def save(self, folder: Path, task: str) -> None:
        """Write it into a model's folder."""
        save_weights(folder / f"second_reader_{task}", {"classes": self.classes}, {"weights": self.weights})

    @classmethod
    def load(cls, folder: Path, task: str) -> Self:
        """Read what `save` wrote."""
        names, arrays = load_weights(folder / f"second_reader_{task}")
        return cls(names["classes"], arrays["weights"])


class SecondReader:
    """The encoder and the heads in a model's folder, if it has them. Nothing is loaded before the first question."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.is_in_use = folder, (folder / ENCODER_FILE).exists()
        self._heads: dict[str, Head] = {}
        self._opinion = lru_cache(maxsize=MOST_REMEMBERED)(self._ask)

    @cached_property
    def encoder(self) -> Encoder:
        """The encoder, which all tasks share."""
        return Encoder(self.folder)

    def revise_advice(
        self, classes: Sequence[str], probabilities: np.ndarray, tokens: Tokens, sentences: Ranges
    ) -> np.ndarray:
        """The linear model's probabilities as [sentence, class], revised where that of the first class is in doubt."""
        if not self.is_in_use:
            return probabilities
        doubtful = np.flatnonzero((probabilities[:, 0] >= DOUBTFUL_FROM) & (probabilities[:, 0] <= DOUBTFUL_TO))
        revised = probabilities.copy()
        for row, words in zip(doubtful, words_of(tokens, sentences.take(doubtful)), strict=True):
            if words:
                opinion = self._opinion("recommendation", tuple(classes), words, is_by_word=False)
                revised[row] = softmax(np.log(np.maximum(probabilities[row], SMALLEST)) + opinion)
        return revised

    def revise_tags(
        self, task: str, tokens: Tokens, sentences: Ranges, tagger: Tagger, scores: np.ndarray
    ) -> np.ndarray:
        """A tagger's scores as [word of the sentences, tag], revised in the sentences whose spans are in doubt."""
        if not self.is_in_use:
            return scores
        bounds, nudge = bounds_of(sentences.ends - sentences.firsts), NUDGE * np.equal(tagger.labels, "O")
        fewer, more = (tagger.decode((scores + way * nudge).astype(scores.dtype), bounds) for way in (1, -1))
        doubtful, revised = np.unique(group_index(bounds)[fewer != more]), scores.copy()
        for first, words in zip(bounds[doubtful], words_of(tokens, sentences.take(doubtful)), strict=True):
            if words:
                revised[first : first + len(words)] += self._opinion(task, tuple(tagger.labels), words, is_by_word=True)
        return revised

    def _ask(self, task: str, classes: Sequence[str], words: Words, is_by_word: bool) -> np.ndarray:
        """Of one sentence at a time, since the last digits of a matrix product depend on its number of rows."""
        if task not in self._heads:
            self._heads[task] = Head.load(self.folder, task)
        bounds = range(len(words) + 1) if is_by_word else (0, len(words))
        questions = [Question(words, first, end) for first, end in pairwise(bounds)]
        return WEIGHT * self._heads[task].log_odds(self.encoder.vectors(questions), classes)
