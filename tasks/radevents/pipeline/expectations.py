"""Run a Great Expectations suite over a table of measures.

The measures are counts and shares worked out in SQL, a row for each thing checked, so GX never holds a report.
"""

import json
import logging
import os
from functools import cache
from typing import Any

import pyarrow as pa

from radevents.bundled import EXPECTATIONS
from radevents.errors import GateClosed
from radevents.ingest.file_labels import with_way_to_names
from radevents.pipeline.imports import as_if_not_installed, collector_paused, imported_when_used
from radevents.pipeline.state import Check


def measures_sql(suite: str) -> str:
    """The query that works out what a suite checks."""
    return (EXPECTATIONS / f"{suite}.sql").read_text(encoding="utf-8")


def validate(suite_name: str, gate: str, measures: pa.Table) -> list[Check]:
    """A check for each expectation and row. A NULL measure is not checked."""
    if not len(measures):
        return []
    batch = _batch_definition().get_batch({"dataframe": measures.to_pandas()})
    from great_expectations import ExpectationSuite

    suite = ExpectationSuite(**json.loads((EXPECTATIONS / f"{suite_name}.json").read_text(encoding="utf-8")))
    checks, rows = [], measures.to_pylist()
    for result in batch.validate(suite, result_format="COMPLETE").results:
        expectation: Any = result.expectation_config
        failed = set(result.result.get("unexpected_index_list", ()))
        for number, row in enumerate(rows):
            if (observed := row[expectation.kwargs["column"]]) is not None:
                is_passed = number not in failed if failed else bool(result.success)
                about = {name: row.get(name) for name in ("subject", "institution", "file_no")}
                name, description = expectation.meta["name"], expectation.description
                checks.append(Check(gate, name, is_passed, description, observed=float(observed), **about))
    return checks


def load_library() -> None:
    """Load Great Expectations now, in a process of our own, which reads no database or bucket through it."""
    with as_if_not_installed("sqlalchemy", "boto3", "botocore"):
        _batch_definition()


@cache
def _batch_definition() -> Any:
    """GX's way to be handed a data frame. Making one is slow, so all suites share it."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    logging.getLogger("great_expectations.data_context.types.base").disabled = True  # it sets its own level to INFO
    # It needs these only for charts and for tests of distributions, and they are a third of its loading time.
    with collector_paused(), imported_when_used("altair", "scipy.stats"):
        import great_expectations as gx
        from great_expectations.data_context.types.base import ProgressBarsConfig

        context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("measures").add_dataframe_asset("measures")
    return asset.add_batch_definition_whole_dataframe("all")


def name_failures(checks: list[Check]) -> str:
    """The first few failed checks, in a line. Empty if all passed."""
    failed = [f"{c.subject} failed {c.check_name} ({c.description})" for c in checks if not c.is_passed]
    return with_way_to_names("; ".join([*failed[:5], *[f"and {len(failed) - 5} more"] * (len(failed) > 5)]))


def stop_if_failed(checks: list[Check]) -> None:
    """Close the output gate if any check failed."""
    if failures := name_failures(checks):
        raise GateClosed(failures)
