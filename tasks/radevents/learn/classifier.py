"""A maximum-entropy classifier over n-grams: trained by scikit-learn, and applied in one compiled loop."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numba
import numpy as np

from radevents.learn.ranges import bounds_of
from radevents.learn.weights import load_weights, save_weights

WORD_BITS = 21  # three words fit one 64-bit key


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
        items = list(items)
        words: dict[str, int] = {}
        ids = np.array([words.setdefault(word, len(words)) for item in items for word in item], np.int32)
        bounds = bounds_of(np.array([len(item) for item in items], np.int64))
        return cls(ids, list(words), bounds[:-1], bounds[1:], longest, weight)

    @classmethod
    def of_values(cls, ids: np.ndarray, words: Sequence[str], weight: float = 1.0) -> Self:
        bounds = np.arange(len(ids) + 1)
        return cls(ids, words, bounds[:-1], bounds[1:], 1, weight)

    def ngrams(self, vocabulary: Mapping[str, int]) -> tuple[np.ndarray, np.ndarray]:
        """The item and the key of each n-gram of known words."""
        known = np.array([vocabulary.get(word, 0) if word else -1 for word in self.words], np.int64)
        starts, ends = (np.ascontiguousarray(part, np.int64) for part in (self.starts, self.ends))
        return _ngrams(self.ids.astype(np.int32, copy=False), known, starts, ends, self.longest)


Channels = Mapping[str, Channel]


@dataclass
class Classifier:
    labels: list[str]
    vocabularies: dict[str, dict[str, int]]  # channel -> word -> its number, from 1
    keys: dict[str, np.ndarray]  # channel -> the n-grams kept, ascending
    weights: dict[str, np.ndarray]  # channel -> [n-gram, label]
    bias: np.ndarray

    @classmethod
    def train(
        cls,
        channels: Channels,
        labels: Sequence[str],
        *,
        top: int | None = None,
        strength: float = 1.0,
        negative: str | None = None,
        k: float | None = None,
        is_balanced: bool = False,
    ) -> Self:
        """Keep the top features by chi-square. With k, keep k times as many negative items as others."""
        from scipy import sparse
        from sklearn.feature_selection import chi2
        from sklearn.linear_model import LogisticRegression

        target = np.array(labels)
        vocabularies, keys, blocks = {}, {}, []
        for name, channel in channels.items():
            vocabularies[name] = {word: n for n, word in enumerate(sorted(set(channel.words) - {""}), 1)}
            items, found = channel.ngrams(vocabularies[name])
            keys[name], columns = np.unique(found, return_inverse=True)
            counts = sparse.csr_matrix((np.ones(len(items)), (items, columns)), (len(target), len(keys[name])))
            blocks.append(counts.sign())
        sample = _balance(target, negative, k)
        matrix, target = sparse.hstack(blocks, "csr")[sample], target[sample]
        kept = np.flatnonzero(matrix.getnnz(axis=0) > 1)
        if top and top < len(kept):
            kept = np.sort(kept[np.argsort(-chi2(matrix[:, kept], target)[0], kind="stable")[:top]])
        sizes = [len(some) for some in keys.values()]
        scale = np.repeat([channel.weight for channel in channels.values()], sizes)[kept]
        model = LogisticRegression(C=strength, max_iter=500, class_weight="balanced" if is_balanced else None)
        model.fit(matrix[:, kept] @ sparse.diags(scale), target)
        learned, bias = (model.coef_ * scale).T, model.intercept_
        if len(model.classes_) == 2:
            learned, bias = np.hstack([0 * learned, learned]), np.array([0, bias[0]])
        weights = {}
        for name, first, size in zip(channels, bounds_of(np.array(sizes)), sizes, strict=False):
            is_own = (first <= kept) & (kept < first + size)
            keys[name], weights[name] = keys[name][kept[is_own] - first], learned[is_own].astype(np.float32, "C")
            used = set(np.concatenate([(keys[name] >> WORD_BITS * n) % (1 << WORD_BITS) for n in range(3)]).tolist())
            vocabularies[name] = {word: n for word, n in vocabularies[name].items() if n in used}
        return cls(model.classes_.tolist(), vocabularies, keys, weights, bias)

    def scores(self, channels: Channels) -> np.ndarray:
        """Log odds as [item, label], up to a constant for each item."""
        scores = np.tile(self.bias, (len(next(iter(channels.values())).starts), 1))
        for name, channel in channels.items():
            _add_weights(scores, *channel.ngrams(self.vocabularies[name]), self.keys[name], self.weights[name])
        return scores

    def probabilities(self, channels: Channels) -> np.ndarray:
        scores = self.scores(channels)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def apply(self, channels: Channels) -> np.ndarray:
        return np.array(self.labels)[self.scores(channels).argmax(axis=1)]

    def save(self, stem: Path) -> None:
        arrays = {f"{part}.{n}": some for part in ("keys", "weights") for n, some in getattr(self, part).items()}
        save_weights(stem, {"labels": self.labels, "vocabularies": self.vocabularies}, {"bias": self.bias, **arrays})

    @classmethod
    def load(cls, stem: Path) -> Self:
        names, arrays = load_weights(stem)
        keys, weights = ({n: arrays[f"{part}.{n}"] for n in names["vocabularies"]} for part in ("keys", "weights"))
        return cls(names["labels"], names["vocabularies"], keys, weights, arrays["bias"])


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
    size = 0
    for item in range(len(starts)):
        size += longest * (ends[item] - starts[item])
    items, keys, found = np.empty(size, np.int32), np.empty(size, np.int64), 0
    for item in range(len(starts)):
        last = before_last = 0
        for position in range(starts[item], ends[item]):
            word = known[ids[position]]
            if word < 0:
                continue
            if word:
                items[found], keys[found], found = item, word, found + 1
                if last and longest > 1:
                    pair = word | last << WORD_BITS
                    items[found], keys[found], found = item, pair, found + 1
                    if before_last and longest > 2:
                        items[found], keys[found], found = item, pair | before_last << 2 * WORD_BITS, found + 1
            last, before_last = word, last
    return items[:found], keys[:found]


@numba.njit(cache=True)
def _add_weights(
    scores: np.ndarray, items: np.ndarray, found: np.ndarray, keys: np.ndarray, weights: np.ndarray
) -> None:
    """Count each n-gram once for each item, as training did."""
    size = 2 * len(keys) + 1
    slots = np.full(size, -1, np.int32)
    for row in range(len(keys)):
        slot = keys[row] % size
        while slots[slot] >= 0:
            slot = (slot + 1) % size
        slots[slot] = row
    last_item = np.full(len(keys), -1, np.int32)
    for at in range(len(found)):
        slot = found[at] % size
        while slots[slot] >= 0 and keys[slots[slot]] != found[at]:
            slot = (slot + 1) % size
        row = slots[slot]
        if row >= 0 and last_item[row] != items[at]:
            last_item[row] = items[at]
            for label in range(scores.shape[1]):
                scores[items[at], label] += weights[row, label]
