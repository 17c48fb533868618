"""Records of what people said and decided. Each addition is a file of its own, so writers never wait for each other."""

import fnmatch
import json
import os
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from radevents.lake.home import Home, replacing

Record = dict[str, Any]
FILES = "[0-9]*.jsonl"


class Journal:
    """One named journal of a home, such as `labels` or `decisions`."""

    def __init__(self, home: Home, name: str) -> None:
        self.folder = home.private / "journal" / name

    def append(self, records: Iterable[Record]) -> None:
        """Add the records, all or none."""
        if lines := [json.dumps(record, default=str) + "\n" for record in records]:
            with replacing(self.folder / f"{time.time_ns()}-{os.urandom(3).hex()}.jsonl") as draft:
                draft.write_text("".join(lines), encoding="utf-8")

    def log(self, records: Iterable[Record]) -> None:
        """Add records to the day's file, for a journal that has too many for a file each."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / f"{now()[:10]}.jsonl").open("ab", buffering=0) as file:
            file.write("".join(json.dumps(record) + "\n" for record in records).encode())

    def files(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob(FILES), key=str)

    def read(self, files: Iterable[Path] | None = None) -> list[Record]:
        """The records of those files, or of all, oldest first."""
        files = self.files() if files is None else files
        return [json.loads(line) for path in files for line in path.read_text(encoding="utf-8").splitlines()]

    def read_new(self, known: set[str]) -> list[Record]:
        """The records of the files whose names are not known yet, oldest first. Those names are then added."""
        names = set(os.listdir(self.folder)) - known if self.folder.is_dir() else set()  # noqa: PTH208 (it is quicker)
        records = self.read(self.folder / name for name in sorted(fnmatch.filter(names, FILES)))
        known |= names
        return records

    def erase(self, is_erased: Callable[[Record], bool]) -> list[Record]:
        """Remove the records that the function picks, and return them."""
        erased: list[Record] = []
        for path in self.files():
            lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
            if gone := {line for line in lines if is_erased(json.loads(line))}:
                erased += map(json.loads, gone)
                with replacing(path) as draft:
                    draft.write_text("".join(line for line in lines if line not in gone), encoding="utf-8")
        return erased


def now() -> str:
    """The time in UTC, as records hold it."""
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="seconds")
