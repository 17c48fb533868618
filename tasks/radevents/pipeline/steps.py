"""The steps of the nightly job and their order, for both the CLI and the DAG.

A run is begin, then STEPS, then publish, which runs whatever became of the others. Each step is the module of its name,
with a function `execute(run)`. A mapped step has `plan(run)`, which lists its parts, and `execute(run, part)`. A step
that takes long to load may have `prepare(run)`, which loads ahead and changes no result. Steps do not import each
other. They pass on the records of state.py, and give the same result when tried again.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from radevents.errors import RadeventsError, describe
from radevents.pipeline.imports import collector_paused
from radevents.pipeline.run import Run
from radevents.pipeline.state import Failure


@dataclass(frozen=True)
class Step:
    """One step. A mapped one has parts, which Airflow runs as tasks of their own."""

    name: str
    title: str
    is_mapped: bool = False
    in_worker: bool = False  # `radevents run` leaves it to a second process, which loads it while the first is busy

    def prepare(self, run: Run) -> None:
        """Load what the step will need. If that fails, so will the step, which then says why."""
        with suppress(Exception), collector_paused():
            if prepare := getattr(self._module(), "prepare", None):
                prepare(run)

    def plan(self, run: Run) -> list[str]:
        """The parts of a mapped step."""
        return self._call("plan", run)

    def execute(self, run: Run, *part: str) -> None:
        """Run the step, or one of its parts. An error is recorded for `publish`, and raised."""
        self._call("execute", run, *part)

    def _module(self) -> ModuleType:
        with collector_paused():
            return import_module(f"{__package__}.{self.name}")

    def _call(self, function: str, run: Run, *part: str) -> Any:
        try:
            with without_report_text():
                return getattr(self._module(), function)(run, *part)
        except RadeventsError as error:
            run.save(Failure(f"{self.name}: {error}"))
            raise


STEPS = (
    Step("erase", "Looking for patients to forget"),
    Step("ingest", "Reading extracts", is_mapped=True),
    Step("check_input", "Checking input", in_worker=True),
    Step("build_corpus", "Building the corpus"),
    Step("train", "Preparing models", in_worker=True),
    Step("extract", "Extracting", is_mapped=True, in_worker=True),
    Step("build_marts", "Building marts"),
    Step("check_output", "Checking output", in_worker=True),
    Step("compact", "Merging small files"),
    Step("build_site_models", "Building the site's own models"),
)


@contextmanager
def without_report_text() -> Iterator[None]:
    """Keep other libraries' messages, which may quote a report, out of logs."""
    try:
        yield
    except RadeventsError:
        raise
    except Exception as error:
        problem = RadeventsError(describe(error))
    else:
        return
    try:
        raise problem from None
    finally:
        problem.__context__ = None
