"""One batch's trees, with everything that later stages read off them."""

from functools import cached_property

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events.attributes import attribute_channels, coordinations
from radevents.extractors.events.forest import Forest, SentenceFeatures
from radevents.extractors.events.tuples import ATTR, COS, VAL, walk
from radevents.learn.classifier import Classifier
from radevents.learn.ranges import group_index, spread
from radevents.text.trees import CHANGES

FAR = 7  # entities


class Analysis:
    """Entities and events are numbered in the order of the text. An event is one tuple of a tree."""

    def __init__(self, features: SentenceFeatures, forest: Forest, changes: Classifier) -> None:
        self.features, self.tokens, self.forest, self.tuples = features, features.tokens, forest, walk(forest)
        self.coordination = coordinations(self.tokens, forest, features.lexicons.coordinators)
        # For each entity, and one more that stands for none: its place in CHANGES, from 1.
        self.changes = np.zeros(len(forest.types) + 1, np.int64)
        cos = np.flatnonzero(forest.types == COS)
        scores = changes.scores(attribute_channels(features, forest, cos, self.coordination))
        self.changes[cos] = np.array([CHANGES.index(label) + 1 for label in changes.labels])[scores.argmax(axis=1)]

    def members(self, is_wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those members of events that are wanted entities, and each one's event."""
        is_kept = is_wanted[self.tuples.members]
        return self.tuples.members[is_kept], self.tuples.member_events[is_kept]

    @cached_property
    def _entity_at(self) -> np.ndarray:
        """For each token its entity, or -1."""
        positions, bounds = spread(*self.forest.spans)
        entities = np.full(len(self.tokens), -1)
        entities[positions] = group_index(bounds)
        return entities

    def over_entities(self, combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        """A value for each token, combined over each entity."""
        combined, places = np.zeros(len(self.forest.types) + 1, values.dtype), (values != 0).nonzero()[0]
        combine.at(combined, self._entity_at[places], values[places])
        return combined[:-1]

    def over_events(self, combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        """A value for each entity, combined over each event's anchor and members."""
        combined = values[self.tuples.anchors]
        combine.at(combined, self.tuples.member_events, values[self.tuples.members])
        return combined

    def gathered(self, combine: np.ufunc, stated: np.ndarray, is_kept: np.ndarray | bool = False) -> np.ndarray:
        """A value for each entity, such as a side, combined over each event. One that the parser left with no finding
        goes to the nearest in its sentence that lacks one, unless its entity keeps it. A diagnosis takes none that
        was not given to it."""
        forest, tuples = self.forest, self.tuples
        combined = self.over_events(combine, stated)
        is_attr, is_taken = self.is_attr, (forest.types == ATTR) | is_kept
        is_taken[tuples.members[is_attr[tuples.member_events]]] = True
        loose = np.flatnonzero((stated != 0) & ~is_taken)
        lacking = np.flatnonzero(is_attr & (combined == 0) & (tuples.dheads < 0))
        if len(loose) and len(lacking):
            anchors = tuples.anchors[lacking]
            after = np.searchsorted(anchors, loose)
            options = np.stack([np.maximum(after - 1, 0), np.minimum(after, len(anchors) - 1)])
            gaps = np.where(
                forest.sentences[anchors[options]] == forest.sentences[loose], abs(anchors[options] - loose), FAR
            )
            nearest, is_near = options[gaps.argmin(axis=0), np.arange(len(loose))], gaps.min(axis=0) < FAR
            combine.at(combined, lacking[nearest[is_near]], stated[loose[is_near]])
        return combined

    @cached_property
    def heads(self) -> np.ndarray:
        """For each event, the last token of its anchor."""
        return self.forest.spans.ends[self.tuples.anchors] - 1

    @cached_property
    def is_attr(self) -> np.ndarray:
        """For each event, whether an Attr anchors it."""
        return self.forest.types[self.tuples.anchors] == ATTR

    @cached_property
    def is_aspect(self) -> np.ndarray:
        """For each event, whether its anchor is no finding by itself: "size", "signal", or a masked word."""
        return self.features.is_class("aspect", "masked")[self.heads]

    @cached_property
    def subjects(self) -> np.ndarray:
        """The entity whose certainty is each event's. In "the heart size is not enlarged" it is the value."""
        types = self.forest.types
        values = self.over_events(np.maximum, np.where(types == VAL, np.arange(len(types)), -1))
        return np.where((~self.is_attr | self.is_aspect) & (values >= 0), values, self.tuples.anchors)

    @cached_property
    def parts(self) -> tuple[np.ndarray, Ranges]:
        """For each row of the table, its event and its own words. "Edema/pneumonia" is one event and two rows."""
        positions, bounds = spread(*self.forest.spans.take(self.tuples.anchors))
        events = group_index(bounds)
        is_word = ~(
            (self.tokens.equal_to("/") & ~self.features.is_phrase("compound"))[positions] & self.is_attr[events]
        )
        goes_on = np.append(is_word[1:] & is_word[:-1] & (events[1:] == events[:-1]), False)[: len(positions)]
        starts = is_word & ~np.roll(goes_on, 1)
        return events[starts], Ranges(positions[starts], positions[is_word & ~goes_on] + 1)

    def rows_at(self, spans: Ranges) -> np.ndarray:
        """For each span, the first row whose Attr it touches, else the first whose value it does, else -1."""
        (events, words), rows = self.parts, np.full(len(spans.firsts), -1)
        subjects = self.forest.spans.take(self.subjects[events])
        for ranges, is_eligible in ((subjects, np.ones(len(events), bool)), (words, self.is_attr[events])):
            eligible = np.flatnonzero(is_eligible)
            eligible = eligible[np.argsort(ranges.ends[eligible], kind="stable")]
            at = np.searchsorted(ranges.ends[eligible], spans.firsts, "right")
            touches = np.append(ranges.firsts[eligible], len(self.tokens))[at] < spans.ends
            rows[touches] = eligible[at[touches]]
        return rows
