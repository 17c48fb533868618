"""One numbering of words for all lexicons and models, so that a batch looks each of its words up only once.

Only the words that some table lists get a number. The numbering therefore never grows with the reports that are read.
"""

import threading
from collections.abc import Mapping, Sequence
from itertools import count, repeat

import numpy as np

UNLISTED = 0
_NUMBERS: dict[str, int] = {}
_ADDING = threading.Lock()  # the workbench loads models in one thread while it answers in another


class Words(list[str]):
    """Words that several tables are asked about. They must not change afterwards."""

    _numbers, _words_listed = np.zeros(0, np.int32), -1

    def numbers(self) -> np.ndarray:
        """Each word's number. They are looked up again if a table has been made since."""
        if self._words_listed != (listed := len(_NUMBERS)):
            self._numbers = np.fromiter(map(_NUMBERS.get, self, repeat(UNLISTED)), np.int32, len(self))
            self._words_listed = listed
        return self._numbers

    def take(self, places: np.ndarray) -> "Words":
        """Some of the words, which need not be looked up again."""
        taken = Words(map(self.__getitem__, places.tolist()))
        taken._numbers, taken._words_listed = self.numbers()[places], self._words_listed
        return taken

    def replaced(self, changes: Mapping[int, str]) -> "Words":
        """With other words at a few places. Only those are looked up."""
        changed = Words(self)
        changed._numbers, changed._words_listed = self.numbers().copy(), self._words_listed
        for place, word in changes.items():
            changed[place] = word
        changed._numbers[list(changes)] = Words(changes.values()).numbers()
        return changed


class WordTable:
    """A whole number for each of some words, and 0 for all others."""

    def __init__(self, values: Mapping[str, int]) -> None:
        with _ADDING:
            _NUMBERS.update(zip([word for word in values if word not in _NUMBERS], count(len(_NUMBERS) + 1)))
        numbers = Words(values).numbers()
        self._values = np.zeros(numbers.max(initial=0) + 2, np.int32)  # the last stands for all later numbers
        self._values[numbers] = list(values.values())

    def of(self, words: Sequence[str]) -> np.ndarray:
        """Each word's value."""
        return self._values.take((words if isinstance(words, Words) else Words(words)).numbers(), mode="clip")
