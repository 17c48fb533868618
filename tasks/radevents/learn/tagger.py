"""A linear-chain CRF: trained by CRFsuite, and applied to a whole batch in one compiled loop."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count, pairwise, repeat
from pathlib import Path
from typing import Any, NamedTuple, Self

import numba
import numpy as np

from radevents.learn.ranges import bounds_of
from radevents.learn.weights import load_weights, save_weights
from radevents.learn.word_tables import WordTable

BLOCK = 4096  # positions


def _itself(value: int) -> Sequence[str]:
    return (str(value),)


class Column(NamedTuple):
    """A small whole number at each position. Its features are worked out once for each distinct number."""

    values: np.ndarray
    describe: Callable[[int], Sequence[str]] = _itself
    offsets: tuple[int, ...] = (0,)
    lists: tuple[Sequence[str], ...] = ()
    words: Sequence[str] = ()  # what each number stands for, if the tagger may know their features already

    @classmethod
    def of_lists(cls, values: np.ndarray, *lists: Sequence[str], offsets: tuple[int, ...] = (0,)) -> Self:
        """Each list has a feature for each number. That is quicker to apply than a function that describes them."""
        return cls(values, lambda value: [features[value] for features in lists], offsets, lists)

    def distinct(self) -> tuple[np.ndarray, list[Sequence[str]]]:
        """For each position a number from 0, and for each number its features."""
        values = self.values.astype(np.int64, copy=False)
        is_used = np.bincount(values) > 0
        return (np.cumsum(is_used) - 1)[values], [self.describe(value) for value in np.flatnonzero(is_used).tolist()]


Columns = Mapping[str, Column]
Revision = Callable[["Tagger", np.ndarray], np.ndarray]  # another model's say in the scores, before they are decoded


def crfsuite_items(columns: Columns, bounds: np.ndarray, codes: dict[tuple[str, int, str], str]) -> list[list[Any]]:
    """The sequences as CRFsuite takes them. It sees only the codes, so its temporary file holds no word."""
    items: list[list[str]] = [[] for _ in range(bounds[-1])]
    sequences = list(pairwise(bounds.tolist()))
    for name, column in columns.items():
        ids, described = column.distinct()
        features, at = [list(names) for names in described], ids.tolist()
        for slot, offset in enumerate(column.offsets):
            coded = [[codes.setdefault((name, slot, f), str(len(codes))) for f in names] for names in features]
            for start, end in sequences:
                for position in range(max(start, start - offset), min(end, end - offset)):
                    items[position] += coded[at[position + offset]]
    return [items[start:end] for start, end in sequences]


@dataclass
class Tagger:
    """The weights of a CRF over named columns."""

    labels: list[str]
    rows: dict[str, dict[str, int]]  # column -> feature -> row of its weights
    weights: dict[str, np.ndarray]  # column -> [feature, offset, label]
    transitions: np.ndarray
    known_words: list[str] = field(default_factory=list)
    known_rows: dict[str, np.ndarray] = field(default_factory=dict)  # column -> [known word, feature] -> row, or -1

    @classmethod
    def train(
        cls, columns: Columns, bounds: np.ndarray, tags: Sequence[str], l1: float = 0.05, l2: float = 0.1
    ) -> Self:
        """On sequences that lie between the bounds, with a tag for each position."""
        codes: dict[tuple[str, int, str], str] = {}
        return cls.from_crfsuite(fit_crfsuite(columns, bounds, tags, codes, l1, l2), columns, codes)

    @classmethod
    def from_crfsuite(cls, crf: Any, columns: Columns, codes: dict[tuple[str, int, str], str]) -> Self:
        """Take over the weights of a fitted CRF."""
        labels, meanings = sorted(crf.classes_), list(codes)
        learned = [(*meanings[int(code)], labels.index(tag), w) for (code, tag), w in crf.state_features_.items()]
        rows: dict[str, dict[str, int]] = {name: {} for name in columns}
        for name, _, feature, _, _ in learned:
            rows[name].setdefault(feature, len(rows[name]))
        weights = {n: np.zeros((len(rows[n]), len(c.offsets), len(labels)), np.float32) for n, c in columns.items()}
        for name, slot, feature, label, weight in learned:
            weights[name][rows[name][feature], slot, label] = weight
        transitions = np.array([[crf.transition_features_.get((a, b), 0) for b in labels] for a in labels], np.float32)
        return cls(labels, rows, weights, transitions)

    def note_words(self, words: Sequence[str], describers: Mapping[str, Callable[[str], Sequence[str]]]) -> None:
        """Work out the features of some words for good. In each of these columns all words have equally many."""
        self.known_words = list(words)
        for name, describe in describers.items():
            self.known_rows[name] = self._rows_of_features(name, map(describe, words)).reshape(len(words), -1)

    def apply(
        self, columns: Columns, bounds: np.ndarray, fixed: np.ndarray | None = None, revise: Revision | None = None
    ) -> np.ndarray:
        """For each position, the index of its label. A fixed index of 0 or more is taken as given."""
        tables = []
        for name, column in columns.items():
            ids, rows, row_bounds = self._rows_of(name, column)
            tables.append((ids, np.array(column.offsets), *_sum_weights(self.weights[name], rows, row_bounds)))
        # A revision sees all the scores. Else they are made in blocks, which stay in the processor's cache.
        cuts = bounds.searchsorted(np.arange(BLOCK, 0 if revise else bounds[-1], BLOCK)).tolist()
        tags = np.empty(bounds[-1], np.int64)
        for first, last in pairwise([0, *cuts, len(bounds) - 1]):
            block, edges = slice(bounds[first], bounds[last]), bounds[first : last + 1] - bounds[first]
            scores = np.zeros((edges[-1], len(self.labels)), np.float32)
            if fixed is not None:
                given = (fixed[block] >= 0).nonzero()[0]
                scores[given, fixed[block][given]] = 1000
            for ids, offsets, table, table_rows in tables:
                _add_scores(scores, edges, ids[block], offsets, table, table_rows)
            tags[block] = self.decode(revise(self, scores) if revise else scores, edges)
        return tags

    def _rows_of(self, name: str, column: Column) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A number for each position; the rows of weights of all numbers, or -1; and each number's bounds in those."""
        if column.lists:
            rows = np.empty((len(column.lists[0]), len(column.lists)), np.int64)
            for number, features in enumerate(column.lists):
                rows[:, number] = self._word_tables[name].of(features) - 1
            return column.values.astype(np.int64, copy=False), rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1]
        if column.words and name in self.known_rows:
            places = self._known_places.of(column.words) - 1
            rows, new = self.known_rows[name][places], (places < 0).nonzero()[0]
            rows[new] = self._rows_of_features(name, map(column.describe, new.tolist())).reshape(-1, rows.shape[1])
            return column.values, rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1]
        ids, described = column.distinct()
        bounds = bounds_of(np.fromiter(map(len, described), np.int64, len(described)))
        return ids, self._rows_of_features(name, described), bounds

    def _rows_of_features(self, name: str, described: Iterable[Sequence[str]]) -> np.ndarray:
        return np.fromiter(map(self.rows[name].get, chain.from_iterable(described), repeat(-1)), np.int64)

    @cached_property
    def _known_places(self) -> WordTable:
        return WordTable(dict(zip(self.known_words, count(1))))

    @cached_property
    def _word_tables(self) -> dict[str, WordTable]:
        listed = {name: rows for name, rows in self.rows.items() if name not in self.known_rows}
        return {name: WordTable({f: row + 1 for f, row in rows.items()}) for name, rows in listed.items()}

    @cached_property
    def _leads(self) -> np.ndarray:
        """As [one label, another]: the most that a path can gain in its next step by standing on the other."""
        return (self.transitions[None, :, :] - self.transitions[:, None, :]).max(axis=2)

    def decode(self, scores: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """From scores as [position, label], the best sequence of labels."""
        return _viterbi(scores, bounds, self.transitions, self._leads)

    def spans(
        self, columns: Columns, bounds: np.ndarray, fixed: np.ndarray | None = None, revise: Revision | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Read BIO labels as starts, ends and types. An I with no B before it starts a span."""
        tags = self.apply(columns, bounds, fixed, revise)
        types, type_of = np.unique([label[2:] for label in self.labels], return_inverse=True)
        kinds = type_of[tags]
        continues = np.zeros(len(tags) + 1, bool)
        continues[1:-1] = np.array([label[0] == "I" for label in self.labels])[tags[1:]] & (kinds[1:] == kinds[:-1])
        continues[bounds] = False
        inside = (types != "")[kinds]
        starts = np.flatnonzero(inside & ~continues[:-1])
        return starts, np.flatnonzero(inside & ~continues[1:]) + 1, types[kinds[starts]]

    def save(self, stem: Path) -> None:
        """Write the .json and .npz files of this stem."""
        names = {"labels": self.labels, "rows": self.rows, "known_words": self.known_words}
        known = {f"known.{name}": rows for name, rows in self.known_rows.items()}
        save_weights(stem, names, {"transitions": self.transitions, **self.weights, **known})

    @classmethod
    def load(cls, stem: Path) -> Self:
        """Read what `save` wrote."""
        names, arrays = load_weights(stem)
        weights = {name: arrays[name] for name in names["rows"]}
        known = {name: arrays[f"known.{name}"] for name in weights if f"known.{name}" in arrays}
        return cls(names["labels"], names["rows"], weights, arrays["transitions"], names.get("known_words", []), known)


def fit_crfsuite(
    columns: Columns,
    bounds: np.ndarray,
    tags: Sequence[str],
    codes: dict[tuple[str, int, str], str],
    l1: float,
    l2: float,
) -> Any:
    """A fitted sklearn_crfsuite.CRF. It fills in the codes."""
    from sklearn_crfsuite import CRF

    crf = CRF(c1=l1, c2=l2, max_iterations=80, all_possible_transitions=True)
    crf.fit(crfsuite_items(columns, bounds, codes), [list(tags[a:b]) for a, b in pairwise(bounds)])
    return crf


def bio_tags(length: int, spans: Iterable[tuple[int, int, str]]) -> list[str]:
    """B- at the start of each span, I- in the rest of it, and O elsewhere."""
    tags = ["O"] * length
    for start, end, label in spans:
        tags[start:end] = [f"{'I' if at > start else 'B'}-{label}" for at in range(start, end)]
    return tags


@numba.njit(cache=True)
def _sum_weights(weights: np.ndarray, rows: np.ndarray, row_bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights as [row, offset, label], and the one row of each value, or -1. One with several has their sum."""
    values = len(row_bounds) - 1
    if (row_bounds == np.arange(values + 1)).all():
        return weights, rows
    width = weights.shape[1] * weights.shape[2]
    table, flat = np.zeros((values, width), np.float32), weights.reshape(len(weights), width)
    table_rows = np.full(values, -1, np.int64)
    for value in range(values):
        for place in range(row_bounds[value], row_bounds[value + 1]):
            if rows[place] >= 0:
                table_rows[value], row = value, np.uint64(rows[place])
                for cell in range(width):
                    table[value, cell] += flat[row, cell]
    return table.reshape(values, weights.shape[1], weights.shape[2]), table_rows


@numba.njit(cache=True)
def _add_scores(
    scores: np.ndarray, bounds: np.ndarray, ids: np.ndarray, offsets: np.ndarray, table: np.ndarray, rows: np.ndarray
) -> None:
    labels = scores.shape[1]
    for slot in range(len(offsets)):
        offset = offsets[slot]
        for sequence in range(len(bounds) - 1):
            for position in range(bounds[sequence] + max(0, -offset), bounds[sequence + 1] - max(0, offset)):
                row = rows[np.uint64(ids[np.uint64(position + offset)])]
                if row >= 0:
                    for label in range(labels):
                        scores[np.uint64(position), label] += table[np.uint64(row), slot, label]


@numba.njit(cache=True, fastmath={"nnan", "nsz"})
def _viterbi(scores: np.ndarray, bounds: np.ndarray, transitions: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Overwrites the scores with those of the best paths, less the best so far, so that long runs lose no precision."""
    labels = scores.shape[1]
    tags = np.zeros(len(scores), np.int64)
    best = np.empty(labels, np.float32)
    for sequence in range(len(bounds) - 1):
        start, end = bounds[sequence], bounds[sequence + 1]
        for position in range(start + 1, end):
            leader, top = 0, scores[position - 1, 0]
            for label in range(labels):
                if scores[position - 1, label] > top:
                    leader, top = label, scores[position - 1, label]
                best[label] = -1e30
            for before in range(labels):
                score = scores[position - 1, before]
                if score + leads[leader, before] < top:  # too far behind to be on any best path
                    continue
                for label in range(labels):
                    best[label] = max(best[label], score + transitions[before, label])
            for label in range(labels):
                scores[position, label] += best[label] - top
        for position in range(end - 1, start - 1, -1):
            top = np.float32(-1e30)
            for label in range(labels):
                score = scores[position, label]
                if position + 1 < end:
                    score += transitions[label, tags[position + 1]]
                if score > top:
                    top, tags[position] = score, label
    return tags
