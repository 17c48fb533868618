"""Keep a report on which an extractor fails from holding back the others."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from radevents.errors import describe
from radevents.extractors.batch import Batch
from radevents.extractors.declaration import FAILURES
from radevents.tables import REPORTS

PLAIN_REPORT = {
    "report_key": "",
    "language": "en",
    "report_type": "radiology",
    "text": "FINDINGS: 7 mm nodule in the right lung.\nIMPRESSION: Recommend chest CT in 6 months.",
}


def apply_or_reject(name: str, model: Any, batch: Batch, upstream: Iterable[Any]) -> dict[str, pa.Table]:
    """An extractor's tables, and a row of FAILURES for each report that it fails on.

    A model that fails on a plain report too is broken, and its error is raised: no report is to blame.
    """
    try:
        return {**model.apply(batch), FAILURES.name: FAILURES.empty}
    except Exception:
        Batch(REPORTS.from_rows([PLAIN_REPORT])).through([*upstream, model])
    return _by_halves(name, model, batch)


def through_all(reports: pa.Table, models: Mapping[str, Any]) -> tuple[Batch, pa.Table]:
    """A batch of the reports that every extractor could read, with their tables, and the failures on the others."""
    with suppress(Exception):
        return Batch(reports).through(models.values()), FAILURES.empty
    batch, failures = Batch(reports), []
    for number, (name, model) in enumerate(models.items()):
        tables = apply_or_reject(name, model, batch, list(models.values())[:number])
        failures.append(tables.pop(FAILURES.name))
        batch.add(tables)
        batch = without_failed(batch, failures[-1])
    return batch, pa.concat_tables(failures)


def without_failed(batch: Batch, failures: pa.Table) -> Batch:
    """For the extractors that come after a failure, since they rely on the rows that are missing."""
    if not len(failures):
        return batch
    return _part(batch, batch.reports.filter(pc.invert(pc.is_in(batch.reports["report_key"], failures["report_key"]))))


def _by_halves(name: str, model: Any, batch: Batch) -> dict[str, pa.Table]:
    try:
        return {**model.apply(batch), FAILURES.name: FAILURES.empty}
    except Exception as error:
        reason = f"the {name} extractor failed on this report: {describe(error)}"
    reports = batch.reports
    if len(reports) == 1:
        failure = {"report_key": reports["report_key"][0].as_py(), "extractor": name, "reason": reason}
        return {**model.apply(_part(batch, reports.slice(0, 0))), FAILURES.name: FAILURES.from_rows([failure])}
    halves = reports.slice(0, len(reports) // 2), reports.slice(len(reports) // 2)
    first, second = (_by_halves(name, model, _part(batch, half)) for half in halves)
    return {table: pa.concat_tables([first[table], second[table]]) for table in first}


def _part(batch: Batch, reports: pa.Table) -> Batch:
    part, keys = Batch(reports), reports["report_key"]
    part.tables = {name: table.filter(pc.is_in(table["report_key"], keys)) for name, table in batch.tables.items()}
    return part
