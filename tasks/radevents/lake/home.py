"""The folders of a home."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from radevents.bundled import SETTINGS_TEMPLATE
from radevents.errors import UsageError


class Home:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.settings = root / "radevents.toml"
        self.inbox = root / "inbox"
        self.warehouse = root / "warehouse.duckdb"
        self.published = root / "published"
        self.private = root / "private"
        self.manifests = self.private / "manifests"
        self.models = self.private / "models"
        self.runs = self.private / "runs"

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None, default: str = "radevents-home") -> Self:
        return cls(Path(path or os.environ.get("RADEVENTS_HOME") or default).expanduser().resolve())

    def create(self) -> None:
        """Only the owner can enter what this makes. Folders that exist keep their permissions."""
        if self.root.is_file():
            raise UsageError(f"{self.root} is a file, and a home is a folder")
        if "?" in str(self.root):
            raise UsageError("DuckDB cannot write to a path with a question mark in it: choose another home")
        for folder in (self.root, self.inbox, self.published, self.private, self.manifests, self.runs):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.settings.exists():
            shutil.copyfile(SETTINGS_TEMPLATE, self.settings)

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Write to the path given, and the target appears whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{os.urandom(6).hex()}{target.suffix}")
    try:
        yield draft
        _flush(draft)
        draft.replace(target)
        _flush(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
