"""Run every extractor over some reports, in memory."""

from typing import Any

import numpy as np
import pyarrow as pa

from radevents.extractors import ADDED_COLUMNS
from radevents.extractors.declaration import FAILURES, AddedColumn
from radevents.extractors.failures import through_all
from radevents.learn.distinct import distinct_rows


def extract_tables(reports: pa.Table, models: dict[str, Any]) -> dict[str, pa.Table]:
    """The reports and every extracted table, with the columns that later extractors add."""
    batch, failures = through_all(reports, models)
    tables = {"reports": reports, **batch.tables, FAILURES.name: failures}
    for column in ADDED_COLUMNS.values():
        tables[column.table.name] = _with_column(tables[column.table.name], column, tables.pop(column.name))
    return tables


def _with_column(table: pa.Table, column: AddedColumn, values: pa.Table) -> pa.Table:
    keys = (
        pa.concat_arrays([*table[name].chunks, *values[name].chunks] or [table[name].combine_chunks()])
        for name in column.table.key
    )
    firsts, which = distinct_rows(*keys)
    rows = np.full(len(table), -1)
    rows[firsts[which[len(table) :]]] = np.arange(len(values))
    return table.append_column(
        column.name, [rows >= 0] if column.is_flag else values[column.name].take(pa.array(rows, mask=rows < 0))
    )
