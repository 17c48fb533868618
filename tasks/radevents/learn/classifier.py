"""A maximum-entropy classifier over n-grams: trained by scikit-learn, and applied in one compiled loop."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple, Self

import numba
import numpy as np

from radevents.learn.ranges import bounds_of, spread
from radevents.learn.weights import load_weights, save_weights
from radevents.learn.word_tables import WordTable

WORD_BITS = 21  # three words fit one 64-bit key
BLOCK = 64  # items that are scored together, so that their n-grams stay in the processor's cache
SCATTER = 0x2545F4914F6CDD1D  # odd, so that multiplying by it mixes a key into the high bits


class Channel(NamedTuple):
    """For each item, a run of symbols, words[ids[start:end]], whose n-grams are features. An empty word is skipped."""

    ids: np.ndarray
    words: Sequence[str]
    starts: np.ndarray
    ends: np.ndarray
    longest: int = 1  # at most 3
    weight: float = 1.0  # a heavier channel is regularised less

    @classmethod
    def of_lists(cls, items: Iterable[Sequence[str]], longest: int = 1, weight: float = 1.0) -> Self:
        """From a list of words for each item."""
        items = list(items)
        flat = list(chain.from_iterable(items))
        words = dict(zip(dict.fromkeys(flat), count()))
        ids = np.fromiter(map(words.__getitem__, flat), np.int32, len(flat))
        bounds = bounds_of(np.array([len(item) for item in items], np.int64))
        return cls(ids, list(words), bounds[:-1], bounds[1:], longest, weight)

    @classmethod
    def of_values(cls, ids: np.ndarray, words: Sequence[str], weight: float = 1.0) -> Self:
        """From one word for each item."""
        bounds = np.arange(len(ids) + 1)
        return cls(ids, words, bounds[:-1], bounds[1:], 1, weight)

    @classmethod
    def of_codes(cls, codes: np.ndarray, weight: float = 1.0) -> Self:
        """From [item, feature], any whole numbers, which are hashed. One below 0 is no feature."""
        bounds = np.arange(len(codes) + 1) * codes.shape[1]
        return cls(_hash_codes(codes), (), bounds[:-1], bounds[1:], 1, weight)

    @classmethod
    def of_templates(cls, traits: Mapping[str, np.ndarray], templates: Sequence[str]) -> Self:
        """A hashed feature for each template, which names some traits. A trait below 0 gives it no feature."""
        names = list(dict.fromkeys(name for template in templates for name in template.split()))
        slots = [[names.index(name) for name in template.split()] for template in templates]
        values = np.stack([traits[name] for name in names], axis=1, dtype=np.int64)
        ids = _hash_templates(values, np.concatenate(slots), bounds_of(np.array([len(row) for row in slots])))
        bounds = np.arange(len(values) + 1) * len(templates)
        return cls(ids, (), bounds[:-1], bounds[1:])

    @classmethod
    def concatenate(cls, channels: Sequence[Self]) -> Self:
        """The items of several channels of one kind, one after another."""
        word_shifts = bounds_of(np.array([len(channel.words) for channel in channels]))
        id_shifts = bounds_of(np.array([len(channel.ids) for channel in channels]))
        return channels[0]._replace(
            ids=np.concatenate([channel.ids + word_shifts[n] for n, channel in enumerate(channels)]),
            words=[word for channel in channels for word in channel.words],
            starts=np.concatenate([channel.starts + id_shifts[n] for n, channel in enumerate(channels)]),
            ends=np.concatenate([channel.ends + id_shifts[n] for n, channel in enumerate(channels)]),
        )

    def pooled(self, bounds: np.ndarray) -> Self:
        """Join the items from each bound to the next into one."""
        if len(bounds) == len(self.starts) + 1 and (np.diff(bounds) == 1).all():
            return self
        positions, places = spread(self.starts, self.ends)
        return self._replace(ids=self.ids[positions], starts=places[bounds[:-1]], ends=places[bounds[1:]])

    def take(self, items: np.ndarray) -> Self:
        """Some of the items."""
        return self._replace(starts=self.starts[items], ends=self.ends[items])

    def numbered(self, vocabulary: WordTable) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
        """As the compiled loops take it: with the vocabulary's number for each word, or 0."""
        starts, ends = (np.ascontiguousarray(part, np.int64) for part in (self.starts, self.ends))
        return self.ids.astype(np.int32, copy=False), vocabulary.of(self.words), starts, ends, self.longest


Channels = Mapping[str, Channel]


