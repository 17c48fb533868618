"""Events for Swedish: mentions of listed terms. With no tree, a side or change goes to the nearest mention."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from radevents.extractors.events import CHANGES
from radevents.extractors.events.certainty import NEGATING
from radevents.extractors.events.changes import NEW, STABLE
from radevents.extractors.events.concepts import Concepts
from radevents.extractors.events.rows import Described
from radevents.extractors.events.scopes import Scopes
from radevents.extractors.events.sides import Sides
from radevents.learn.ranges import of_previous
from radevents.text.lexicon import Lexicon

FARTHEST = 8  # tokens


class SwedishMentions:
    """Finds the vocabulary's Swedish terms."""

    def __init__(self, lexicon: Mapping[str, Any], concepts: Concepts, sides: Sides) -> None:
        self.concepts, self.sides = concepts, sides
        self.changes = Lexicon({name: lexicon["changes"].get(name, "") for name in CHANGES})

    def find(self, scopes: Scopes) -> Described:
        """The mentions in some sentences, which are all of the tokens."""
        tokens = scopes.tokens
        spans, concepts = self.concepts.find_swedish(tokens, scopes.breaks)
        sentences, clauses = np.cumsum(scopes.breaks), np.cumsum(scopes.breaks | tokens.among((",", ";")))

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
        follows_negation = of_previous(is_negating) & ~scopes.breaks
        is_negated = follows_negation | (of_previous(follows_negation) & ~scopes.breaks)
        changes[is_negated & (changes > NEW)] = STABLE  # "ingen progress"
        everywhere = np.ones(len(concepts), bool)
        return Described(
            spans=spans,
            is_attr=everywhere,
            is_finding=everywhere,
            kinds=np.zeros(len(concepts), np.int64),
            sides=nearest(self.sides.of_tokens(tokens), np.bitwise_or, clauses),
            changes=nearest(changes, np.maximum, sentences),
            concepts=concepts,
            concept_bounds=np.arange(len(concepts) + 1),
        )
