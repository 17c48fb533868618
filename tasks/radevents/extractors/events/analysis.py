"""One batch's trees, with everything that later stages read off them."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Ranges
from radevents.extractors.events.attributes import attribute_channels, coordinations
from radevents.extractors.events.certainty import Scopes
from radevents.extractors.events.forest import Forest
from radevents.extractors.events.tuples import ATTR, COS, REF, VAL, walk
from radevents.learn.classifier import Classifier
from radevents.learn.ranges import group_bounds, group_index, spread
from radevents.text.tokens import Tokens
from radevents.text.trees import CHANGES

FAR = 7  # entities


class Analysis:
    def __init__(self, tokens: Tokens, forest: Forest, coordinators: Mapping[str, str], changes: Classifier) -> None:
        self.tokens, self.forest, self.tuples = tokens, forest, walk(forest)
        self.coordination = coordinations(tokens, forest, coordinators)
        # For each entity, and one more that stands for none: its place in CHANGES, from 1.
        self.changes = np.zeros(len(forest.types) + 1, np.int64)
        cos = np.flatnonzero(forest.types == COS)
        scores = changes.scores(attribute_channels(tokens, forest, cos, self.coordination))
        self.changes[cos] = np.array([CHANGES.index(label) + 1 for label in changes.labels])[scores.argmax(axis=1)]

    @cached_property
    def texts(self) -> pa.Array:
        return self.tokens.column(*self.forest.spans)

    def text_of(self, entities: np.ndarray) -> pa.Array:
        return self.texts.take(pa.array(entities, mask=entities < 0))

    def joined(self, is_wanted: np.ndarray) -> pa.Array:
        """For each event, the words of those of its members that are wanted."""
        members, events = self.tuples.members, self.tuples.member_events
        bounds = group_bounds(events[is_wanted[members]], len(self.tuples.anchors)).astype(np.int32)
        lists = pa.ListArray.from_arrays(
            bounds, self.texts.take(members[is_wanted[members]]), mask=pa.array(np.diff(bounds) == 0)
        )
        return pc.binary_join(lists, " ")

    def over_entities(self, combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        """A value for each token, combined over each entity."""
        positions, bounds = spread(*self.forest.spans)
        found = np.zeros(len(bounds) - 1, values.dtype)
        is_set = values[positions] != 0
        combine.at(found, group_index(bounds)[is_set], values[positions[is_set]])
        return found

    def over_events(self, combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        """A value for each entity, combined over each event's anchor and members."""
        found = values[self.tuples.anchors]
        combine.at(found, self.tuples.member_events, values[self.tuples.members])
        return found

    def gathered(self, combine: np.ufunc, values: np.ndarray, kind: int) -> np.ndarray:
        """A value for each token, such as a side, combined over each event. One that the parser left with no finding
        goes to the nearest in its sentence that lacks one. A diagnosis takes none that was not given to it."""
        forest, tuples = self.forest, self.tuples
        own = self.over_entities(combine, values) * ((forest.types == REF) == (kind == REF))
        found = self.over_events(combine, own)
        is_attr = forest.types[tuples.anchors] == ATTR
        is_taken = forest.types == ATTR
        is_taken[tuples.members[is_attr[tuples.member_events]]] = True
        loose = np.flatnonzero((own != 0) & ~is_taken)
        lacking = np.flatnonzero(is_attr & (found == 0) & (tuples.dheads < 0))
        if len(loose) and len(lacking):
            anchors = tuples.anchors[lacking]
            after = np.searchsorted(anchors, loose)
            options = np.stack([np.maximum(after - 1, 0), np.minimum(after, len(anchors) - 1)])
            gaps = np.where(
                forest.sentences[anchors[options]] == forest.sentences[loose], abs(anchors[options] - loose), FAR
            )
            nearest, is_near = options[gaps.argmin(axis=0), np.arange(len(loose))], gaps.min(axis=0) < FAR
            combine.at(found, lacking[nearest[is_near]], own[loose[is_near]])
        return found

    def subjects(self, is_aspect: np.ndarray) -> np.ndarray:
        """The entity whose certainty is each event's. In "the heart size is not enlarged" it is the value."""
        anchors, types = self.tuples.anchors, self.forest.types
        is_neutral = (types[anchors] != ATTR) | is_aspect[self.forest.spans.ends[anchors] - 1]
        values = self.over_events(np.maximum, np.where(types == VAL, np.arange(len(types)), -1))
        return np.where(is_neutral & (values >= 0), values, anchors)

    def tree_traits(
        self, scopes: Scopes, subjects: np.ndarray, seen: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """What the certainty model sees of each event's tree."""
        tuples, spans = self.tuples, self.forest.spans
        is_cue = scopes.cues.roles[scopes.classes] == 0
        cues = np.append(self.over_entities(np.maximum, np.where(is_cue, scopes.classes, 0)) + 1, 0)
        attrs = spans.firsts[self.forest.types == ATTR]
        firsts, ends = spans.take(subjects)

        # An item of a list, whose negation stands in the line that opens it.
        sentence_firsts = scopes.sentences.firsts[self.forest.sentences[subjects]]
        is_listed = scopes.cues.among(seen["l.cue"], ["no"]) & (seen["l.place"] < sentence_firsts)

        def attrs_in(places: Ranges) -> np.ndarray:
            return np.clip(np.searchsorted(attrs, places.ends) - np.searchsorted(attrs, places.firsts), 0, 2)

        return {
            "has_tree": np.ones(len(subjects), np.int64),
            "negation": np.where(
                tuples.cos_negations >= 0, 2, (tuples.negations >= 0) | tuples.is_denied[subjects] | is_listed
            ),
            "change": self.changes[tuples.cos],
            "dhead": cues[tuples.dheads],
            "coordinator": np.append(self.coordination, 0)[tuples.coordinators],
            "attrs_since_cue": attrs_in(Ranges(np.where(seen["l.place"] < 0, firsts, seen["l.place"]), firsts)),
            "attrs_until_cue": attrs_in(Ranges(ends, seen["r.place"])),
        }
