"""Which files a run reads."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from radevents.errors import UsageError
from radevents.ingest.contract import key_of
from radevents.ingest.file_labels import label_of, naming_only
from radevents.ingest.files import is_one_report, is_passed_over
from radevents.lake.home import Home
from radevents.settings import Settings

DEFAULT_INSTITUTION = "default"
QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class Delivery:
    """One file, the documents of one folder, or the rows of a query. Their numbers give the order of arrival."""

    number: int
    paths: list[str]  # none for what was pulled, of which no copy is kept
    name: str
    institution: str
    replays: str | None = None  # the file_key whose refused rows it reads again
    inbox: str | None = None  # the home's inbox, from which a document's path is counted

    @property
    def is_watched(self) -> bool:
        """Whether it lies in the inbox or at a source, where one name means one file from night to night."""
        return all(self.inbox and Path(path).is_relative_to(self.inbox) for path in self.paths)

    def label(self, file_key: str) -> str:
        """What messages and checks call it, since `name` may be a patient's."""
        return label_of(self.name, file_key, self.institution)


def require_files(paths: Sequence[Path]) -> None:
    """Refuse a call that names a file that is not there."""
    if missing := [path for path in paths if not path.exists()]:
        raise UsageError(f"there is no file {missing[0]}")


def named_deliveries(home: Home, paths: Sequence[Path], institution: str | None, settings: Settings) -> list[Delivery]:
    """The files that a call names, and those in the folders that it names."""
    require_files(paths)
    files = [file.absolute() for path in paths for file in (_files_in(path) if path.is_dir() else [path])]
    if busy := being_written(files, wait=False):
        named = next(path for path in paths if min(busy).is_relative_to(path.absolute()))
        raise UsageError(f"{'a file in ' * named.is_dir()}{named} is still being written: run again when it is whole")
    return group_files(home.inbox, files, institution, settings)


def inbox_deliveries(
    home: Home, known: dict[str, str], institution: str | None, settings: Settings
) -> tuple[list[Delivery], dict[str, str], int]:
    """Those that are new or changed, every file's signature, and how many must wait as they are still being written."""
    signatures, new = {}, []
    for path in _files_in(home.inbox):
        name, sender = path.relative_to(home.inbox).as_posix(), _sender(home.inbox, path, institution)
        # A file outside a source's folder may hold rows of any source.
        read_by = settings.sources if sender == DEFAULT_INSTITUTION else settings.source(sender)
        signatures[name] = key_of(f"{_state(path)} {read_by!r}")
        if signatures[name] != known.get(name):
            new.append(path)
    busy = being_written(new, wait=True)
    for path in busy:
        del signatures[path.relative_to(home.inbox).as_posix()]
    whole = [path for path in new if path not in busy]
    return group_files(home.inbox, whole, institution, settings), signatures, len(busy)


def all_inbox_deliveries(home: Home, settings: Settings) -> list[Delivery]:
    """Every file in the inbox, new or not."""
    return group_files(home.inbox, _files_in(home.inbox), None, settings)


def being_written(paths: Sequence[Path], wait: bool) -> set[Path]:
    """Those that a process here has open for writing, or that change within a second."""
    if not paths:
        return set()
    before = {path: _state(path) for path in paths}
    if wait:
        newest = max(changed for _, changed in before.values()) / 1e9
        time.sleep(min(max(0, newest + QUIET_SECONDS - time.time()), QUIET_SECONDS))
    written: set[str] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() or wait:
                written.update(file.path for file in process.open_files() if getattr(file, "mode", "r") != "r")
    return {path for path in paths if _state(path) != before[path] or str(path.resolve()) in written}


def printable(name: str) -> str:
    """A file's name, safe to show in a terminal."""
    return "".join(character if character.isprintable() else "?" for character in name)


def _state(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return -1, 0
    return status.st_size, status.st_mtime_ns


def _files_in(folder: Path) -> list[Path]:
    files = (path for path in folder.rglob("*") if not is_passed_over(path.relative_to(folder)) and path.is_file())
    with naming_only(folder):
        return sorted(files, key=lambda path: (_state(path)[1], path))


def group_files(inbox: Path, files: Iterable[Path], institution: str | None, settings: Settings) -> list[Delivery]:
    """A delivery for each file. A document's name may be its report's id, so documents go by that of their folder."""
    groups: dict[tuple[Path, str], list[str]] = defaultdict(list)
    for path in files:
        sender = _sender(inbox, path, institution)
        group = groups[path.parent / "*" if is_one_report(path, settings.source(sender)) else path, sender]
        if not group or group[-1] != str(path):
            group.append(str(path))
    deliveries = []
    for number, ((path, sender), paths) in enumerate(groups.items()):
        base = inbox if path.is_relative_to(inbox) else path.parent.parent if path.name == "*" else path.parent
        deliveries.append(
            Delivery(number, paths, printable(path.relative_to(base).as_posix()), sender, inbox=str(inbox))
        )
    return deliveries


def _sender(inbox: Path, path: Path, institution: str | None) -> str:
    folders = path.relative_to(inbox).parts[:-1] if path.is_relative_to(inbox) else ()
    return printable(institution or (folders[0] if folders else DEFAULT_INSTITUTION))
