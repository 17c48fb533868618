"""Assess mentions in one language, and say which words decided."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Ranges
from radevents.extractors.events import LEVELS
from radevents.extractors.events.certainty import SCALES, Assessment, Cues, Scopes, read_scores
from radevents.extractors.events.headings import FAMILY
from radevents.learn.classifier import Classifier

NEGATING = ("no", "not", "not_seen")
TRAILING = ("not_seen", "not_excluded", "resolved", "question_mark", "unlikely", "less_likely")
# The classes of cue that can stand behind each level.
DECIDING = {
    "probably_positive": ("probable", "suggests"),
    "possibly_positive": ("possible", "differential", "not_excluded", "cannot_exclude", "versus", "question_mark"),
    "possibly_negative": ("less_likely",),
    "probably_negative": ("no_definite", "unlikely", "definite"),
    "certainly_negative": (*NEGATING, "resolved", "resolution_of"),
}
SPECULATING = tuple(
    name for level, names in DECIDING.items() if level != "certainly_negative" for name in names if name != "definite"
)


class Assessor:
    def __init__(self, folder: Path, language: str, cues: Cues) -> None:
        self.cues, self.model = cues, Classifier.load(folder / f"certainty_{language}")

    def assess(
        self, scopes: Scopes, mentions: Ranges, seen: Mapping[str, np.ndarray], tree: Mapping[str, np.ndarray]
    ) -> Assessment:
        found = read_scores(self.model, scopes.channels(mentions, seen, tree))
        # A header counts where the sentence has no word of its own for the time or the person.
        is_current = (found.temporality == 0) & ~self.cues.among(seen["l.time"], ["now", "known"])
        found.temporality[is_current & (seen["heading"] > 0)] = SCALES[1].index("historical")
        found.experiencer[(seen["heading"] == FAMILY) & ~self.cues.among(seen["l.person"], ["patient"])] = 1
        return found

    def cue_words(
        self, scopes: Scopes, mentions: Ranges, seen: Mapping[str, np.ndarray], levels: np.ndarray
    ) -> pa.Array:
        """The nearest cue in the sentence that fits the level, else the nearest that speculates or negates at all."""
        places = np.full(len(levels), -1)
        for level, names in DECIDING.items():
            fallbacks = (("or",),) * (level == "possibly_positive") + (SPECULATING, NEGATING)
            which = np.flatnonzero(levels == LEVELS.index(level))
            for classes in (names, *fallbacks):
                if not len(which := which[places[which] < 0]):
                    break
                cues = np.concatenate(
                    [[-1], np.flatnonzero(self.cues.among(scopes.classes, classes)), [len(scopes.classes)]]
                )
                at = np.searchsorted(cues, mentions.firsts[which])
                before, after = cues[at - 1], cues[at]
                has_before, has_after = before >= seen["l.limit"][which], after < seen["r.limit"][which]
                # Most cues stand before their mention, and one after it is often the next mention's.
                trails = self.cues.among(scopes.classes[after % len(scopes.classes)], TRAILING)
                is_nearer = after - mentions.ends[which] < mentions.firsts[which] - before
                is_after = has_after & (~has_before | (trails & is_nearer))
                places[which] = np.where(is_after, after, np.where(has_before, before, -1))
        found = places[places >= 0]
        words = scopes.tokens.column(found, found + scopes.lengths[found])
        return words.take(pa.array(np.cumsum(places >= 0) - 1, mask=places < 0))
