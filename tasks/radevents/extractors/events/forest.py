"""Tag a batch's entities and link them into trees."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import repeat
from pathlib import Path
from typing import Self

import numba
import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events.lexicons import Lexicons
from radevents.learn.parser import Nodes, Parser
from radevents.learn.ranges import group_bounds, group_index, of_next, of_previous, spread
from radevents.learn.tagger import Column, Revision, Tagger, bio_tags
from radevents.learn.word_tables import Words
from radevents.text.tokens import Tokens

TEMPLATES = [
    f"h.type c.type {rest}".strip()
    for rest in (
        *("side", "distance", "side span", "side like_head like_child", "side types_between", "side marks_between"),
        *("side types_between marks_between", "side like_head marks_between", "distance marks_between"),
        *(f"side {role}.{trait}" for role in "hc" for trait in ("word", "opening", "before", "after", "class")),
        *("side h.word like_child", "side h.before h.after", "side c.before c.after", "side h.word c.word"),
        *("side h.before c.before", "side h.after c.after", "side h.class c.class", "side h.word types_between"),
        *("distance h.left h.right", "distance c.left c.right", "side c.left c.before", "side c.right c.after"),
        *("side h.left h.before like_head", "side h.right h.after like_head", "side c.far_left c.left c.right"),
        *("side c.far_right c.right c.left", "side h.far_left h.left h.right", "side h.far_right h.right h.left"),
        *("side like_head c.earlier", "side like_head c.later", "side c.before marks_between like_head"),
        *("side h.earlier h.word", "side h.later h.word", "side c.word c.earlier", "side c.word c.later"),
    )
]
GUIDED = ["distance c.guide", "h.type c.type distance c.guide", "h.type c.type distance h.guide"]
STEM_LENGTH = 5
NEIGHBOURS = ("left", "right", "far_left", "far_right", "earlier", "later")  # what _neighbours gives, before the marks
NEARBY = 5  # entities


@dataclass
class Forest:
    """Entities in the order of the text. A head is an entity's place here, or -1."""

    spans: Ranges
    types: np.ndarray  # places in the model's list of types
    sentences: np.ndarray
    heads: np.ndarray


