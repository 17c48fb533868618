"""Certainty, temporality and experiencer of mentions: three classifiers over the cues on each side, and the tree."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numba
import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Ranges
from radevents.learn.classifier import Channel, Classifier
from radevents.learn.ranges import spread
from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Gap, Shape, Tokens
from radevents.text.trees import CERTAINTIES, EXPERIENCERS, TEMPORALITIES

SCALES = tuple(tuple(scale.values()) for scale in (CERTAINTIES, TEMPORALITIES, EXPERIENCERS))
FARTHEST = 60  # tokens
# What _look finds on one side of a mention.
SEEN = ("near", "near_2", "near_3", "cue", "cue_2", "links", "distance", "time", "time_links", "person", "place")
TEMPLATES = (
    *("l.cue", "l.cue l.links", "l.cue l.distance", "l.cue l.cue_2", "l.cue l.cue_2 l.distance", "l.cue l.near"),
    *("l.near l.near_2", "l.near l.near_2 l.near_3", "l.near r.near", "l.cue r.near", "l.cue l.near r.near"),
    *("r.cue", "r.cue r.links", "r.cue r.distance", "r.cue r.cue_2", "r.near r.near_2", "r.near r.near_2 r.near_3"),
    *("l.cue r.cue", "l.cue r.links", "l.cue r.near r.near_2", "r.cue r.links r.distance r.is_last", "r.cue r.is_last"),
    *("l.time", "l.time l.time_links", "l.time l.cue", "r.time r.time_links", "l.person", "r.person r.distance"),
    *("l.cue l.links_end", "l.cue l.links_end l.has_comma", "l.time l.time_links_end", "r.cue r.links_end"),
    *("inside", "l.cue l.has_verb", "l.cue l.has_comma l.has_or", "l.cue l.has_and", "l.cue l.has_with"),
    *("l.cue l.has_comma r.has_or", "l.has_or r.has_or l.cue", "r.cue r.has_comma", "r.cue r.has_verb r.has_with"),
)


class Cues(Lexicon):
    """Classes of four roles: cues of certainty, of time and of person, and links that carry or end their scope."""

    def __init__(self, source: Mapping[str, Mapping[str, str]]) -> None:
        roles = ("certainty", "time", "person", "links")
        super().__init__({name: words for role in roles for name, words in source[role].items()})
        self.roles = np.array([-1, *(n for n, role in enumerate(roles) for _ in source[role])])
        self.links = list(source["links"])
        self.bits = np.array([1 << self.links.index(name) if name in self.links else 0 for name in self.names])
        self.ending = sum(1 << self.links.index(name) for name in ("verb", "there", "with", "colon"))

    def among(self, classes: np.ndarray, names: Sequence[str]) -> np.ndarray:
        return np.array([name in names for name in self.names]).take(classes)


def list_openers(tokens: Tokens, sentences: Ranges) -> np.ndarray:
    return np.flatnonzero(tokens.equal_to(":")[sentences.ends - 1] & tokens.equal_to("following")[sentences.ends - 2])


class Scopes:
    """The cues of a batch, and those around each mention."""

    def __init__(self, tokens: Tokens, sentences: Ranges, cues: Cues, headings: np.ndarray | None = None) -> None:
        self.tokens, self.sentences, self.cues = tokens, sentences, cues
        self.headings = np.zeros(len(sentences.firsts), np.int64) if headings is None else headings
        self.is_inside = np.zeros(len(tokens), bool)
        self.is_inside[spread(*sentences)[0]] = True
        self.breaks = breaks = ~self.is_inside
        breaks[sentences.firsts] = True
        classes, self.lengths = cues.find(tokens, breaks)
        is_month = (
            tokens.equal_to("may")
            & (tokens.shapes == Shape.TITLE)
            & (~breaks | (np.roll(tokens.shapes, -1) == Shape.NUMBER))
        )
        self.classes = np.where((self.lengths > 0) & ~is_month, classes, 0)

    def _list_starts(self) -> np.ndarray:
        """For a sentence's first token, where its scope starts. List items are read with "none of the following:"."""
        starts, (firsts, ends) = np.arange(len(self.tokens)), self.sentences
        for opener in list_openers(self.tokens, self.sentences).tolist():
            item = opener + 1
            while (
                item < len(firsts)
                and 0 < firsts[item] - ends[item - 1] <= 2
                and self.tokens.gaps[ends[item - 1]] == Gap.LINE
            ):
                starts[firsts[item]], item = firsts[opener], item + 1
        return starts

    def around(self, mentions: Ranges) -> dict[str, np.ndarray]:
        firsts, ends = (np.ascontiguousarray(part, np.int64) for part in mentions)
        holders = np.maximum(np.searchsorted(self.sentences.firsts, firsts, "right") - 1, 0)
        own = self.sentences.take(holders)
        own = own._replace(firsts=self._list_starts()[own.firsts])
        seen = {"heading": self.headings[holders]}
        for side, starts, stops, step in (("l", firsts - 1, own.firsts - 1, -1), ("r", ends, own.ends, 1)):
            found = _look(self.classes, self.lengths, self.cues.roles, self.cues.bits, starts, stops, step)
            seen |= {f"{side}.{name}": values for name, values in zip(SEEN, found, strict=True)}
            for name in ("verb", "comma", "or", "and", "with"):
                seen[f"{side}.has_{name}"] = seen[f"{side}.links"] >> self.cues.links.index(name) & 1
            for name in ("links", "time_links"):
                seen[f"{side}.{name}_end"] = seen[f"{side}.{name}"] & self.cues.ending > 0
        place = seen["r.place"]
        seen["r.is_last"] = (place >= 0) & (place + self.lengths[place] + 1 >= own.ends)
        inside = _look(self.classes, self.lengths, self.cues.roles, self.cues.bits, firsts, ends, 1)
        seen["inside"], seen["inside.place"] = inside[SEEN.index("cue")], inside[SEEN.index("place")]
        seen["l.limit"], seen["r.limit"] = own
        return seen

    def channels(
        self, mentions: Ranges, seen: Mapping[str, np.ndarray], tree: Mapping[str, np.ndarray]
    ) -> dict[str, Channel]:
        ids, forms, (firsts, ends) = self.tokens.ids, self.tokens.forms, mentions
        traits = {**seen, **tree}
        codes = np.zeros((len(TEMPLATES) + len(TREE_TEMPLATES) * bool(tree), len(firsts)), np.int64)
        for number, (code, template) in enumerate(zip(codes, (*TEMPLATES, *TREE_TEMPLATES), strict=False)):
            code += number
            for place, name in enumerate(template.split()):
                code += np.left_shift(traits[name], 8 + 12 * place, dtype=np.int64)
        if tree:
            codes[len(TEMPLATES) :, tree["has_tree"] == 0] = -1
        cue = np.maximum(seen["l.place"], 0)
        return {
            "scope": Channel.of_codes(codes.T),
            "left": Channel(
                ids, forms, np.maximum(firsts - 3, seen["l.limit"]), np.maximum(firsts, seen["l.limit"]), 2, 0.6
            ),
            "right": Channel(ids, forms, ends, np.maximum(ends, np.minimum(ends + 3, seen["r.limit"])), 2, 0.6),
            "own": Channel(ids, forms, firsts, ends, weight=0.3),
            "cue": Channel(ids, forms, cue, np.where(seen["l.place"] >= 0, cue + self.lengths[cue], cue), 2, 0.6),
        }