@dataclass
class Classifier:
    """Weights for the n-grams of named channels."""

    labels: list[str]
    vocabularies: dict[str, dict[str, int]]  # channel -> word -> its number, from 1
    keys: dict[str, np.ndarray]  # channel -> the n-grams kept, ascending
    weights: dict[str, np.ndarray]  # channel -> [n-gram, label]
    bias: np.ndarray

    @classmethod
    def train(
        cls,
        channels: Channels,
        labels: Sequence[str | None],
        *,
        top: int | None = None,
        rarest: int = 2,
        strength: float = 1.0,
        negative: str | None = None,
        k: float | None = None,
        is_balanced: bool = False,
    ) -> Self:
        """Keep the top features by chi-square. With k, keep k times as many negative items as others.

        An item with no label teaches nothing, but its features are kept.
        """
        from scipy import sparse
        from sklearn.feature_selection import chi2
        from sklearn.linear_model import LogisticRegression

        target = np.array([label or "" for label in labels])
        vocabularies, keys, blocks = {}, {}, []
        for name, channel in channels.items():
            vocabularies[name] = {"": -1, **{word: n for n, word in enumerate(sorted(set(channel.words) - {""}), 1)}}
            items, grams = _ngrams(*channel.numbered(WordTable(vocabularies[name])))
            keys[name], columns = np.unique(grams, return_inverse=True)
            counts = sparse.csr_matrix((np.ones(len(items)), (items, columns)), (len(target), len(keys[name])))
            blocks.append(counts.sign())
        sample = _balance(target, negative, k)
        matrix, target = sparse.hstack(blocks, "csr")[sample], target[sample]
        kept = np.flatnonzero(matrix.getnnz(axis=0) >= rarest)
        matrix, target = matrix[target != ""], target[target != ""]
        if top and top < len(kept):
            kept = np.sort(kept[np.argsort(-np.nan_to_num(chi2(matrix[:, kept], target)[0]), kind="stable")[:top]])
        sizes = [len(grams) for grams in keys.values()]
        scale = np.repeat([channel.weight for channel in channels.values()], sizes)[kept]
        model = LogisticRegression(C=strength, max_iter=500, class_weight="balanced" if is_balanced else None)
        model.fit(matrix[:, kept] @ sparse.diags(scale), target)
        learned, bias = (model.coef_ * scale).T, model.intercept_
        if len(model.classes_) == 2:
            learned, bias = np.hstack([0 * learned, learned]), np.array([0, bias[0]])
        weights = {}
        for name, first, size in zip(channels, bounds_of(np.array(sizes)), sizes, strict=False):
            in_channel = (first <= kept) & (kept < first + size)
            keys[name], weights[name] = (
                keys[name][kept[in_channel] - first],
                learned[in_channel].astype(np.float32, "C"),
            )
            used = set(np.concatenate([(keys[name] >> WORD_BITS * n) % (1 << WORD_BITS) for n in range(3)]).tolist())
            vocabularies[name] = {word: n for word, n in vocabularies[name].items() if n in used or n < 0}
        return cls(model.classes_.tolist(), vocabularies, keys, weights, bias)

    @classmethod
    def side_by_side(cls, classifiers: Sequence[Self]) -> Self:
        """One that scores the labels of several in one pass. A channel that two have must have held the same items."""
        keys = {name: kept for classifier in classifiers for name, kept in classifier.keys.items()}
        vocabularies = {name: words for classifier in classifiers for name, words in classifier.vocabularies.items()}
        weights = {
            name: np.hstack(
                [c.weights.get(name, np.zeros((len(kept), len(c.labels)), np.float32)) for c in classifiers]
            )
            for name, kept in keys.items()
        }
        labels, bias = [label for c in classifiers for label in c.labels], np.concatenate([c.bias for c in classifiers])
        return cls(labels, vocabularies, keys, weights, bias)

    @cached_property
    def _slots(self) -> dict[str, np.ndarray]:
        return {name: _hash_table(keys) for name, keys in self.keys.items()}

    @cached_property
    def _tables(self) -> dict[str, WordTable]:
        return {name: WordTable(vocabulary) for name, vocabulary in self.vocabularies.items()}

    def scores(self, channels: Channels) -> np.ndarray:
        """Log odds as [item, label], up to a constant for each item."""
        scores = np.tile(self.bias.astype(np.float32), (len(next(iter(channels.values())).starts), 1))
        for name, channel in channels.items():
            numbered = channel.numbered(self._tables[name])
            _add_weights(scores, numbered, self._slots[name], self.keys[name], self.weights[name])
        return scores

    def probabilities(self, channels: Channels) -> np.ndarray:
        """As [item, label]."""
        return softmax(self.scores(channels).astype(float))

    def apply(self, channels: Channels) -> np.ndarray:
        """The most probable label of each item."""
        return np.array(self.labels)[self.scores(channels).argmax(axis=1)]

    def save(self, stem: Path) -> None:
        """Write the .json and .npz files of this stem."""
        arrays = {f"{part}.{n}": array for part in ("keys", "weights") for n, array in getattr(self, part).items()}
        save_weights(stem, {"labels": self.labels, "vocabularies": self.vocabularies}, {"bias": self.bias, **arrays})

    @classmethod
    def load(cls, stem: Path) -> Self:
        """Read what `save` wrote."""
        names, arrays = load_weights(stem)
        keys, weights = ({n: arrays[f"{part}.{n}"] for n in names["vocabularies"]} for part in ("keys", "weights"))
        return cls(names["labels"], names["vocabularies"], keys, weights, arrays["bias"])


