"""Events for Swedish: mentions of listed terms. With no tree, a side or change goes to the nearest mention."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events import CHANGES
from radevents.extractors.events.certainty import NEGATING
from radevents.extractors.events.changes import NEW, STABLE
from radevents.extractors.events.concepts import Concepts
from radevents.extractors.events.scopes import Scopes
from radevents.extractors.events.sides import Sides
from radevents.text.lexicon import Lexicon

FARTHEST = 8  # tokens


class SwedishMentions:
    """Finds the vocabulary's Swedish terms."""

    def __init__(self, lexicon: Mapping[str, Any], concepts: Concepts, sides: Sides) -> None:
        self.concepts, self.sides = concepts, sides
        self.changes = Lexicon({name: lexicon["changes"].get(name, "") for name in CHANGES})

    def find(self, batch: Batch, scopes: Scopes) -> tuple[Ranges, dict[str, Any]]:
        """The mentions, and their columns as event_rows takes them."""
        tokens = batch.tokens
        spans, concepts = self.concepts.find_swedish(tokens, scopes.breaks)
        is_read = scopes.is_inside[spans.firsts]
        spans, concepts = spans.take(is_read), concepts[is_read]
        sentences, clauses = np.cumsum(scopes.breaks), np.cumsum(scopes.breaks | tokens.where({",", ";"}.__contains__))

        def nearest(values: np.ndarray, combine: np.ufunc, within: np.ndarray) -> np.ndarray:
            combined = np.zeros(len(concepts), values.dtype)
            for at in np.flatnonzero(values).tolist():
                after = int(np.searchsorted(spans.firsts, at))
                near = [
                    n for n in (after, after - 1) if 0 <= n < len(combined) and within[spans.firsts[n]] == within[at]
                ]
                gaps = {n: max(spans.firsts[n] - at, at + 1 - spans.ends[n]) for n in near}
                if gaps and gaps[mention := min(gaps, key=gaps.__getitem__)] <= FARTHEST:
                    combined[mention] = combine(combined[mention], values[at])
            return combined

        changes = self.changes.find(tokens, scopes.breaks)[0]
        is_negating = scopes.cues.among(scopes.classes, [*NEGATING, "no_definite", "pseudo"])
        is_negated = (np.roll(is_negating, 1) | np.roll(is_negating, 2)) & (sentences == np.roll(sentences, 1))
        changes[is_negated & (changes > NEW)] = STABLE  # "ingen progress"
        return spans, {
            **dict.fromkeys(("cos", "dhead", "val", "loc", "ref"), pa.nulls(len(concepts))),
            **dict.fromkeys(("is_attr", "is_finding"), np.ones(len(concepts), bool)),
            "kind": ["observation"] * len(concepts),
            "concept": pa.array([[name] for name in self.concepts.swedish.names]).take(concepts),
            "laterality": nearest(self.sides.of_tokens(tokens), np.bitwise_or, clauses),
            "change": nearest(changes, np.maximum, sentences),
        }
