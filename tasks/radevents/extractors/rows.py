"""For extractors that work by rule: some rows of a table as named tuples, and a table from the rows that they make."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch
from radevents.tables import Table

Row = TypeVar("Row", bound=tuple)
Item = TypeVar("Item")
CACHED = 10_000  # texts of which a rule keeps its reading, in memory, since reports repeat their wording


def columns_of(table: pa.Table, names: Sequence[str], which: np.ndarray | pa.Array) -> list[list[Any]]:
    """The values of those columns in those rows."""
    if not len(which):
        return [[] for _ in names]
    return [column.to_pylist() for column in table.select(names).take(which).columns]


def as_rows(row: type[Row], columns: Iterable[Sequence[Any]]) -> list[Row]:
    """Named tuples, from a list of values for each of their fields."""
    return list(map(tuple.__new__, repeat(row), zip(*columns, strict=True)))  # twice as quick as row(*values)


def rows_of(row: type[Row], table: pa.Table, which: np.ndarray | pa.Array) -> list[Row]:
    """Those rows, as named tuples whose fields name the columns to read."""
    return as_rows(row, columns_of(table, row._fields, which))  # type: ignore[attr-defined]


def grouped(groups: np.ndarray, items: Iterable[Item]) -> dict[int, list[Item]]:
    """The items of each group, in their order. A group with none has an empty list."""
    by_group = defaultdict(list)
    for group, item in zip(groups.tolist(), items, strict=True):
        by_group[group].append(item)
    return by_group


def rows_by_report(row: type[Row], batch: Batch, table: pa.Table, is_wanted: np.ndarray) -> dict[int, list[Row]]:
    """For the place of each wanted report, its rows of the table."""
    reports = batch.doc_index_of(table)
    which = np.flatnonzero(is_wanted.take(reports))
    return grouped(reports[which], rows_of(row, table, which))


def table_of(batch: Batch, table: Table, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Each row has the place of its `report`, and maybe of its `sentence`. These fill the columns that it lacks."""
    if not rows:
        return table.empty
    columns: dict[str, Any] = {name: [row[name] for row in rows] for name in rows[0]}
    for source, place in ((batch.tables["sentences"], "sentence"), (batch.reports, "report")):
        if place in columns:
            names = [name for name in source.column_names if name in table.columns and name not in columns]
            columns |= zip(names, source.select(names).take(np.array(columns[place])).columns, strict=True)
    return table.build(columns)
