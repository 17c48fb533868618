"""Wait for a server for a limited time, and say why it failed without quoting it."""

import logging
import os
import queue
import re
import threading
import tomllib
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from radevents.errors import UnreadableFile

Answer = TypeVar("Answer")
DRIVERS = tomllib.loads(Path(__file__).with_name("drivers.toml").read_text(encoding="utf-8"))
_END = object()


class SourceFailed(UnreadableFile):
    """A database or store failed. The message quotes no address, password or row."""


class SourceIsSilent(SourceFailed):
    """It gave no answer in time, so there is no use in asking it for more tonight."""


def with_timeout(answers: Generator[Answer, None, None], seconds: int) -> Iterator[Answer]:
    """The same answers, unless the server takes longer than that over one of them.

    Drivers differ in which waits they can limit, and most cannot limit that for a server that has gone silent. So the
    generator runs in a thread, which is left behind when its time is up, and ends once its driver returns.
    """
    for name in DRIVERS["loggers"]:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    handed: queue.SimpleQueue[Any] = queue.SimpleQueue()
    room, is_left = threading.Semaphore(0), threading.Event()

    def fetch() -> None:
        try:
            with closing(answers):
                for answer in answers:
                    handed.put(answer)
                    room.acquire()  # so that it is at most one answer ahead
                    if is_left.is_set():
                        return
            handed.put(_END)
        except Exception as error:
            handed.put(error if isinstance(error, UnreadableFile) else SourceFailed(cause_of(error)))

    threading.Thread(target=fetch, daemon=True).start()
    try:
        while (answer := handed.get(timeout=seconds)) is not _END:
            if isinstance(answer, UnreadableFile):
                raise answer
            room.release()
            yield answer
    except queue.Empty:
        raise SourceIsSilent(f"it gave no answer within its timeout_seconds, which is {seconds:,}") from None
    finally:
        is_left.set()
        room.release()


def call_with_timeout(function: Callable[[], Answer], seconds: int) -> Answer:
    """The same, for one answer."""
    [answer] = with_timeout((function() for _ in range(1)), seconds)
    return answer


def cause_of(error: BaseException) -> str:
    """Our own words for a driver's error, whose message may hold an address, a password or a row."""
    if os.environ.get("RADEVENTS_DEBUG"):
        traceback.print_exception(error)
    error = getattr(error, "orig", None) or error  # SQLAlchemy adds the query to its driver's message
    kind = type(error).__name__
    if isinstance(error, ImportError):
        return f"its driver is not installed: there is no Python module {error.name or 'for it'}"
    causes = (cause for cause, pattern in DRIVERS["causes"].items() if re.search(pattern, f"{kind}: {error}", re.I))
    return f"{next(causes, 'it failed')} ({kind}; RADEVENTS_DEBUG=1 shows the driver's message)"
