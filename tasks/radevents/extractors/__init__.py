"""The register of extractors. Each stands after those that it needs."""

from functools import cache

import pyarrow as pa

from radevents.extractors import (
    advice,
    asthma,
    classes,
    critical,
    events,
    findings,
    phi,
    quality,
    recommendations,
    sections,
    temporal,
)
from radevents.extractors.declaration import FAILURES

REGISTERED = (sections, events, recommendations, findings, classes, advice, critical, quality, asthma, temporal, phi)
EXTRACTORS = {module.EXTRACTOR.name: module.EXTRACTOR for module in REGISTERED}
OUTPUTS = {name: table for extractor in EXTRACTORS.values() for name, table in extractor.outputs.items()}
OUTPUTS[FAILURES.name] = FAILURES
TASKS = {task.name: task for extractor in EXTRACTORS.values() for task in extractor.tasks}
ADDED_COLUMNS = {column.name: column for extractor in EXTRACTORS.values() for column in extractor.added_columns}


@cache
def reference_tables() -> dict[str, pa.Table]:
    """The tables that are read from the extractors' data files."""
    return {
        reference.table.name: reference.table.from_rows(reference.read(extractor.folder))
        for extractor in EXTRACTORS.values()
        for reference in extractor.reference_tables
    }
