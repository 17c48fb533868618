"""Say what a saved model has learned."""

from pathlib import Path

import numpy as np

from radevents.learn.classifier import WORD_BITS, Classifier
from radevents.learn.tagger import Tagger
from radevents.learn.weights import load_weights


def top_features(stem: Path, count: int) -> dict[str, list[str]]:
    """For each label, the named features that speak most for it. Hashed features have no names."""
    kinds, named, rows = load_weights(stem)[0], [], []
    if "vocabularies" in kinds:
        classifier = Classifier.load(stem)
        for name, vocabulary in classifier.vocabularies.items():
            if len(words := {number: word for word, number in vocabulary.items()}) > 1:
                for key in classifier.keys[name].tolist():
                    parts = (key >> WORD_BITS * n & (1 << WORD_BITS) - 1 for n in (2, 1, 0))
                    named.append(f"{name}: {' '.join(words[part] for part in parts if part)}")
                rows.append(classifier.weights[name])
    elif "rows" in kinds:
        tagger = Tagger.load(stem)
        for name, features in tagger.rows.items():
            named += [f"{name}: {feature}" for feature in features]
            rows.append(tagger.weights[name].max(axis=1))
    if not named:
        return {}
    weights = np.vstack(rows)
    weights = weights - weights.mean(axis=1, keepdims=True)
    return {
        label: [named[n] for n in np.argsort(-column)[:count]]
        for label, column in zip(kinds["labels"], weights.T, strict=True)
    }
