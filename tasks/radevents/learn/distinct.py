"""Do Python's work once for each distinct row."""

from collections.abc import Callable, Container
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa


class Coded(NamedTuple):
    """A column with few distinct values. Row n has values[codes[n]], which may be None."""

    codes: np.ndarray
    values: list[Any]

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> Self:
        """From an Arrow column."""
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        return cls(encoded.indices.to_numpy(), encoded.dictionary.to_pylist())

    def among(self, wanted: Container[Any]) -> np.ndarray:
        """For each row, whether it has one of these values."""
        return np.array([value in wanted for value in self.values], bool).take(self.codes)

    def at(self, row: int) -> Any:
        """One row's value."""
        return self.values[self.codes.item(row)]


def each_distinct(compute: Callable[..., Any], *columns: pa.Array) -> tuple[list[Any], np.ndarray]:
    """The results for the distinct rows of some columns, and which is each row's."""
    firsts, which = distinct_rows(*columns)
    return list(map(compute, *(column.take(firsts).to_pylist() for column in columns))), which


def distinct_rows(*columns: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first stands, and which is each row's."""
    encoded = [column.dictionary_encode(null_encoding="encode") for column in columns]
    codes = np.zeros(len(columns[0]), np.int64)
    for column in encoded:
        codes = codes * len(column.dictionary) + column.indices.to_numpy()
    _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
    return firsts, which
