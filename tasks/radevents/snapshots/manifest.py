"""A snapshot's manifest, and what can be checked and compared with it."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq

from radevents.errors import RadeventsError, UsageError
from radevents.lake.database import OFFLINE, parquet
from radevents.lake.home import Home

FORMAT_VERSION = 1
NAME = "manifest.json"
SnapshotManifest = dict[str, Any]


def locate(home: Home, name: str) -> Path:
    """The folder of a snapshot, from its name in the home or its path."""
    for folder in (home.snapshots / name, Path(name).expanduser()):
        if (folder / NAME).is_file():
            return folder.resolve()
    raise UsageError(f"there is no snapshot {name}: see `radevents snapshot list`, or give the path of its folder")


def read_snapshot(folder: Path) -> SnapshotManifest:
    """A snapshot's manifest. One that is damaged, or of a newer format, is refused."""
    try:
        manifest = json.loads((folder / NAME).read_text(encoding="utf-8"))
        is_newer = manifest["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise RadeventsError(f"{folder / NAME} is damaged: copy the snapshot again") from None
    if is_newer:
        raise RadeventsError(f"{folder} was written by a newer radevents: upgrade to open it")
    return manifest


def checksum(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_file(path: Path) -> dict[str, Any]:
    """A file's entry in the manifest: its checksum, its size and, for a table, its count of rows."""
    rows = {"rows": pq.read_metadata(path).num_rows} if path.suffix == ".parquet" else {}
    return {"sha256": checksum(path), "bytes": path.stat().st_size, **rows}


def seal(manifest: SnapshotManifest) -> str:
    """A checksum of the rest of the manifest, and so of the whole snapshot."""
    rest = {key: value for key, value in manifest.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def problems(folder: Path) -> Iterator[str]:
    """Each way in which a snapshot's files differ from its manifest."""
    manifest = read_snapshot(folder)
    if manifest.get("sha256") != seal(manifest):
        yield f"{NAME} has changed"
        return
    present = {path.name: path for path in folder.iterdir() if path.name != NAME and path.name[0] != "."}
    for name in sorted(present.keys() | manifest["files"].keys()):
        if name not in present:
            yield f"{name} is missing"
        elif name not in manifest["files"]:
            yield f"{name} does not belong to it"
        elif checksum(present[name]) != manifest["files"][name]["sha256"]:
            yield f"{name} has changed"


def changed_settings(old: SnapshotManifest, new: SnapshotManifest) -> list[list[object]]:
    """For each setting, model or cohort condition that differs: its name, and its value before and after."""

    def flat(manifest: SnapshotManifest) -> dict[str, object]:
        settings = {
            key: manifest[key] for key in ("is_deidentified", "also_removed", "key_id", "radevents", "code_version")
        }
        models = {f"model {name}": model["fingerprint"] for name, model in manifest["models"].items()}
        return settings | models | {f"cohort {key}": value for key, value in manifest["cohort"].items()}

    before, after = flat(old), flat(new)
    return [[key, before.get(key), after.get(key)] for key in before | after if before.get(key) != after.get(key)]


def changed_rows(old: Path, new: Path) -> Iterator[list[object]]:
    """For each table that differs: its rows before and after, and how many only one of the two has."""
    files = [read_snapshot(folder)["files"] for folder in (old, new)]
    with duckdb.connect(config={**OFFLINE, "temp_directory": ""}) as connection:
        for name in sorted(name for name in files[0] | files[1] if name.endswith(".parquet")):
            if files[0].get(name) == files[1].get(name):
                continue
            added, removed = reversed(counts := [listed.get(name, {}).get("rows", 0) for listed in files])
            if all(name in listed for listed in files):
                before, after = (f"select hash(t) from {parquet([folder / name])} t" for folder in (old, new))
                query = f"select (select count(*) from ({after} except all {before}))"
                [(added,)] = connection.execute(query).fetchall()
                removed = counts[0] + added - counts[1]
            if added or removed:
                yield [name.removesuffix(".parquet"), *counts, added, removed]