def softmax(scores: np.ndarray) -> np.ndarray:
    """From log odds as [item, label], probabilities."""
    by_label = np.ascontiguousarray(scores.T)  # NumPy reduces long rows much faster than short ones
    odds = np.exp(by_label - by_label.max(axis=0))
    return (odds / odds.sum(axis=0)).T


def _balance(target: np.ndarray, negative: str | None, k: float | None) -> np.ndarray:
    if k is None:
        return np.arange(len(target))
    positives = np.flatnonzero(target != negative)
    negatives = np.random.default_rng(0).permutation(np.flatnonzero(target == negative))
    return np.concatenate([positives, negatives[: round(k * len(positives))]])


@numba.njit(cache=True)
def _ngrams(
    ids: np.ndarray, known: np.ndarray, starts: np.ndarray, ends: np.ndarray, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    """The item and the key of each n-gram of known words."""
    size = 0
    for item in range(len(starts)):
        size += longest * (ends[item] - starts[item])
    items, keys, filled = np.empty(size, np.int32), np.empty(size, np.int64), 0
    for item in range(len(starts)):
        last = before_last = np.int64(0)
        for position in range(starts[item], ends[item]):
            word = np.int64(known[ids[position]]) if len(known) else np.int64(ids[position])
            if word < 0:
                continue
            if word:
                items[filled], keys[filled], filled = item, word, filled + 1
                if last and longest > 1:
                    pair = word | last << WORD_BITS
                    items[filled], keys[filled], filled = item, pair, filled + 1
                    if before_last and longest > 2:
                        items[filled], keys[filled], filled = item, pair | before_last << 2 * WORD_BITS, filled + 1
            last, before_last = word, last
    return items[:filled], keys[:filled]


@numba.njit(cache=True)
def _hash_codes(codes: np.ndarray) -> np.ndarray:
    ids = np.empty(codes.size, np.int32)
    for item in range(codes.shape[0]):
        for feature in range(codes.shape[1]):
            code = codes[item, feature]
            ids[item * codes.shape[1] + feature] = code * SCATTER >> 40 & (1 << WORD_BITS) - 1 if code >= 0 else -1
    return ids


@numba.njit(cache=True)
def _hash_templates(values: np.ndarray, slots: np.ndarray, slot_bounds: np.ndarray) -> np.ndarray:
    templates = len(slot_bounds) - 1
    ids = np.empty(len(values) * templates, np.int32)
    for item in range(len(values)):
        for template in range(templates):
            code, is_missing = (template + 1) * SCATTER, False
            for slot in range(slot_bounds[template], slot_bounds[template + 1]):
                value = values[item, np.uint64(slots[np.uint64(slot)])]
                code, is_missing = (code + value) * SCATTER, is_missing | (value < 0)
            ids[item * templates + template] = 0 if is_missing else code >> 40 & (1 << WORD_BITS) - 1
    return ids


@numba.njit(cache=True)
def _hash_table(keys: np.ndarray) -> np.ndarray:
    """The row of each key, at the slot that it hashes to or the next free one."""
    size = 4
    while size < 4 * len(keys):
        size *= 2
    slots = np.full(size, -1, np.int32)
    for row in range(len(keys)):
        slot = keys[row] * SCATTER >> 40 & size - 1
        while slots[slot] >= 0:
            slot = slot + 1 & size - 1
        slots[slot] = row
    return slots


@numba.njit(cache=True)
def _add_weights(scores: np.ndarray, numbered: tuple, slots: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> None:
    """Count each n-gram once for each item, as training did."""
    ids, known, starts, ends, longest = numbered
    last_item, mask = np.full(len(keys), -1, np.int32), len(slots) - 1
    for first in range(0, len(starts), BLOCK):
        items, grams = _ngrams(ids, known, starts[first : first + BLOCK], ends[first : first + BLOCK], longest)
        rows = np.empty(len(grams), np.int32)
        for at in range(len(grams)):  # in a loop of its own, so that many reads of memory are under way at once
            rows[at] = slots[np.uint64(grams[at] * SCATTER >> 40 & mask)]
        for at in range(len(grams)):
            slot, item, row = grams[at] * SCATTER >> 40 & mask, first + items[at], rows[at]
            while row >= 0 and keys[np.uint32(row)] != grams[at]:
                slot = slot + 1 & mask
                row = slots[np.uint64(slot)]
            if row >= 0 and last_item[np.uint32(row)] != item:
                last_item[np.uint32(row)] = item
                for label in range(scores.shape[1]):
                    scores[np.uint32(item), label] += weights[np.uint32(row), label]
