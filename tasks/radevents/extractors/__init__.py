"""The extractors, which turn a batch of reports into Arrow tables, and the register of them.

Each has a folder. Its `__init__.py` declares its tables and tasks (see `declaration.py`), its `model.py` does the work,
and its TOML files and `starter/` hold its word lists, rules and labels. They run in the order of `REGISTERED`, where
each stands after those that it needs. `store.py` trains and keeps their models, by fingerprint.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import pyarrow as pa

from radevents.extractors import (
    advice,
    asthma,
    classes,
    codes,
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

REGISTERED = (
    sections,
    events,
    recommendations,
    findings,
    codes,
    classes,
    advice,
    critical,
    quality,
    asthma,
    temporal,
    phi,
)
EXTRACTORS = {module.EXTRACTOR.name: module.EXTRACTOR for module in REGISTERED}
OUTPUTS = {name: table for extractor in EXTRACTORS.values() for name, table in extractor.outputs.items()}
OUTPUTS[FAILURES.name] = FAILURES
TASKS = {task.name: task for extractor in EXTRACTORS.values() for task in extractor.tasks}
ADDED_COLUMNS = {column.name: column for extractor in EXTRACTORS.values() for column in extractor.added_columns}


def reference_tables(model_folders: Mapping[str, Path] | None = None) -> dict[str, pa.Table]:
    """The tables that are read from the extractors' data files. A model's folder has the site's own files too."""
    return {
        name: table
        for extractor in EXTRACTORS.values()
        for name, table in _read(extractor.name, (model_folders or {}).get(extractor.name, extractor.folder)).items()
    }


@cache
def _read(extractor: str, folder: Path) -> dict[str, pa.Table]:
    references = EXTRACTORS[extractor].reference_tables
    return {reference.table.name: reference.table.from_rows(reference.read(folder)) for reference in references}
