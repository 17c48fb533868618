"""Import large libraries without paying for garbage collection."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MANY_MODULES = 100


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
