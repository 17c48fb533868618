"""The user's cache folder, which holds what takes long to make and is about no patient: models and compiled code."""

import os
import sys
from contextlib import suppress
from importlib.util import cache_from_source, find_spec
from pathlib import Path

LARGEST_LIBRARY = "great_expectations"


def cache_folder() -> Path:
    """One folder for all of a user's homes."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "radevents"
    return Path(os.environ.get("RADEVENTS_CACHE") or default)


def keep_bytecode() -> None:
    """Keep Python's bytecode in the cache, where the installation has none and can be given none.

    That is so in a read-only one, and under PYTHONDONTWRITEBYTECODE. Each night would else compile dbt and Great
    Expectations again. It holds for this process and those that it starts.
    """
    folder = cache_folder().absolute() / "bytecode"
    if sys.pycache_prefix == str(folder) or (sys.pycache_prefix is None and _would_compile_again()):
        with suppress(OSError):
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            # A cache may be shared, and nobody else may decide what code we run.
            if folder.stat().st_uid == os.getuid() and not folder.stat().st_mode & 0o022 and os.access(folder, os.W_OK):
                sys.pycache_prefix, sys.dont_write_bytecode = str(folder), False
                os.environ["PYTHONPYCACHEPREFIX"] = str(folder)
                os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def _would_compile_again() -> bool:
    library = find_spec(LARGEST_LIBRARY)
    if not (library and library.origin) or Path(cache_from_source(library.origin)).exists():
        return False
    return sys.dont_write_bytecode or not os.access(Path(library.origin).parent, os.W_OK)
