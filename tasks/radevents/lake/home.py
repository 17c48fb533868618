"""The folders of a home."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from radevents.bundled import SETTINGS_TEMPLATE
from radevents.errors import UsageError


class Home:
    """The folder that holds one site's settings, data and warehouse."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.settings = root / "radevents.toml"
        self.inbox = root / "inbox"
        self.site_models = root / "models"  # the site's own dbt models
        self.warehouse = root / "warehouse.duckdb"
        self.published = root / "published"
        self.private = root / "private"
        self.manifests = self.private / "manifests"
        self.models = self.private / "models"
        self.snapshots = root / "snapshots"
        self.snapshot_manifest = root / "manifest.json"  # when the folder is a snapshot, and no home
        self.requests = self.private / "to_forget"
        self.runs = self.private / "runs"

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None, default: str = "radevents-home") -> Self:
        """The home at that path, else the one that RADEVENTS_HOME names, else the default."""
        return cls(Path(path or os.environ.get("RADEVENTS_HOME") or default).expanduser().resolve())

    @property
    def is_snapshot(self) -> bool:
        """Whether the folder is a snapshot, which commands that only read accept in place of a home."""
        return self.snapshot_manifest.is_file() and not self.private.exists()

    def create(self) -> None:
        """Only the owner can enter what this makes. Other folders keep their permissions."""
        if self.root.is_file():
            raise UsageError(f"{self.root} is a file, and a home is a folder")
        if self.is_snapshot:
            raise UsageError(f"{self.root} is a snapshot, which never changes: name a home")
        if "?" in str(self.root):
            raise UsageError("DuckDB cannot write to a path with a question mark in it: choose another home")
        # A folder that was made only to hold the settings, the inbox or dbt models is as good as new.
        if (
            self.root.is_dir()
            and not self.private.exists()
            and all(p in (self.inbox, self.site_models) or p.suffix == ".toml" for p in self.root.iterdir())
        ):
            with suppress(PermissionError):
                self.root.chmod(0o700)
        for folder in (self.root, self.inbox, self.published, self.private, self.manifests, self.runs):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.settings.exists():
            shutil.copyfile(SETTINGS_TEMPLATE, self.settings)

    def require(self) -> None:
        """Raise a UsageError unless the home exists."""
        if not self.warehouse.exists():
            raise UsageError(f"there is no home at {self.root}: name one with --home, or make one with `radevents run`")

    def secret(self) -> bytes:
        """The site's key for pseudonyms, made at first use."""
        path = self.private / "secret.key"
        if not path.exists():
            draft = self.private / f".draft-{os.urandom(6).hex()}"
            draft.touch(0o600)
            draft.write_text(os.urandom(32).hex(), encoding="ascii")
            _flush(draft)
            with suppress(FileExistsError):
                path.hardlink_to(draft)
            draft.unlink()
        return path.read_bytes().strip()

    def relative(self, path: Path) -> str:
        """A path as manifests hold it, so that the home can be moved."""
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
