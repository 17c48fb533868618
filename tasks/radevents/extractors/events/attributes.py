"""What is read off a tree besides its tuples: the names of arcs, and the attributes of Cos and Dhead."""

import numpy as np

from radevents.extractors.events.forest import Forest, SentenceFeatures
from radevents.extractors.events.tuples import CONJ, NEGATION, REF, TYPE_NAMES, VERSUS
from radevents.learn.classifier import Channel
from radevents.learn.word_tables import WordTable
from radevents.text import trees
from radevents.text.tokens import Tokens
from radevents.text.trees import ARCS, COORDINATIONS

ALTERNATIVES = (2, 5)  # places in COORDINATIONS, from 1
RELATIONS = (None, *trees.RELATIONS)
ARC_NUMBERS = np.array([[RELATIONS.index(ARCS.get((head, child))) for child in TYPE_NAMES] for head in TYPE_NAMES])


def is_alternative(coordination: np.ndarray) -> np.ndarray:
    """Whether each coordinator offers alternatives, as "or" and "versus" do."""
    return (coordination == ALTERNATIVES[0]) | (coordination == ALTERNATIVES[1])


def coordinations(tokens: Tokens, forest: Forest, listed: WordTable) -> np.ndarray:
    """For each Conj or Versus its place in COORDINATIONS, from 1, and 0 for other entities."""
    numbers = tokens.values_in(listed)
    firsts, ends = forest.spans
    listed_as = np.maximum(numbers[firsts], numbers[ends - 1]) + 1
    return np.select([forest.types == CONJ, forest.types == VERSUS], [listed_as, len(COORDINATIONS)], 0)


def name_arcs(forest: Forest, stands_for: np.ndarray, coordination: np.ndarray) -> np.ndarray:
    """Places in RELATIONS. It is 0 for a root, and for an arc that the schema does not allow."""
    heads, above = forest.heads, forest.types[forest.heads]
    is_shared = (stands_for == REF) | (stands_for != stands_for[heads])
    joined = RELATIONS.index(COORDINATIONS[0]) - 1 + coordination[heads]
    shared = ARC_NUMBERS[stands_for[heads], stands_for]
    return np.select(
        [heads < 0, above == NEGATION, above < CONJ, is_shared & (shared > 0), above == VERSUS],
        [
            0,
            RELATIONS.index("Negate"),
            ARC_NUMBERS[above, stands_for],
            shared,
            joined + (np.arange(len(heads)) > heads),
        ],
        joined,
    )


def attribute_channels(
    features: SentenceFeatures, forest: Forest, which: np.ndarray, coordination: np.ndarray
) -> dict[str, Channel]:
    """What the classifiers of change and of hedging see of some Cos or Dhead entities."""
    tokens, (firsts, ends) = features.tokens, forest.spans.take(which)
    start, end = features.sentences.take(forest.sentences[which])
    widened = np.maximum(firsts - 1, start), np.minimum(ends + 1, end)
    has_alternatives = np.zeros(len(forest.heads) + 1, bool)
    has_alternatives[forest.heads[is_alternative(coordination)]] = True
    return {
        "words": Channel(tokens.ids, tokens.forms, firsts, ends, longest=2),
        "stems": Channel(tokens.ids, features.stems, firsts, ends),
        "kinds": Channel(features.change_words, features.lexicons.change_names, *widened, longest=2),
        "has_alternatives": Channel.of_values(has_alternatives[which].astype(np.int32), ("no", "yes")),
    }
