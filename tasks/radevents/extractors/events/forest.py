"""Tag a batch's entities and link them into trees."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events.lexicons import Lexicons
from radevents.learn.parser import Nodes, Parser
from radevents.learn.ranges import group_bounds, group_index, spread
from radevents.learn.tagger import Column, Revision, Tagger, bio_tags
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
        self.classes = np.fromiter(map(lexicons.class_of, tokens.forms), np.int64, len(tokens.forms))[tokens.ids]
        self.change_words = tokens.look_up(lexicons.change_words)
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

    def is_phrase(self, *names: str) -> np.ndarray:
        """For each token, whether it lies in a listed phrase of one of these classes."""
        return np.array([name in names for name in self.lexicons.phrases.names])[self.phrases]

    def is_class(self, *names: str) -> np.ndarray:
        """For each token, whether its word is of one of these classes."""
        return np.array([name in names for name in self.lexicons.class_names])[self.classes]

    def columns(self) -> tuple[dict[str, Column], np.ndarray, np.ndarray]:
        """For the tagger: the sentences' tokens end to end, their bounds, and each one's place in the batch."""
        positions, bounds = spread(*self.sentences)
        forms, names, phrases = self.tokens.forms, self.lexicons.class_names, self.lexicons.phrases.names
        ids, classes = self.tokens.ids[positions], self.classes[positions]
        edges = np.zeros(len(positions), np.int64)
        edges[bounds[:-1]] += 1
        edges[bounds[1:] - 1] += 2
        before, after = np.where(edges & 1, 0, np.roll(classes, 1)), np.where(edges & 2, 0, np.roll(classes, -1))
        count = len(names)

        def spelling(word: int) -> tuple[str, ...]:
            form = forms[word]
            return form[:5] + "-", "-" + form[-2:], "-" + form[-3:], "-" + form[-4:]

        def two(pair: int) -> tuple[str]:
            return (f"{names[pair // count]} {names[pair % count]}",)

        columns = {
            "word": Column(ids, lambda word: (forms[word],), (-2, -1, 0, 1, 2)),
            "spelling": Column(ids, spelling),
            "class": Column(classes, lambda n: (names[n],), (-2, -1, 0, 1, 2)),
            "class_pair": Column(classes * count + after, two, (-2, -1, 0, 1)),
            "classes_around": Column(before * count + after, two),
            "phrase": Column(
                (self.phrases * 2 + (self.phrase_lengths > 0))[positions],
                lambda n: (f"{phrases[n // 2]} {n % 2}",),
                (-1, 0, 1),
            ),
            "edge": Column(edges * count + classes, lambda n: (f"{n // count}", f"{n // count} {names[n % count]}")),
            "change_word": Column(self.change_words[positions], lambda n: (self.lexicons.change_names[n],), (0, 1)),
            "is_joined": Column(self.tokens.gaps[positions] == 0, offsets=(0, 1)),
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
        words = np.array([zlib.crc32(form.encode("utf-8", "replace")) for form in tokens.forms], np.int64)[tokens.ids]
        bounds = group_bounds(sentences, len(self.sentences.firsts))
        at = np.arange(len(types))
        first_node, end_node = bounds[sentences], bounds[sentences + 1]

        def neighbour(step: int) -> np.ndarray:
            return np.where((first_node <= at + step) & (at + step < end_node), np.roll(types, -step), -1)

        def bits_between(values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
            """For each range, the union of its positions' bits."""
            union = np.zeros(len(lows), np.int64)
            for bit in range(int(values.max(initial=0)).bit_length()):
                counts = np.append(0, np.cumsum(values >> bit & 1))
                union |= (counts[highs] > counts[lows]).astype(np.int64) << bit
            return union

        marks = tokens.look_up(self.lexicons.marks)
        gaps, gap_bounds = spread(np.where(at > first_node, np.roll(ends, 1), firsts), firsts)
        between = np.zeros(len(types), np.int64)
        np.bitwise_or.at(between, group_index(gap_bounds), marks[gaps])
        traits = {
            "word": words[ends - 1],
            "opening": words[firsts],
            "class": self.classes[ends - 1],
            "before": np.where(firsts > self.sentences.firsts[sentences], words[firsts - 1], 0),
            "after": np.where(ends < self.sentences.ends[sentences], words[np.minimum(ends, len(words) - 1)], 0),
            **{
                name: neighbour(step) for name, step in (("left", -1), ("right", 1), ("far_left", -2), ("far_right", 2))
            },
            "earlier": bits_between(1 << types, np.maximum(first_node, at - 5), at),
            "later": bits_between(1 << types, at + 1, np.minimum(end_node, at + 6)),
        }
        if self.guide_heads is not None:
            above = self.guide_heads[ends - 1]
            traits["guide"] = np.where(above < 0, 0, np.searchsorted(firsts, above, "right") - 1 - at)
        return Nodes(bounds, types, np.stack([firsts, ends], axis=1), between, traits)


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
