"""Copy the published tables that the settings list to Postgres, in one transaction.

The current manifest comes in, and the rows that differ go out. Each row in Postgres carries a hash of itself, and
Postgres notes which version of the home each table holds. So the home keeps no list of what was sent, and a copy that
fails or is killed changes nothing. A table is brought up to date in one of three ways:

- Usually only the reports or patients that changed since that version are compared (`published.py`).
- After a new model or an erasure, or when that version has been cleared away, all hashes are compared (`rows.py`).
- A table that is new, has other columns, or was touched by someone else is sent whole (`schema.py`).

A site's own model that cannot be copied is emptied, so that it keeps no withdrawn report and holds back no other table.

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
from radevents.pipeline.site_project import site_files
from radevents.pipeline.steps import without_report_text
from radevents.settings import Postgres

if TYPE_CHECKING:
    from radevents.outputs.postgres.schema import Held, Schema
    from radevents.outputs.postgres.server import Server


class ModelsNotCopied(RadeventsError):
    """Some of the site's own models failed, and are empty in Postgres. The other tables are up to date."""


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
                copy = _Copy(server, Published(connection, home, manifest), erasures, Path(scratch))
                copied = copy.send_tables(afresh, take_over)
        if copy.failures:
            causes = "; ".join(f"{name}: {cause}" for name, cause in copy.failures.items())
            raise ModelsNotCopied(f"all else is copied, but these models of yours have no rows there. {causes}")
        attempt.run_id = manifest.run_id
    return copied


class _Copy:
    """One copy, within its transaction."""

    def __init__(self, server: "Server", published: Published, erasures: list[str], scratch: Path) -> None:
        self.server, self.published, self.erasures, self.scratch = server, published, erasures, scratch
        self.failures: dict[str, str] = {}  # a site's model -> why it could not be copied
        self._changes: Changes | None = None

    def send_tables(self, afresh: bool, take_over: bool) -> list[Copied]:
        """A site's model that fails is emptied and noted in `failures`. Any other error ends the transaction."""
        from radevents.outputs.postgres.schema import Schema

        published, settings = self.published, self.server.settings
        schema = Schema(self.server, _home_id(published.home), take_over)
        # A model may never have been built, or may have been deleted since it was last copied.
        written = [path.stem for path in site_files(published.home).values() if path.suffix in (".sql", ".csv")]
        require_known(settings.tables, {*published.queries, *written, *schema.homes}, "tables")
        if bare := [name for name in settings.also_columns if "." not in name]:
            raise UsageError(f"'{bare[0]}' means nothing in [postgres] also_columns. Write it as TABLE.COLUMN.")
        schema.remove_all_but(settings.tables)
        copied = []
        for name in dict.fromkeys(settings.tables):
            if name in published.ours:
                copied.append(self._send(schema, name, afresh))
                continue
            try:
                with without_report_text(), self.server.undone_on_error():
                    copied.append(self._send(schema, name, afresh))
            except RadeventsError as error:
                self.failures[name] = str(error)
                schema.empty(name)
        if _erasures(published.home) != self.erasures:
            raise RadeventsError("a patient was being forgotten meanwhile: copy again")
        return copied

    def _send(self, schema: "Schema", name: str, afresh: bool) -> Copied:
        from radevents.outputs.postgres.rows import send_difference, send_rows

        server, published, manifest = self.server, self.published, self.published.manifest
        layout = published.layout(name, server.settings)
        asked_for = [column for column in server.settings.also_columns if column.partition(".")[0] == name]
        require_known(asked_for, column_names(layout), "also_columns")
        made_by = [manifest.models, manifest.marts_version, manifest.view_settings, self.erasures]
        recipe = key_of(repr([*made_by, layout.hides_file_names]))
        held = schema.prepare(layout, afresh)
        earlier = held and _version_held(published.home, manifest, held, recipe)
        part = self._changes_since(earlier).part(name) if earlier else published.whole(name)
        part = published.without_file_names(layout, part)
        if held:
            added, removed = send_difference(server, published.connection, layout, part, self.scratch)
        else:
            added, removed = send_rows(server, published.connection, layout, layout.hashed_rows(part.rows)), 0
        schema.finish(layout, held, manifest, recipe)
        return Copied(layout, added, removed)

    def _changes_since(self, earlier: Manifest) -> Changes:
        if not self._changes or self._changes.earlier != earlier:
            self._changes = Changes(self.published, earlier)
        return self._changes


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
