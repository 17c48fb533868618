"""Run the steps on this machine, as `radevents run` does."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, as_completed, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from datetime import date
from pathlib import Path

from filelock import FileLock

from radevents.errors import RadeventsError
from radevents.lake.home import Home
from radevents.pipeline.deliveries import require_files
from radevents.pipeline.publish import publish
from radevents.pipeline.run import BadSettings, Run, begin
from radevents.pipeline.state import Extraction, Failure, RunSummary
from radevents.pipeline.steps import STEPS, Step
from radevents.pipeline.workers import start_workers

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
    second: Executor | None = None,
    progress: Progress = lambda *_: None,
) -> RunSummary:
    """Run every step and publish. A second run on the same home waits its turn, and then calls `first`.

    `second` is the `second_process` of a command that has just started, and would spend half of a small night loading
    libraries. It is shut down when its steps are done.
    """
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
            _execute_steps(run, workers, second, progress)
        progress("Publishing", 0, 1)
        summary = publish(run)
        progress("Publishing", 1, 1)
        return summary
    except BadSettings as error:
        publish(error.run)
        raise
    finally:
        lock.release()


def _execute_steps(run: Run, workers: int, second: Executor | None, progress: Progress) -> None:
    """With a second process, each of the two loads its later steps while the other works."""
    if not (run.plan.deliveries or run.plan.pulls):
        second = None
    unprepared = [step for step in STEPS if step.in_worker]
    try:
        while second and not unprepared[0].is_mapped:  # the later ones wait until the night is known to be small
            second.submit(unprepared.pop(0).prepare, run)
        for number, step in enumerate(STEPS, 1):
            parts: list[tuple[str, ...]] = [(part,) for part in step.plan(run)] if step.is_mapped else [()]
            progress(step.title, 0, len(parts))
            extraction = run.find(Extraction)
            if min(workers, len(parts)) > 1 and extraction and extraction.reports >= WORTH_A_POOL:
                if second:  # it ends, to give its memory back
                    second.shutdown()
                    second = None
                with start_workers(min(workers, len(parts))) as pool:
                    _wait_for(step, [pool.submit(step.execute, run, *part) for part in parts], progress)
            elif second and step.in_worker:
                running = [second.submit(step.execute, run, *part) for part in parts]
                while unprepared and run.rows_read < WORTH_A_POOL:
                    second.submit(unprepared.pop(0).prepare, run)
                next(later for later in STEPS[number:] if not later.in_worker).prepare(run)
                _wait_for(step, running, progress)
            else:
                for done, part in enumerate(parts, 1):
                    step.execute(run, *part)
                    progress(step.title, done, len(parts))
    except BrokenProcessPool:
        run.save(Failure("a worker process was ended, perhaps for want of memory: run again, or with fewer --workers"))
    finally:
        if second:
            second.shutdown(wait=False, cancel_futures=True)


def _wait_for(step: Step, running: list[Future[None]], progress: Progress) -> None:
    try:
        for done, future in enumerate(as_completed(running), 1):
            future.result()
            progress(step.title, done, len(running))
    finally:  # after a failure, no part may go on writing while the run is cleared away
        wait([future for future in running if not future.cancel()])