class SentenceFeatures:
    """What the tagger and the parser see of a batch."""

    def __init__(self, tokens: Tokens, sentences: Ranges, lexicons: Lexicons, guide: "TreeModel | None" = None) -> None:
        """A guide is a model of another schema, whose reading is then among the features."""
        self.tokens, self.sentences, self.lexicons = tokens, sentences, lexicons
        self.breaks = np.zeros(len(tokens), bool)
        self.breaks[sentences.firsts] = True
        self.phrases, self.phrase_lengths = lexicons.phrases.find(tokens, self.breaks)
        self.classes = lexicons.classes_of(tokens)
        self.change_words = tokens.values_in(lexicons.change_words)
        self.guide_tags = self.guide_heads = None
        if guide:
            forest = guide.link(self, *guide.tag(self))
            positions, bounds = spread(*forest.spans)
            self.guide_tags, self.guide_heads = np.zeros(len(tokens), np.int64), np.full(len(tokens), -1)
            self.guide_tags[positions] = 2 * forest.types[group_index(bounds)] + 2
            self.guide_tags[forest.spans.firsts] -= 1
            self.guide_heads[positions] = np.where(forest.heads < 0, -1, forest.spans.ends[forest.heads] - 1)[
                group_index(bounds)
            ]

    @cached_property
    def stems(self) -> Words:
        """The first letters of each word."""
        return self.tokens.stems(STEM_LENGTH)

    def is_phrase(self, *names: str) -> np.ndarray:
        """For each token, whether it lies in a listed phrase of one of these classes."""
        return np.array([name in names for name in self.lexicons.phrases.names]).take(self.phrases)

    def is_class(self, *names: str) -> np.ndarray:
        """For each token, whether its word is of one of these classes."""
        return np.array([name in names for name in self.lexicons.class_names]).take(self.classes)

    def columns(self) -> tuple[dict[str, Column], np.ndarray, np.ndarray]:
        """For the tagger: the sentences' tokens end to end, their bounds, and each one's place in the batch."""
        positions, bounds = spread(*self.sentences)
        lexicons, forms, count = self.lexicons, self.tokens.forms, len(self.lexicons.class_names)
        ids, classes = self.tokens.ids.take(positions).astype(np.int64), self.classes.take(positions)
        before, after, edges = of_previous(classes), of_next(classes), np.zeros(len(positions), np.int64)
        before[bounds[:-1]] = after[bounds[1:] - 1] = 0
        edges[bounds[:-1]] += 1
        edges[bounds[1:] - 1] += 2
        is_joined = self.tokens.gaps.take(positions) == 0
        is_joined[bounds[:-1]] = False
        names, edge_names = tuple(lexicons.class_names), ("0", "1", "2", "3")
        columns = {
            "word": Column.of_lists(ids, forms, offsets=(-2, -1, 0, 1, 2)),
            "spelling": Column(ids, lambda word: affixes(forms[word]), words=forms),
            "class": Column.of_lists(classes, lexicons.class_names, offsets=(-2, -1, 0, 1, 2)),
            "class_pair": Column.of_lists(classes * count + after, _pairs(names, names), offsets=(-2, -1, 0, 1)),
            "classes_around": Column.of_lists(before * count + after, _pairs(names, names)),
            "phrase": Column.of_lists(
                (self.phrases * 2 + (self.phrase_lengths > 0)).take(positions),
                _pairs(tuple(lexicons.phrases.names), ("0", "1")),
                offsets=(-1, 0, 1),
            ),
            "edge": Column.of_lists(
                edges * count + classes, [edge for edge in edge_names for _ in names], _pairs(edge_names, names)
            ),
            "change_word": Column.of_lists(self.change_words.take(positions), lexicons.change_names, offsets=(0, 1)),
            "is_joined": Column.of_lists(is_joined, ("0", "1"), offsets=(0, 1)),
        }
        if self.guide_tags is not None:
            tags = self.guide_tags[positions]
            columns["guide"] = Column(tags, offsets=(-1, 0, 1))
            columns["guide_pair"] = Column(tags * 128 + np.where(edges & 1, 0, np.roll(tags, 1)), offsets=(0, 1))
            columns["guide_class"] = Column(tags * count + classes)
            pairs, which = np.unique(ids * np.int64(len(forms)) + np.roll(ids, 1), return_inverse=True)
            columns["word_pair"] = Column(
                which, lambda n: (f"{forms[pairs[n] % len(forms)]} {forms[pairs[n] // len(forms)]}",), (0, 1)
            )
        return columns, bounds, positions

    def nodes(self, spans: Ranges, types: np.ndarray, sentences: np.ndarray) -> Nodes:
        """For the parser: the entities, with their words and neighbours."""
        tokens, (firsts, ends) = self.tokens, spans
        codes = map(zlib.crc32, map(str.encode, tokens.forms, repeat("utf-8"), repeat("replace")))
        words = np.fromiter(codes, np.int64, len(tokens.forms)).take(tokens.ids)
        bounds = group_bounds(sentences, len(self.sentences.firsts))
        marks = tokens.values_in(self.lexicons.marks)
        *neighbours, between = _neighbours(bounds, types, firsts, ends, marks)
        traits = {
            "word": words[ends - 1],
            "opening": words[firsts],
            "class": self.classes[ends - 1],
            "before": np.where(firsts > self.sentences.firsts[sentences], words[firsts - 1], 0),
            "after": np.where(ends < self.sentences.ends[sentences], words[np.minimum(ends, len(words) - 1)], 0),
            **dict(zip(NEIGHBOURS, neighbours, strict=True)),
        }
        if self.guide_heads is not None:
            above = self.guide_heads[ends - 1]
            traits["guide"] = np.where(
                above < 0, 0, np.searchsorted(firsts, above, "right") - 1 - np.arange(len(types))
            )
        return Nodes(bounds, types, np.stack([firsts, ends], axis=1), between, traits)


