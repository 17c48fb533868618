"""Which published version the pages are given, and how the next one is made ready before anybody waits for it."""

import gc
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from threading import Lock
from typing import NamedTuple

import pyarrow as pa

from radevents.lake.home import Home
from radevents.lake.journal import Journal
from radevents.web.warehouse import Warehouse

WATCH_SECONDS = 1
QUICK_REPORTS = 10_000  # up to which a page can prepare what it needs by itself


class Version(NamedTuple):
    """What tells one state of a home from the next."""

    file: tuple[int, int] | None
    erasures: int  # an erasure changes files before it publishes


class Reader:
    """Keeps a home's newest version open."""

    def __init__(self, home: Home) -> None:
        self.home, self._lock = home, Lock()
        self._newest: tuple[Version, Warehouse] | None = None
        self._prepared: tuple[Version, Warehouse] | None = None  # kept only when preparing takes long

    def current(self) -> Warehouse:
        """The version that is published now."""
        return self._open()[1]

    def quickest(self) -> Warehouse:
        """As `current`, but the version before while that is being prepared. Never one from before an erasure."""
        prepared, version = self._prepared, self._version()
        if prepared and prepared[0].erasures == version.erasures:
            prepared[1].is_replaced = prepared[0] != version
            return prepared[1]
        return self.current()

    def prepare(self, work: Callable[[Warehouse], None]) -> None:
        """Do the work on the current version, which then takes the place of the one before."""
        prepared = None
        try:
            version, warehouse = self._open()
            is_behind_another = self._prepared is not None and self._prepared[1] is not warehouse
            with warehouse.leaving_a_core() if is_behind_another else nullcontext():
                work(warehouse)
            prepared = (version, warehouse) if warehouse.index.size > QUICK_REPORTS else None
        finally:  # a version that cannot be read must show its error, and not hide behind the one before
            self._prepared = prepared
            gc.collect()  # the version before refers to itself, and holds much memory
            pa.default_memory_pool().release_unused()

    def watch(self, work: Callable[[Warehouse], None]) -> None:
        """Prepare each version as it is published. Never returns."""
        seen = None
        while True:
            with suppress(Exception):  # the page that needs it will say what is wrong
                if (version := self._version()) != seen:
                    seen = version
                    self.prepare(work)
            time.sleep(WATCH_SECONDS)

    def _open(self) -> tuple[Version, Warehouse]:
        with self._lock:
            version = self._version()
            if not self._newest or self._newest[0] != version:
                self._newest = version, Warehouse(self.home)
            return self._newest

    def _version(self) -> Version:
        file = self.home.warehouse.stat() if self.home.warehouse.exists() else None
        erasures = 0
        with suppress(PermissionError):  # the private half may be closed to us
            erasures = len(Journal(self.home, "forgotten").files())
        return Version((file.st_ino, file.st_mtime_ns) if file else None, erasures)
