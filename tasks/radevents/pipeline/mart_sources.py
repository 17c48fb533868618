"""Fill the sources that the marts read, as views in dbt's database. lake/dbt_sources.py says what each source holds.

A night is either an update or a rebuild. In an update the marts start from last night's, and see what has changed. In a
rebuild nothing counted earlier holds, so all of history counts as added, and every patient as touched.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import duckdb

from radevents.extractors import EXTRACTORS, reference_tables
from radevents.extractors.asthma.criteria import read_criteria
from radevents.extractors.store import ModelStore, digest
from radevents.lake.dbt_catalog import dbt_models
from radevents.lake.dbt_sources import PER_REPORT
from radevents.lake.decisions import latest_decisions
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest
from radevents.lake.schemas import REVISION, SUPERSEDED
from radevents.lake.views import current_rows, files_holding, stored_rows
from radevents.pipeline import dbt
from radevents.tables import TEXT

# A report with no patient stands for itself.
PATIENTS = "select distinct patient_key, if(patient_key is null, report_key, null) as report_key"


@dataclass(frozen=True)
class Night:
    """What the marts are built from."""

    home: Home
    parent: Manifest
    draft: Manifest
    day: date
    is_rebuild: bool

    @property
    def before(self) -> Manifest:
        """The version whose marts are updated: an empty one in a rebuild."""
        return Manifest() if self.is_rebuild else self.parent

    def data_file(self, extractor: str, name: str) -> Path:
        """An extractor's data file as its published model has it, which is the site's own copy if it named one."""
        if fingerprint := self.draft.models.get(extractor):
            return ModelStore(self.home.models).path(extractor, fingerprint) / name
        return EXTRACTORS[extractor].folder / name

    def new_paths(self, table: str) -> list[Path]:
        """The table's files that the marts have not seen."""
        seen = set(self.before.paths(self.home, table))
        return [path for path in self.draft.paths(self.home, table) if path not in seen]


def define_mart_sources(connection: duckdb.DuckDBPyConnection, night: Night, wanted: Iterable[str]) -> None:
    """Define `night`, `previous`, `added`, `touched.patients`, and the wanted ones, each named as SOURCE.TABLE."""
    home, parent, draft, before = night.home, night.parent, night.draft, night.before
    marts = {name: model.table for name, model in dbt_models(draft.view_settings).items() if model.is_stored}
    replaced = night.new_paths(SUPERSEDED.name)
    connection.execute(
        f"create schema retired; create table retired.revisions as {stored_rows(SUPERSEDED.columns, replaced)}"
    )
    retired_shards = {
        p.stem for p in files_holding(connection, before.paths(home, "reports") * bool(replaced), "retired.revisions")
    }

    def current(name: str, is_read: Callable[[str], bool] = lambda shard: True) -> str:
        return current_rows(home, draft, PER_REPORT[name], [p for p in draft.paths(home, name) if is_read(p.stem)])

    def added(name: str) -> str:
        return current_rows(home, draft, PER_REPORT[name], night.new_paths(name))

    def retired(name: str) -> str:
        paths = [path for path in before.paths(home, name) if path.stem in retired_shards]
        rows = stored_rows({**PER_REPORT[name].columns, **REVISION}, paths)
        return f"select * exclude (revision) from ({rows}) semi join retired.revisions using (report_key, revision)"

    def touched(name: str) -> str:
        if night.is_rebuild:
            return current(name)
        return f"from ({current(name, touched_shards.__contains__)}) semi join touched.report_keys using (report_key)"

    selections: dict[str, Callable[[str], str]] = {
        "current": current,
        "added": added,
        "retired": retired,
        "touched": touched,
        "arrived": lambda name: current(name, lambda shard: shard not in parent.shards),
        "previous": lambda name: current_rows(home, before, marts[name]),
        "published": lambda name: current_rows(home, parent, marts[name]),
    }
    for source in ("current", "added", "retired"):
        dbt.define(connection, source, {"reports": selections[source]("reports")})
    touched_shards = _define_touched(connection, night)
    always = [*(f"added.{name}" for name in PER_REPORT), *(f"previous.{name}" for name in marts)]
    for source, name in (source.split(".") for source in {*always, *wanted}):
        if source in selections and name in (*PER_REPORT, *marts):
            # Finding the touched rows reads through all of history, so it is done once. Texts are seldom needed.
            is_copied = source == "touched" and not night.is_rebuild and name != "reports"
            dbt.define(connection, source, {name: selections[source](name)}, "table" if is_copied else "view")
    connection.execute("create schema recomputed")  # two per_patient models that made it at once would clash
    _define_night(connection, night)
    # Until the first run after an upgrade, `radevents dbt` meets models whose data files are of an earlier form.
    store, models = ModelStore(night.home.models), night.draft.models
    define_reference(connection, store.paths(models) if store.can_run(models) else {})


def define_reference(connection: duckdb.DuckDBPyConnection, model_folders: dict[str, Path]) -> None:
    """The source `reference`, which dbt/models/sources.yml declares."""
    connection.execute("create schema if not exists reference")
    for name, table in reference_tables(model_folders).items():
        connection.register("reference_rows", table)
        connection.execute(f"create or replace table reference.{name} as from reference_rows")


def _define_touched(connection: duckdb.DuckDBPyConnection, night: Night) -> set[str]:
    """Make the table `touched.patients`. Returns the shards that hold their reports."""
    reports = "from added.reports"
    if not night.is_rebuild:
        # An exam that was dated after last night's day may count from tonight.
        days = f"report_time::date > '{night.parent.as_of}' and report_time::date <= '{night.draft.as_of}'"
        reports += f" union all from retired.reports union all from current.reports where {days}"
    connection.execute(f"create schema touched; create table touched.patients as {PATIENTS} from ({reports})")
    if night.is_rebuild:
        return set(night.draft.shards)
    connection.execute(
        """
        create table touched.report_keys as select report_key from current.reports
        where coalesce(patient_key, report_key) in (select coalesce(patient_key, report_key) from touched.patients)
        """
    )
    return {
        path.stem for path in files_holding(connection, night.draft.paths(night.home, "reports"), "touched.report_keys")
    }


def _define_night(connection: duckdb.DuckDBPyConnection, night: Night) -> None:
    """The source `night`, which dbt/models/sources.yml declares."""
    home, draft = night.home, night.draft
    criteria = read_criteria(night.data_file("asthma", "criteria.toml"))
    days = f"date '{night.day}' as day, date '{draft.as_of}' as as_of"
    identities = dict.fromkeys(("report_key", "birth_date"), (TEXT, ""))
    views = {
        "run": f"select {days}, '{digest(draft.models.values())}' as models",
        "asthma_limits": "select " + ", ".join(f"{value} as {name}" for name, value in criteria.limits.items()),
        "identities": stored_rows(identities, draft.paths(home, "identities")),
    }
    dbt.define(connection, "night", views)
    dbt.load(connection, "night", {"decisions": latest_decisions(home)})
