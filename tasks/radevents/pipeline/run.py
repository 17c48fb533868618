"""One run: a private folder in which its steps leave what the next ones need."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from radevents.errors import UsageError
from radevents.lake.home import Home, replacing
from radevents.lake.manifest import Manifest, read_manifest
from radevents.lake.parquet import read_table
from radevents.pipeline.deliveries import Delivery, inbox_deliveries, named_deliveries
from radevents.pipeline.state import Check, Checks, Erasure, Failure, FileRead, Plan, Pull
from radevents.settings import Settings, read_settings

Record = TypeVar("Record")
_adapter = cache(TypeAdapter)


@dataclass(frozen=True)
class Run:
    """One run on a home. Its id is all that a step needs to find what the steps before it left."""

    home: Home
    id: str
    scratch: Path | None = None  # for a rehearsal, which leaves the home alone

    @property
    def folder(self) -> Path:
        """The run's private folder, which is removed when it has published."""
        return self.scratch or self.home.runs / self.id

    @property
    def settings(self) -> Settings:
        """The home's settings."""
        return read_settings(self.home.settings)

    @cached_property
    def plan(self) -> Plan:
        """What was settled when the run began."""
        return self.load(Plan)

    @property
    def parent(self) -> Manifest:
        """The version that this run builds on."""
        return read_manifest(self.home, self.plan.parent_version)

    @property
    def deliveries(self) -> list[Delivery]:
        """The files to read, and what has been pulled so far. A replay gives way to a pull of the same rows."""
        pulls = self.pulls.values()
        pulled = [delivery for pull in pulls for delivery in pull.deliveries]
        keys = {self.load(FileRead, delivery.number).key for delivery in pulled if self.plan.is_replay}
        names = {delivery.name for pull in pulls if pull.is_afresh for delivery in pull.deliveries}
        return [*(d for d in self.plan.deliveries if d.replays not in keys and d.name not in names), *pulled]

    @property
    def pulls(self) -> dict[str, Pull]:
        """What each source's query or folder has given so far."""
        return {name: pull for place, name in enumerate(self.plan.pulls) if (pull := self.find(Pull, place))}

    @property
    def waiting_files(self) -> int:
        """How many files are still being written, and so left for the next run."""
        return self.plan.waiting_files + sum(pull.waiting_files for pull in self.pulls.values())

    @property
    def rows_read(self) -> int:
        """How many rows the readers have counted so far."""
        return sum(read.rows for delivery in self.deliveries if (read := self.find(FileRead, delivery.number)))

    @property
    def has_erased(self) -> bool:
        """Whether this run has erased a patient, so that nothing worked out before it can be relied on."""
        return bool((erasure := self.find(Erasure)) and erasure.requests)

    def checks(self, *steps: str) -> list[Check]:
        """The checks that those steps have made."""
        return [check for step in steps if (made := self.find(Checks, step)) for check in made.checks]

    @property
    def failed_input_checks(self) -> list[Check]:
        """Each sets aside what one institution sent in one file."""
        return [check for check in self.checks("check_input") if not check.is_passed]

    def arrivals(self, delivery: Delivery) -> Path:
        """Where a delivery's rows lie once they are read."""
        return self.folder / "arrivals" / f"{delivery.number}.parquet"

    def published(self, table: str) -> Path:
        """This run's file of a table that analysts may read."""
        return self.home.published / table / f"{self.id}.parquet"

    def private(self, table: str) -> Path:
        """This run's file of a table that only the owner may read."""
        return self.home.private / table / f"{self.id}.parquet"

    def save(self, record: object, part: object = "") -> None:
        """Leave a record of pipeline/state.py for later steps. `part` tells several of one kind apart."""
        with replacing(self._record_path(type(record), part)) as draft:
            draft.write_text(json.dumps(asdict(record), default=str), encoding="utf-8")  # type: ignore[call-overload]

    def find(self, kind: type[Record], part: object = "") -> Record | None:
        """The record of that kind, if a step has saved one."""
        return self.load(kind, part) if self._record_path(kind, part).exists() else None

    def load(self, kind: type[Record], part: object = "") -> Record:
        """The record of that kind, which an earlier step must have saved."""
        saved = json.loads(self._record_path(kind, part).read_text(encoding="utf-8"))
        return _adapter(kind).validate_python(saved)  # type: ignore[arg-type]

    def _record_path(self, kind: type, part: object) -> Path:
        return self.folder / f"{kind.__name__}{part}.json"


class BadSettings(UsageError):
    """The settings were refused. Publishing `run` puts that on record as a failed run."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


def latest_day() -> date:
    """The latest day that it is anywhere now, since a site's clock may be ahead of this machine's."""
    return (datetime.now(UTC) + timedelta(hours=14)).date()


def begin(
    home: Home,
    files: Sequence[Path] = (),
    institution: str | None = None,
    day: date | None = None,
    *,
    replay: bool = False,
    reads_inbox: bool = True,
    scratch: Path | None = None,
) -> Run:
    """Settle what a run will read: the files named, else what is new in the inbox and at the sources."""
    from radevents.lake.warehouse import create_home

    if day and day > latest_day():
        raise UsageError(f"{day} is in the future, and a run for it would make follow-ups overdue that are not")
    parent, started = read_manifest(home), datetime.now(UTC).replace(tzinfo=None)
    run = Run(home, f"{started:%Y%m%dT%H%M%S}-{os.urandom(3).hex()}", scratch)
    last_day = date.fromisoformat(parent.as_of) if parent.as_of else date.today()
    day = day or (date.today() if reads_inbox or last_day > latest_day() else last_day)
    try:
        settings = read_settings(home.settings)
    except UsageError as error:
        if scratch:
            raise
        create_home(home)
        run.save(Plan(parent.version, day, started, [], parent.inbox, 0))
        run.save(Failure(str(error)))
        raise BadSettings(str(error), run) from None
    deliveries, inbox, waiting = named_deliveries(home, files, institution, settings), parent.inbox, 0
    if not scratch:
        create_home(home)
    pulls = []
    if reads_inbox and not files:
        pulls = [name for name, source in settings.sources.items() if source.pulls_from]
        deliveries, inbox, waiting = inbox_deliveries(home, parent.inbox, institution, settings)
    if replay:
        deliveries = [replace(d, number=n) for n, d in enumerate([*_replays(home, parent, deliveries), *deliveries])]
    run.save(Plan(parent.version, day, started, deliveries, inbox, waiting, pulls, replay))
    return run


def _replays(home: Home, parent: Manifest, fresh: list[Delivery]) -> list[Delivery]:
    """Files that were set aside, if they are still there, and the refused rows of all others."""
    present = {key: file for key, file in parent.quarantined.items() if all(Path(path).exists() for path in file[0])}
    deliveries = [Delivery(0, *file) for file in present.values()]
    for path in parent.paths(home, "refused_rows"):
        files = (
            read_table(path, ["file_key", "source_file", "sender"])
            .group_by(["file_key", "source_file", "sender"], use_threads=False)
            .aggregate([])
        )
        deliveries += [
            Delivery(0, [str(path)], name, sender, key)
            for key, name, sender in map(dict.values, files.to_pylist())
            if key not in present
        ]
    return [
        delivery
        for delivery in deliveries
        if delivery.name.endswith("*") or all(delivery.name != other.name for other in fresh)
    ]
