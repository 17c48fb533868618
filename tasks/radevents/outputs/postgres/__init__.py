"""Copy the published tables that the settings list to Postgres, in one transaction.

The current manifest comes in, and the rows that differ go out. Each row in Postgres carries a hash of itself, and
Postgres notes which version of the home each table holds. So the home keeps no list of what was sent, and a copy that
fails or is killed changes nothing. A table is brought up to date in one of three ways:

- Usually only the reports or patients that changed since that version are compared (`published.py`).
- After a new model or an erasure, or when that version has been cleared away, all hashes are compared (`rows.py`).
- A table that is new, has other columns, or was touched by someone else is sent whole (`schema.py`).

`layout.py` decides which columns may leave the home, by `tables.toml`, and `server.py` holds the connection.
"""

import hmac
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from radevents.errors import RadeventsError, UsageError
from radevents.ingest.contract import key_of
from radevents.lake.database import open_database
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest, read_manifest, versions
from radevents.outputs.attempts import POSTGRES, attempting
from radevents.outputs.postgres.layout import Layout, column_names, require_known
from radevents.outputs.postgres.published import Changes, Published
from radevents.settings import Postgres

if TYPE_CHECKING:
    from radevents.outputs.postgres.schema import Held
    from radevents.outputs.postgres.server import Server


@dataclass(frozen=True)
class Copied:
    """What a copy did to one table."""

    layout: Layout
    added: int
    removed: int


def copy_to_postgres(home: Home, settings: Postgres, *, afresh: bool = False, take_over: bool = False) -> list[Copied]:
    """Bring Postgres up to the version that is published now. `afresh` sends every row again."""
    with attempting(home, POSTGRES) as attempt:
        try:
            from radevents.outputs.postgres.server import transaction
        except ImportError:
            raise UsageError('it needs the extra postgres, as in `pip install ".[postgres]"`') from None
        # What DuckDB spills lies among the runs' folders, so that `forget` and the sweep reach it after a kill.
        with transaction(settings) as server, tempfile.TemporaryDirectory(dir=home.runs, prefix="copy-") as scratch:
            erasures, manifest = _erasures(home), read_manifest(home)  # only now, since another copy may have run
            with open_database(Path(scratch)) as connection:
                connection.execute("set parquet_metadata_cache = true")
                published = Published(connection, home, manifest)
                copied = _copy(server, published, erasures, Path(scratch), afresh, take_over)
        attempt.run_id = manifest.run_id
    return copied


def _copy(
    server: "Server", published: Published, erasures: list[str], scratch: Path, afresh: bool, take_over: bool
) -> list[Copied]:
    from radevents.outputs.postgres.rows import send_difference, send_rows
    from radevents.outputs.postgres.schema import Schema

    home, manifest, settings, connection = published.home, published.manifest, server.settings, published.connection
    require_known(settings.tables, published.queries, "tables")
    layouts = {name: published.layout(name, settings) for name in settings.tables}
    asked_for = [name for name in settings.also_columns if name.partition(".")[0] in layouts or "." not in name]
    require_known(asked_for, column_names(layouts), "also_columns")
    schema = Schema(server, _home_id(home), take_over)
    schema.remove_all_but(list(layouts))
    recipe = key_of(repr([manifest.models, manifest.marts_version, manifest.view_settings, erasures]))
    copied, changes = [], None
    for name, layout in layouts.items():
        held = schema.prepare(layout, afresh)
        if held:
            earlier = _version_held(home, manifest, held, recipe)
            if earlier and not (changes and changes.earlier == earlier):
                changes = Changes(published, earlier)
            part = changes.part(name) if earlier and changes else published.whole(name)
            added, removed = send_difference(server, connection, layout, part, scratch)
        else:
            added, removed = send_rows(server, connection, layout, layout.hashed_rows(published.whole(name).rows)), 0
        schema.finish(layout, held, manifest, recipe)
        copied.append(Copied(layout, added, removed))
    if _erasures(home) != erasures:
        raise RadeventsError("a patient was being forgotten meanwhile: copy again")
    return copied


def _version_held(home: Home, manifest: Manifest, held: "Held", recipe: str) -> Manifest | None:
    """The version that a table holds, if the home still has it and only reports and days have come since."""
    if held.recipe != recipe or held.version not in versions(home):
        return None
    earlier = read_manifest(home, held.version)
    # A home that was restored from a backup gives the same numbers to other versions.
    return earlier if earlier.run_id == held.run_id and earlier.as_of <= manifest.as_of else None


def _erasures(home: Home) -> list[str]:
    """This changes both before and after an erasure, which is the one thing that rewrites a version's files."""
    folders = home.requests, home.private / "journal" / "forgotten"
    return sorted(path.name for folder in folders for path in folder.glob("[!.]*"))


def _home_id(home: Home) -> str:
    """The path counts, so that a copy of a home, made for a trial, cannot write over the dashboards' tables."""
    return hmac.new(home.secret(), bytes(home.root), "sha256").hexdigest()[:16]
