"""Processes that do a command's work beside it."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor

from radevents.cache import keep_bytecode
from radevents.pipeline.imports import collect_rarely


def start_workers(count: int) -> ProcessPoolExecutor:
    """A pool whose processes end with this one, however it ends."""
    # Forking would copy DuckDB's threads' locks.
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _set_up)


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
