"""Processes that do a command's work beside it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module

from radevents.cache import keep_bytecode
from radevents.pipeline.imports import collect_rarely, collector_paused


def start_workers(count: int) -> ProcessPoolExecutor:
    """A pool whose processes end with this one, however it ends."""
    # Forking would copy DuckDB's threads' locks.
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _set_up)


@contextmanager
def second_process() -> Iterator[ProcessPoolExecutor]:
    """One worker for `run_nightly`. It starts at once, so that it imports the pipeline while this process does."""
    second = start_workers(1)
    try:
        second.submit(_import_steps)
        yield second
    finally:
        second.shutdown(wait=False, cancel_futures=True)


def _import_steps() -> None:
    with collector_paused():
        import_module(f"{__package__}.steps")


def _set_up() -> None:
    keep_bytecode()
    collect_rarely()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
