"""Import large libraries without paying for garbage collection, or for parts of them that are never used."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

MANY_MODULES = 100
OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Python's own figure is 700


def collect_rarely() -> None:
    """For a process of our own. Its work makes many objects and few cycles."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # else Python searches them all once more as it ends


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large import makes a million objects that all live on, and the collector would search them again and again."""
    was_enabled, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) - modules >= MANY_MODULES:
            gc.freeze()  # nor should it search them later
        if was_enabled:
            gc.enable()


@contextmanager
def imported_when_used(*names: str) -> Iterator[None]:
    """Whatever imports these modules in the block gets stand-ins, which import the real ones at their first use."""
    stand_ins = {name: _StandIn(name) for name in names if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        yield
    finally:
        for stand_in in stand_ins.values():
            stand_in.withdraw()


@contextmanager
def as_if_not_installed(*names: str) -> Iterator[None]:
    """Importing these modules fails in the block, unless they are loaded already. It is for a library's options."""
    hidden = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


class _StandIn(ModuleType):
    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # what the import system and `inspect` ask of any module
            raise AttributeError(name)
        self.withdraw()
        return getattr(import_module(self.__name__), name)
