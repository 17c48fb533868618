"""One run: a private folder in which its steps leave what the next ones need."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Self

from radevents.errors import UsageError
from radevents.ingest.contract import key_of
from radevents.lake.home import Home, replacing
from radevents.lake.manifest import Manifest, read_manifest
from radevents.settings import Settings, read_settings

DEFAULT_INSTITUTION = "default"
UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload")


@dataclass(frozen=True)
class Delivery:
    """A file to read. The order of their numbers is the order of arrival."""

    number: int
    path: str
    name: str
    institution: str


@dataclass(frozen=True)
class Run:
    home: Home
    id: str

    @classmethod
    def at(cls, home: str, run_id: str) -> Self:
        return cls(Home.at(home), run_id)

    @property
    def folder(self) -> Path:
        return self.home.runs / self.id

    @property
    def settings(self) -> Settings:
        return read_settings(self.home.settings)

    @property
    def parent(self) -> Manifest:
        """The version that this run builds on."""
        return read_manifest(self.home, self.load("plan")["parent"])

    @property
    def deliveries(self) -> list[Delivery]:
        return [Delivery(**delivery) for delivery in self.load("plan")["deliveries"]]

    def arrivals(self, delivery: Delivery) -> Path:
        return self.folder / "arrivals" / f"{delivery.number}.parquet"

    def published(self, table: str) -> Path:
        return self.home.published / table / f"{self.id}.parquet"

    def save(self, name: str, value: Any) -> None:
        with replacing(self.folder / f"{name}.json") as draft:
            draft.write_text(json.dumps(value, default=asdict), encoding="utf-8")

    def load(self, name: str, default: Any = None) -> Any:
        path = self.folder / f"{name}.json"
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else default

    def draft(self, step: str) -> Manifest:
        """The next manifest, as that step left it."""
        return Manifest(**self.load(step))


def begin(home: Home, files: Sequence[Path] = (), institution: str | None = None, day: date | None = None) -> Run:
    """Settle what a run will read: the files named, else what is new in the inbox."""
    from radevents.lake.warehouse import create_home

    require_files(files)
    settings = read_settings(home.settings)
    create_home(home)
    parent, started = read_manifest(home), datetime.now(UTC).replace(tzinfo=None)
    found, inbox = [], dict(parent.inbox)
    if not files:
        visible = (p for p in home.inbox.rglob("*") if not any(n[0] in ".~" for n in p.relative_to(home.inbox).parts))
        waiting = [path for path in visible if path.is_file() and path.suffix.lower() not in UNFINISHED]
        files, inbox = sorted(waiting, key=lambda path: (path.stat().st_mtime_ns, path)), {}
        for path in list(files):
            name = path.relative_to(home.inbox).as_posix()
            sender = _sender(home, path, institution)
            # A file outside a source's folder may hold rows of any source.
            read_by = settings.sources if sender == DEFAULT_INSTITUTION else settings.source(sender)
            inbox[name] = key_of(f"{path.stat().st_size} {path.stat().st_mtime_ns} {read_by}")
            if inbox[name] != parent.inbox.get(name):
                found.append((path, name, sender))
    else:
        for path in (file.absolute() for file in files):
            name = path.relative_to(home.inbox).as_posix() if path.is_relative_to(home.inbox) else path.name
            found.append((path, name, _sender(home, path, institution)))
    run = Run(home, f"{started:%Y%m%dT%H%M%S}-{os.urandom(3).hex()}")
    plan = {
        "parent": parent.version,
        "day": (day or date.today()).isoformat(),
        "started_at": started.isoformat(),
        "deliveries": [Delivery(n, str(path), printable(name), sender) for n, (path, name, sender) in enumerate(found)],
        "inbox": inbox,
    }
    run.save("plan", plan)
    return run


def require_files(files: Sequence[Path]) -> None:
    for path in files:
        if not path.is_file():
            raise UsageError(
                f"{path} is a folder: name the files in it" if path.is_dir() else f"there is no file {path}"
            )


def printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)


def _sender(home: Home, path: Path, institution: str | None) -> str:
    folders = path.relative_to(home.inbox).parts[:-1] if path.is_relative_to(home.inbox) else ()
    return printable(institution or (folders[0] if folders else DEFAULT_INSTITUTION))
