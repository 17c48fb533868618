"""Write the small DuckDB file of views that readers open, and remove files that no recent version needs."""

import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

import duckdb
from filelock import FileLock

from radevents.lake.database import identifier, literal, only_in_place, open_database
from radevents.lake.home import Home, replacing
from radevents.lake.manifest import Manifest, manifest_path, read_manifest, results_folder, versions
from radevents.lake.site_tables import site_views
from radevents.lake.views import warehouse_views

PRIVATE_TABLES = ("refused_rows", "identities", "patient_ids", "patient_facts", "pulls")
KEPT_SECONDS = 7 * 24 * 3600


def publishing_lock(home: Home) -> FileLock:
    """The lock to hold while committing a manifest or writing the warehouse."""
    return FileLock(home.private / "publishing.lock")


def write_warehouse(home: Home, manifest: Manifest) -> None:
    """Replace the warehouse with one that shows the manifest's version. Its readers keep the old one."""
    with replacing(home.warehouse) as draft:
        with open_database(home.private) as connection:
            # The oldest storage format, so that the DuckDB inside an analyst's tool can open it.
            connection.execute(f"attach {literal(draft)} as warehouse (storage_version 'v1.0.0'); use warehouse; begin")
            for name, (table, query) in warehouse_views(home, manifest).items():
                comments = {column: comment for column, (_, comment) in table.columns.items()}
                _create_view(connection, name, only_in_place(home.warehouse.resolve(), query), table.comment, comments)
            connection.execute("commit")
            _add_site_views(connection, home, manifest)
            connection.execute("use memory; detach warehouse")
        draft.chmod(0o444)


def _add_site_views(connection: duckdb.DuckDBPyConnection, home: Home, manifest: Manifest) -> None:
    """A view whose model failed tonight has its earlier SQL, and is left out if that no longer fits our tables."""
    for name, table, query in site_views(home, manifest):
        with suppress(duckdb.Error):
            _create_view(
                connection, name, only_in_place(home.warehouse.resolve(), query), table["comment"], table["columns"]
            )


def _create_view(
    connection: duckdb.DuckDBPyConnection, name: str, query: str, comment: str, columns: Mapping[str, str]
) -> None:
    statements = [
        f"create view {identifier(name)} as {query}",
        f"comment on view {identifier(name)} is {literal(comment)}",
    ]
    statements += [
        f"comment on column {identifier(name)}.{identifier(c)} is {literal(text)}" for c, text in columns.items()
    ]
    connection.execute(";".join(statements))


def create_home(home: Home) -> None:
    """Make the folders of a home and an empty warehouse, as far as they are missing."""
    home.create()
    with publishing_lock(home):
        if not home.warehouse.exists():
            write_warehouse(home, read_manifest(home))


def remove_models_not_in(home: Home, manifest: Manifest) -> None:
    """After an erasure: an older model may hold words of the patient's labelled reports."""
    for folder in home.models.glob("*/"):
        if folder.name not in {f"{name}-{fingerprint}" for name, fingerprint in manifest.models.items()}:
            shutil.rmtree(folder)


def sweep(home: Home) -> None:
    """A version stays readable for seven days after the next one replaced it."""
    oldest = time.time() - KEPT_SECONDS
    for version, successor in pairwise(versions(home)):
        if manifest_path(home, successor).stat().st_mtime < oldest:
            manifest_path(home, version).unlink()
    kept = [read_manifest(home, version) for version in versions(home)]
    needed = {home.root / name for manifest in kept for names in manifest.files.values() for name in names}
    unfinished = {results_folder(home, *model) for manifest in kept for model in manifest.next_models.items()}
    private = (path for folder in PRIVATE_TABLES for path in (home.private / folder).glob("*.parquet"))
    for path in [*home.published.rglob("*.parquet"), *private]:
        if path not in needed and unfinished.isdisjoint(path.parents) and path.stat().st_mtime < oldest:
            path.unlink()
    used = {
        f"{name}-{fingerprint}"
        for m in kept
        for models in (m.models, m.next_models)
        for name, fingerprint in models.items()
    }
    for folder in [*home.runs.iterdir(), *home.models.glob("*/")]:
        if folder.name not in used and folder.stat().st_mtime < oldest:
            shutil.rmtree(folder)
