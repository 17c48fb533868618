"""Run the steps in this process, as `radevents run` does."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import suppress
from datetime import date
from pathlib import Path

from filelock import FileLock

from radevents.errors import RadeventsError
from radevents.lake.home import Home
from radevents.pipeline.deliveries import require_files
from radevents.pipeline.publish import publish
from radevents.pipeline.run import BadSettings, Run, begin
from radevents.pipeline.state import Extraction, RunSummary
from radevents.pipeline.steps import STEPS, Step

Progress = Callable[[str, int, int], None]  # a title, parts done, parts in all
WORTH_A_POOL = 20_000  # reports; a worker takes a second or two to start


def run_nightly(
    home: Home,
    files: Sequence[Path] = (),
    *,
    institution: str | None = None,
    day: date | None = None,
    replay: bool = False,
    reads_inbox: bool = True,
    first: Callable[[], object] = lambda: None,
    workers: int = 1,
    progress: Progress = lambda *_: None,
) -> RunSummary:
    """Run every step and publish. A second run on the same home waits its turn, and then calls `first`."""
    require_files(files)  # a wrong call makes no home
    home.create()
    lock = FileLock(home.private / "run.lock")
    with suppress(TimeoutError):
        lock.acquire(timeout=0)
    if not lock.is_locked:
        progress("Waiting for another run", 0, 1)
        lock.acquire()
        progress("Waiting for another run", 1, 1)
    try:
        first()
        run = begin(home, files, institution, day, replay=replay, reads_inbox=reads_inbox)
        with suppress(RadeventsError):  # the step has recorded it
            for step in STEPS:
                _execute(run, step, workers, progress)
        progress("Publishing", 0, 1)
        summary = publish(run)
        progress("Publishing", 1, 1)
        return summary
    except BadSettings as error:
        publish(error.run)
        raise
    finally:
        lock.release()


def _execute(run: Run, step: Step, workers: int, progress: Progress) -> None:
    parts: list[tuple[str, ...]] = [(part,) for part in step.plan(run)] if step.is_mapped else [()]
    progress(step.title, 0, len(parts))
    extraction = run.find(Extraction)
    if min(workers, len(parts)) > 1 and extraction and extraction.reports >= WORTH_A_POOL:
        # Forking would copy DuckDB's threads' locks.
        with ProcessPoolExecutor(min(workers, len(parts)), multiprocessing.get_context("spawn")) as pool:
            for done, future in enumerate(as_completed(pool.submit(step.execute, run, *p) for p in parts), 1):
                future.result()
                progress(step.title, done, len(parts))
    else:
        for done, part in enumerate(parts, 1):
            step.execute(run, *part)
            progress(step.title, done, len(parts))