def affixes(form: str) -> tuple[str, ...]:
    """How a word begins and ends, which tells the tagger about one that it has not seen."""
    return form[:STEM_LENGTH] + "-", "-" + form[-2:], "-" + form[-3:], "-" + form[-4:]


@cache
def _pairs(first: tuple[str, ...], second: tuple[str, ...]) -> Words:
    return Words(f"{one} {other}" for one in first for other in second)


@numba.njit(cache=True)
def _neighbours(
    bounds: np.ndarray, types: np.ndarray, firsts: np.ndarray, ends: np.ndarray, marks: np.ndarray
) -> np.ndarray:
    """For each entity: the types one and two places to each side, or -1; a bit for each type nearby on each side; and
    the marks between it and the entity before."""
    traits = np.zeros((len(NEIGHBOURS) + 1, len(types)), np.int64)
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        for at in range(start, end):
            for trait, step in enumerate((-1, 1, -2, 2)):
                traits[trait, at] = types[at + step] if start <= at + step < end else -1
            for other in range(max(start, at - NEARBY), min(end, at + NEARBY + 1)):
                if other != at:
                    traits[4 + (other > at), at] |= 1 << types[other]
            for token in range(ends[at - 1] if at > start else firsts[at], firsts[at]):
                traits[6, at] |= marks[token]
    return traits


@dataclass
class TreeModel:
    """It knows no schema, and learns whichever types its labels have."""

    types: Sequence[str]
    tagger: Tagger
    parser: Parser

    @classmethod
    def train(cls, features: SentenceFeatures, gold: Forest, types: Sequence[str]) -> Self:
        """On gold trees, whose types are places in this list."""
        columns, bounds, positions = features.columns()
        tags = np.array(bio_tags(len(features.tokens), zip(*gold.spans, np.array(types)[gold.types], strict=True)))
        tagger = Tagger.train(columns, bounds, tags[positions].tolist(), l1=0.2, l2=0.3)
        nodes = features.nodes(gold.spans, gold.types, gold.sentences)
        return cls(
            types, tagger, Parser.train(nodes, gold.heads, TEMPLATES + GUIDED * ("guide" in nodes.traits), l2=2.0)
        )

    def tag(
        self, features: SentenceFeatures, fixed: np.ndarray | None = None, revise: Revision | None = None
    ) -> tuple[Ranges, np.ndarray]:
        """The entities and their types. A token with a fixed tag of 0 or more keeps it."""
        columns, bounds, positions = features.columns()
        starts, ends, names = self.tagger.spans(columns, bounds, None if fixed is None else fixed[positions], revise)
        order = np.argsort(self.types)
        return Ranges(positions[starts], positions[ends - 1] + 1), order[
            np.searchsorted(self.types, names, sorter=order)
        ]

    def link(self, features: SentenceFeatures, spans: Ranges, types: np.ndarray) -> Forest:
        """Give each entity its head."""
        sentences = np.searchsorted(features.sentences.firsts, spans.firsts, "right") - 1
        return Forest(spans, types, sentences, self.parser.apply(features.nodes(spans, types, sentences)))

    def save(self, folder: Path) -> None:
        """Write the tagger and the parser."""
        (folder / "types.json").write_text(json.dumps(list(self.types)), encoding="utf-8")
        self.tagger.save(folder / "events")
        self.parser.save(folder / "events_arcs")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        types = json.loads((folder / "types.json").read_text(encoding="utf-8"))
        return cls(types, Tagger.load(folder / "events"), Parser.load(folder / "events_arcs"))
