"""One run: a private folder in which its steps leave what the next ones need."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from radevents.lake.home import Home, replacing
from radevents.lake.manifest import Manifest, read_manifest
from radevents.lake.parquet import read_table
from radevents.pipeline.deliveries import Delivery, inbox_deliveries, named_deliveries
from radevents.settings import Settings, read_settings
from radevents.tables import BIG, TEXT, Columns

REFUSED_ROWS: Columns = {
    **dict.fromkeys(
        ("file_key", "source_file", "sender", "member", "institution", "patient_id", "report_key", "sent"), (TEXT, "")
    ),
    **dict.fromkeys(("line", "row"), (BIG, "")),
}


@dataclass(frozen=True)
class Run:
    home: Home
    id: str
    scratch: Path | None = None  # for a rehearsal, which leaves the home alone

    @property
    def folder(self) -> Path:
        return self.scratch or self.home.runs / self.id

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

    @property
    def rows_read(self) -> int:
        return sum(self.load(f"file-{delivery.number}", {"rows": 0})["rows"] for delivery in self.deliveries)

    def arrivals(self, delivery: Delivery) -> Path:
        return self.folder / "arrivals" / f"{delivery.number}.parquet"

    def published(self, table: str) -> Path:
        return self.home.published / table / f"{self.id}.parquet"

    def private(self, table: str) -> Path:
        return self.home.private / table / f"{self.id}.parquet"

    def save(self, name: str, value: Any) -> None:
        with replacing(self.folder / f"{name}.json") as draft:
            draft.write_text(json.dumps(value, default=asdict), encoding="utf-8")

    def load(self, name: str, default: Any = None) -> Any:
        path = self.folder / f"{name}.json"
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else default

    def draft(self, step: str) -> Manifest:
        """The next manifest, as that step left it."""
        return Manifest(**self.load(step))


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
    """Settle what a run will read: the files named, else what is new in the inbox."""
    from radevents.lake.warehouse import create_home

    settings, parent, started = (
        read_settings(home.settings),
        read_manifest(home),
        datetime.now(UTC).replace(tzinfo=None),
    )
    deliveries, inbox, waiting = named_deliveries(home, files, institution, settings), parent.inbox, 0
    if not scratch:
        create_home(home)
    if reads_inbox and not files:
        deliveries, inbox, waiting = inbox_deliveries(home, parent.inbox, institution, settings)
    if replay:
        deliveries = [replace(d, number=n) for n, d in enumerate([*_replays(home, parent, deliveries), *deliveries])]
    run = Run(home, f"{started:%Y%m%dT%H%M%S}-{os.urandom(3).hex()}", scratch)
    day = day or (date.today() if reads_inbox or not parent.as_of else date.fromisoformat(parent.as_of))
    plan = {"parent": parent.version, "day": day.isoformat(), "started_at": started.isoformat()}
    run.save("plan", {**plan, "deliveries": deliveries, "inbox": inbox, "waiting": waiting})
    return run


def _replays(home: Home, parent: Manifest, fresh: list[Delivery]) -> list[Delivery]:
    """Files that were set aside, if they are still there, and the refused rows of all others."""
    present = {key: found for key, found in parent.quarantined.items() if all(Path(path).exists() for path in found[0])}
    deliveries = [Delivery(0, *found) for found in present.values()]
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
