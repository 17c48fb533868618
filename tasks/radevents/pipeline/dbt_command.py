"""`radevents dbt`: run any dbt command on a home, in a database of its own, so that nothing published is touched.

That database starts with a view for each published table, each other model and each source, all over the whole of
history. It is kept from one call to the next, until the home or radevents changes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import duckdb
from filelock import FileLock

from radevents.errors import RadeventsError
from radevents.lake.database import identifier, literal
from radevents.lake.dbt_catalog import dbt_models
from radevents.lake.dbt_project import Project, compiled_project
from radevents.lake.home import Home
from radevents.lake.manifest import read_manifest
from radevents.lake.site_tables import site_views
from radevents.lake.views import current_rows, warehouse_views
from radevents.pipeline import dbt
from radevents.pipeline.corpus_sources import define_sources
from radevents.pipeline.mart_sources import Night, define_mart_sources
from radevents.pipeline.patients import patient_links
from radevents.pipeline.run import begin
from radevents.pipeline.site_project import assemble
from radevents.settings import read_settings


def dbt_folder(home: Home) -> Path:
    """It lies among the folders of runs, so that `forget` and the passing of seven days clear it away."""
    return home.runs / "dbt"


def run_dbt(home: Home, arguments: Sequence[str]) -> bool:
    """Whether dbt succeeded. It writes its own log to the terminal."""
    home.require()
    folder, project = dbt_folder(home), compiled_project(read_settings(home.settings).dbt_variables)
    folder.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder / "dbt.lock"):
        options = assemble(home, project, folder / "project")
        prepared = folder / f"prepared-{read_manifest(home).version}-{project.folder.name}"
        if not prepared.exists():
            dbt.remove_build(folder)
        with dbt.open_build(folder) as connection:
            if not prepared.exists():
                _prepare(connection, home, project)
                prepared.touch()
            outcome = dbt.invoke(folder / "project", folder, [*arguments, *options])
    if outcome.exception:
        raise RadeventsError(f"dbt: {outcome.exception}")
    return bool(outcome.success)


def _prepare(connection: duckdb.DuckDBPyConnection, home: Home, project: Project) -> None:
    run = begin(home, reads_inbox=False, scratch=dbt_folder(home))
    manifest = replace(run.parent, as_of=run.plan.day.isoformat(), view_settings=run.settings.dbt_variables)
    define_sources(run, connection, patient_links(run.settings), is_relinked=False)
    define_mart_sources(connection, Night(home, manifest, manifest, run.plan.day, is_rebuild=True), project.sources)
    published = {name: sql for name, (_, sql) in warehouse_views(home, manifest).items()}
    models = dbt_models(manifest.view_settings)
    seeds = {name: model for name, model in models.items() if model.materialized == "seed"}
    for name, seed in seeds.items():  # dbt loads a seed only into a table
        path = project.folder / seed.node["original_file_path"]
        connection.execute(f"create table main.{name} as from read_csv({literal(path)})")
    dbt.define(connection, "main", {name: sql for name, sql in published.items() if name not in models})
    for name, model in models.items():
        if name not in seeds and model.materialized != "ephemeral":
            sql = current_rows(home, manifest, model.table) if model.is_stored else model.sql('"{}"."{}"'.format)
            dbt.define(connection, "main", {name: sql})
            if model.materialized == "per_patient":
                connection.execute(f"create schema if not exists recomputed; create table recomputed.{name} as {sql}")
    for name, table, sql in site_views(home, manifest):
        with suppress(duckdb.Error):  # an earlier view that no longer fits, which dbt is about to build again
            connection.execute(f"create {'view' if table['sql'] else 'table'} {identifier(name)} as {sql}")
