"""A manifest lists the exact files of one version of a home. Writing the next one is the commit."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict  # pydantic reads no other before Python 3.12

from radevents.errors import RadeventsError
from radevents.extractors import EXTRACTORS, OUTPUTS
from radevents.lake.home import Home, replacing
from radevents.tables import TEXT, Table

FORMAT_VERSION = 2
RECENT_PATIENTS = Table(
    "recent.patients",
    "One row per patient who was touched since the base files of the per_patient marts were written.",
    {"patient_key": (TEXT, "The patient."), "report_key": (TEXT, "In place of that, a report with no patient.")},
)


class SiteTable(TypedDict):
    """What one of a site's own dbt models has published."""

    comment: str
    columns: dict[str, str]  # name -> comment
    sql: str | None  # None for a table, whose rows are in a file


class PullState(TypedDict):
    """How far a source's query or folder has been read. The files `pulls.SOURCE` hold what its last pull saw."""

    fingerprint: str  # of the settings and columns that it was read with
    mark: str
    run_id: str  # of the last pull that did not fail
    has_failed: bool


@dataclass
class Manifest:
    """One version of a home. Version 0 is the empty home."""

    version: int = 0
    format_version: int = FORMAT_VERSION
    run_id: str | None = None
    files: dict[str, list[str]] = field(default_factory=dict)  # table -> paths from the home
    shards: dict[str, int] = field(default_factory=dict)  # name -> how many reports it was written with
    models: dict[str, str] = field(default_factory=dict)  # extractor -> fingerprint
    next_models: dict[str, str] = field(default_factory=dict)  # those that history is being extracted with
    inbox: dict[str, str] = field(default_factory=dict)  # file -> its size, time and settings when it was read
    pulls: dict[str, PullState] = field(default_factory=dict)  # by source
    view_settings: dict[str, int] = field(default_factory=dict)  # the dbt variables that the marts were built with
    marts_version: str = ""  # a hash of the dbt project that built them
    site_tables: dict[str, SiteTable] = field(default_factory=dict)
    quarantined: dict[str, list[Any]] = field(default_factory=dict)  # file_key -> its paths, name and sender
    kept_columns: list[str] = field(default_factory=list)  # the further columns of `reports` that settings have named
    as_of: str = ""  # the latest day that a run was for
    patient_links: str = ""  # a hash of the settings that joined patients

    def paths(self, home: Home, table: str) -> list[Path]:
        """The table's files."""
        return [home.root / name for name in self.files.get(table, [])]

    def add(self, home: Home, table: str, path: Path) -> None:
        """List one more file of the table."""
        self.files.setdefault(table, []).append(home.relative(path))


def recent(mart: str) -> str:
    """The name under which a manifest lists the recent file of a per_patient mart."""
    return f"recent.{mart}"


def manifest_path(home: Home, version: int) -> Path:
    """Where that version's manifest lies."""
    return home.manifests / f"{version:08d}.json"


def versions(home: Home) -> list[int]:
    """The versions that the home still has, oldest first."""
    return sorted(int(path.stem) for path in home.manifests.glob("[0-9]*.json"))


def read_manifest(home: Home, version: int | None = None) -> Manifest:
    """The current one, unless a version is named."""
    version = max(versions(home), default=0) if version is None else version
    if not version:
        return Manifest()
    stored = json.loads(manifest_path(home, version).read_text(encoding="utf-8"))
    if stored["format_version"] > FORMAT_VERSION:
        raise RadeventsError(f"{home.root} was written by a newer radevents: upgrade to open it")
    if "set_aside" in stored:  # its name in the manifests of release 0.1.0
        stored["quarantined"] = stored.pop("set_aside")
    return Manifest(**stored)


def write_manifest(home: Home, manifest: Manifest) -> None:
    """Call with the publishing lock held, having checked that its parent is current."""
    with replacing(manifest_path(home, manifest.version)) as draft:
        draft.write_text(json.dumps({**asdict(manifest), "format_version": FORMAT_VERSION}), encoding="utf-8")


def shard_path(home: Home, shard: str) -> Path:
    """Where a shard's reports lie."""
    return home.published / "reports" / f"{shard}.parquet"


def results_folder(home: Home, extractor: str, fingerprint: str) -> Path:
    """Where all that one extractor's model has extracted lies."""
    return home.published / "extracted" / f"{extractor}-{fingerprint}"


def result_path(home: Home, extractor: str, fingerprint: str, table: str, shard: str) -> Path:
    """Where the rows lie that a model extracted from one shard into one table."""
    return results_folder(home, extractor, fingerprint) / table / f"{shard}.parquet"


def is_result_path(path: Path) -> bool:
    """Whether it has the form that `result_path` gives."""
    return path.parts[-5:-3] == ("published", "extracted")


def list_results(home: Home, manifest: Manifest) -> None:
    """Name the files that its models make of its shards."""
    manifest.files |= {table: [] for table in OUTPUTS}
    for name, fingerprint in manifest.models.items():
        for table in EXTRACTORS[name].stored_tables:
            for shard in manifest.shards:
                manifest.add(home, table, result_path(home, name, fingerprint, table, shard))