TREE_TEMPLATES = (
    *(
        "negation",
        "negation change",
        "negation l.cue",
        "negation r.cue",
        "dhead",
        "dhead coordinator",
        "dhead negation",
    ),
    *("dhead l.cue", "dhead r.cue", "coordinator negation", "change", "l.cue attrs_since_cue", "r.cue attrs_until_cue"),
    *("l.cue attrs_since_cue coordinator", "l.cue coordinator", "l.cue dhead negation attrs_since_cue"),
)


class Assessment(NamedTuple):
    certainty: np.ndarray
    temporality: np.ndarray
    experiencer: np.ndarray

    def in_words(self) -> dict[str, pa.Array]:
        return {
            name: pa.array(scale).take(places) for name, scale, places in zip(self._fields, SCALES, self, strict=True)
        }


def train_certainty(channels: Mapping[str, Channel], gold: Assessment) -> Classifier:
    return Classifier.side_by_side([Classifier.train(channels, labels.tolist(), strength=0.2) for labels in gold])


def read_scores(classifier: Classifier, channels: Mapping[str, Channel]) -> Assessment:
    """Each answer as its place on its scale."""
    scores = classifier.scores(channels)
    return Assessment(
        *(scores[:, [classifier.labels.index(label) for label in scale]].argmax(axis=1) for scale in SCALES)
    )


@numba.njit(cache=True)
def _look(
    classes: np.ndarray,
    lengths: np.ndarray,
    roles: np.ndarray,
    bits: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    step: int,
) -> np.ndarray:
    """Outwards from each mention: the three nearest classes; the two nearest cues of certainty, with the links and the
    distance up to the first; the nearest cue of time, with its links; that of person; and the first cue's place."""
    found = np.zeros((len(SEEN), len(starts)), np.int64)
    for mention in range(len(starts)):
        near = cues = links = 0
        found[10, mention] = -1
        for distance in range(min(FARTHEST, (stops[mention] - starts[mention]) * step)):
            at = starts[mention] + distance * step
            own = classes[at]
            if not own:
                continue
            if near < 3:
                found[near, mention], near = own, near + 1
            if roles[own] == 0 and cues < 2:
                found[3 + cues, mention], cues = own, cues + 1
                if cues == 1:
                    gap = max(0, distance - (lengths[at] - 1) * (step < 0))
                    found[6, mention], found[10, mention] = gap if gap < 3 else min(2 + gap // 3, 6), at
            elif roles[own] == 1 and not found[7, mention]:
                found[7, mention], found[8, mention] = own, links
            elif roles[own] == 2 and not found[9, mention]:
                found[9, mention] = own
            links |= bits[own]
            if not cues:
                found[5, mention] = links
    return found
