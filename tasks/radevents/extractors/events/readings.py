"""What was read in some sentences, as rows of whole numbers. No text is held until tables.py builds the tables.

Each kind of row opens with its sentence. Tokens are counted from the sentence's first, so that a reading can be given
to every sentence that is like its own.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from radevents.learn.ranges import bounds_of, group_bounds, group_index, spread

KINDS = ("observation", "diagnosis", "change")
OBSERVATION, DIAGNOSIS, CHANGE = range(len(KINDS))
PHRASE_COLUMNS = ("cos", "dhead", "val", "loc", "ref")

Columns = TypeVar("Columns", bound=tuple[Any, ...])


class Events(NamedTuple):
    """The rows of `events`. Each name is a place in its list, and where the name may be NULL, 0 is that."""

    sentence: np.ndarray
    event_no: np.ndarray
    first: np.ndarray  # with end, the tokens of its anchor
    end: np.ndarray
    cue_first: np.ndarray
    cue_end: np.ndarray
    is_attr: np.ndarray
    kind: np.ndarray
    concept: np.ndarray
    laterality: np.ndarray
    change: np.ndarray
    certainty: np.ndarray
    temporality: np.ndarray
    experiencer: np.ndarray
    is_present: np.ndarray


class Phrases(NamedTuple):
    """Which entities give their words to a column of an event, in the order of the words."""

    sentence: np.ndarray
    event_no: np.ndarray
    column: np.ndarray  # a place in PHRASE_COLUMNS
    entity_no: np.ndarray


class Entities(NamedTuple):
    """The rows of `entities`."""

    sentence: np.ndarray
    entity_no: np.ndarray
    first: np.ndarray
    end: np.ndarray
    type: np.ndarray
    head_no: np.ndarray
    relation: np.ndarray
    attribute: np.ndarray
    is_slash_delimited: np.ndarray


class Cues(NamedTuple):
    """The rows of `sentence_cues`."""

    sentence: np.ndarray
    first: np.ndarray
    end: np.ndarray
    is_speculation: np.ndarray


NO_PHRASES = Phrases(*np.zeros((len(Phrases._fields), 0), np.int64))


def take(columns: Columns, rows: np.ndarray) -> Columns:
    """Some rows of a named tuple of columns."""
    return type(columns)(*(column[rows] for column in columns))


class _Rows(NamedTuple):
    bounds: np.ndarray  # of each sentence's rows
    numbers: np.ndarray  # [column, row], without the sentence

    def take(self, sentences: np.ndarray) -> "_Rows":
        rows, bounds = spread(self.bounds[sentences], self.bounds[sentences + 1])
        return _Rows(bounds, self.numbers.take(rows, axis=1))


class Readings:
    """The events, phrases, entities and cues of some sentences."""

    def __init__(self, parts: Sequence[_Rows]) -> None:
        self._parts = parts

    @classmethod
    def of(cls, sentences: int, events: Events, phrases: Phrases, entities: Entities, cues: Cues) -> Self:
        """From rows that are in the order of their sentences."""
        parts = events, phrases, entities, cues
        return cls([_Rows(group_bounds(part[0], sentences), np.array(part[1:], np.int32)) for part in parts])

    @classmethod
    def empty(cls) -> Self:
        """Of no sentences."""
        widths = (len(kind._fields) - 1 for kind in (Events, Phrases, Entities, Cues))
        return cls([_Rows(np.zeros(1, np.int64), np.zeros((width, 0), np.int32)) for width in widths])

    @classmethod
    def joined(cls, readings: Sequence[Self]) -> Self:
        """The sentences of several, one after another."""
        return cls(
            [
                _Rows(
                    bounds_of(np.concatenate([np.diff(part.bounds) for part in parts])),
                    np.concatenate([part.numbers for part in parts], axis=1),
                )
                for parts in zip(*(reading._parts for reading in readings), strict=True)
            ]
        )

    def __len__(self) -> int:
        return len(self._parts[0].bounds) - 1

    @property
    def size_in_bytes(self) -> int:
        """The memory that they take."""
        return sum(part.bounds.nbytes + part.numbers.nbytes for part in self._parts)

    def take(self, sentences: np.ndarray) -> Self:
        """Some of the sentences, each as often as it is named."""
        return type(self)([part.take(sentences) for part in self._parts])

    def rows(self, sentences: np.ndarray) -> tuple[Events, Phrases, Entities, Cues]:
        """All rows, with these numbers for their sentences."""
        events, phrases, entities, cues = ((sentences[group_index(p.bounds)], *p.numbers) for p in self._parts)
        return Events(*events), Phrases(*phrases), Entities(*entities), Cues(*cues)
