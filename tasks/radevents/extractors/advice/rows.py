"""Some reports' rows of a table, as plain Python values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

Row = Mapping[str, Any]


def rows_by_report(keys: pa.Array, table: pa.Table, columns: Sequence[str] = ()) -> dict[str, list[Any]]:
    """For each of those report keys, its rows, with those columns or with all."""
    grouped = defaultdict(list)
    wanted = table.select(["report_key", *columns]) if columns else table
    wanted = wanted.filter(pc.is_in(table["report_key"], keys))
    names = wanted.column_names
    for cells in zip(*(column.to_pylist() for column in wanted.columns), strict=True):
        row = dict(zip(names, cells, strict=True))
        grouped[row["report_key"]].append(row)
    return grouped
