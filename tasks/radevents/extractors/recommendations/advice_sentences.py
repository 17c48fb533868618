"""The one place that decides how likely each sentence is to advise a step, or to say that none is needed."""

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from radevents.extractors.recommendations import ADVICE, NO_FOLLOW_UP, OTHER
from radevents.extractors.recommendations.features import PLACES, Features
from radevents.extractors.second_reader.opinion import SecondReader
from radevents.extractors.sections import REFERENCE
from radevents.learn.classifier import Classifier
from radevents.learn.distinct import distinct_rows
from radevents.learn.ranges import holds_any
from radevents.text.tokens import Shape

CLASSES = (ADVICE, NO_FOLLOW_UP, OTHER)
RARER_IN_PRACTICE = 2.5  # in odds: labelled text is far richer in advice than a hospital's reports are


class AdviceClassifier(NamedTuple):
    """A logistic regression, and the words that make a sentence with no cue worth its time."""

    classifier: Classifier
    telling_words: frozenset[str]

    @classmethod
    def train(cls, features: Features, which: np.ndarray, targets: np.ndarray, k: float, is_enriched: bool) -> Self:
        """From some sentences and their classes, with at most k times as many negative ones as others."""
        tokens, has_cue = features.tokens, _may_advise(features, frozenset())
        # Of each labelled advice that no cue would bring to the classifier, the rarest word must.
        counts = Counter(tokens.lower[word] for word in tokens.ids[tokens.shapes < Shape.NUMBER].tolist())
        uncued = which[(targets != OTHER) & ~has_cue[which]]
        words = [
            [tokens.lower[word] for word in tokens.ids[a:b]]
            for a, b in zip(*features.sentences.take(uncued), strict=True)
        ]
        telling = frozenset(min(sentence, key=lambda word: counts.get(word, len(tokens))) for sentence in words)
        is_used = _may_advise(features, telling)[which]
        is_used |= OTHER not in targets[is_used]
        channels = features.of_sentences(which[is_used])
        classifier = Classifier.train(channels, targets[is_used].tolist(), strength=1, negative=OTHER, k=k)
        if is_enriched:
            classifier.bias[classifier.labels.index(ADVICE)] -= np.log(RARER_IN_PRACTICE)
        return cls(classifier, telling)

    def probabilities(self, features: Features, second_reader: SecondReader) -> np.ndarray:
        """As [sentence, class], in the order of CLASSES. Only English radiology reports are searched."""
        batch, table = features.batch, features.batch.tables["sentences"]
        is_searched = batch.reports_where("language", "en") & batch.reports_where("report_type", "radiology")
        is_read = is_searched[batch.tokens.doc_index[batch.sentences.firsts]] & ~batch.has_role(REFERENCE)
        which = np.flatnonzero(is_read & ~batch.is_unanswered & _may_advise(features, self.telling_words))
        probabilities = np.zeros((len(is_read), len(CLASSES)))
        probabilities[:, CLASSES.index(OTHER)] = 1
        if len(which):
            firsts, repeats = distinct_rows(
                table["text"].take(which).combine_chunks(), pa.array(features.places[which])
            )
            linear, sentences = self._read(features, which[firsts]), batch.sentences.take(which[firsts])
            probabilities[which] = second_reader.revise_advice(CLASSES, linear, batch.tokens, sentences)[repeats]
        return probabilities.round(4)

    def _read(self, features: Features, which: np.ndarray) -> np.ndarray:
        """A sentence advises a step if it does so as a whole, or if its last clause does by itself."""
        clauses = features.last_clauses(which)
        parted = np.flatnonzero(clauses > features.sentences.firsts[which])
        channels = features.of_sentences(
            np.append(which, which[parted]), np.append(features.sentences.firsts[which], clauses[parted])
        )
        learned = self.classifier.probabilities(channels) @ np.equal.outer(self.classifier.labels, CLASSES)
        wholes, parts, advice = learned[: len(which)], learned[len(which) :], CLASSES.index(ADVICE)
        is_likelier = parts[:, advice] > wholes[parted, advice]
        wholes[parted[is_likelier]] = parts[is_likelier]
        return wholes

    def save(self, stem: Path) -> None:
        """Write the weights and the words."""
        self.classifier.save(stem)
        _words_file(stem).write_text(json.dumps(sorted(self.telling_words)), encoding="utf-8")

    @classmethod
    def load(cls, stem: Path) -> Self:
        """Read what `save` wrote."""
        return cls(Classifier.load(stem), frozenset(json.loads(_words_file(stem).read_text(encoding="utf-8"))))


def _may_advise(features: Features, telling_words: frozenset[str]) -> np.ndarray:
    """Most sentences hold no word that advice is ever given with, and are skipped."""
    places = np.flatnonzero(features.tokens.among(telling_words))
    firsts, ends = features.sentences
    has_word = holds_any(places, firsts, ends)
    is_advised = features.places == PLACES.index("recommendation")
    return has_word | is_advised | features.holds(features.sentences, *features.lexicon.reach["opens"])


def _words_file(stem: Path) -> Path:
    return stem.with_name(f"{stem.name}_words.txt")
