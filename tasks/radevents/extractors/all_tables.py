"""Run every extractor over some reports, in memory."""

from typing import Any

import pyarrow as pa

from radevents.extractors import FLAGS
from radevents.extractors.declaration import FAILURES
from radevents.extractors.failures import through_all


def extract_tables(reports: pa.Table, models: dict[str, Any]) -> dict[str, pa.Table]:
    """The reports and every extracted table, with the flags as columns of `sentences`."""
    batch, failures = through_all(reports, models)
    tables = {"reports": reports, **batch.tables, FAILURES.name: failures}
    for flag in FLAGS:
        tables["sentences"] = tables["sentences"].append_column(flag, [batch.sentences_in(tables.pop(flag))])
    return tables
