"""Give each event of a tree its side and its size."""

import numpy as np

from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.forest import SentenceFeatures
from radevents.extractors.events.measures import Measures
from radevents.extractors.events.tuples import ATTR, LOC, VAL


def sides_and_sizes(analysis: Analysis, measures: Measures, features: SentenceFeatures) -> dict[str, np.ndarray]:
    """For each event its side, as a place in SIDES from 1, and its size in millimetres. Both are 0 when not stated."""
    tokens, types = analysis.tokens, analysis.forest.types
    # In "the kidney measures 11 cm with a stone" the size is the kidney's.
    sizes, is_measures = measures.sizes(tokens), tokens.equal_to("measures")
    verbs, attrs = np.flatnonzero(is_measures), np.append(-1, analysis.forest.spans.firsts[types == ATTR])
    sentences = np.searchsorted(features.sentences.firsts, verbs, "right") - 1
    places = np.searchsorted(attrs, verbs)
    is_organs = attrs[places - 1] < features.sentences.firsts[sentences]
    for verb, end in zip(verbs[is_organs], features.sentences.ends[sentences[is_organs]], strict=True):
        if attrs[-1] > verb and attrs[np.searchsorted(attrs, verb)] < end:
            measured = verb + np.flatnonzero(sizes[verb:end])
            sizes[measured[measured - verb <= 2 * np.arange(1, len(measured) + 1) + 1]] = 0
    return {
        "laterality": analysis.gathered(np.bitwise_or, measures.sides(tokens), LOC),
        "size_mm": analysis.gathered(np.maximum, sizes, VAL),
    }
