"""Step: dbt builds the site's own models over all of history, from the tables that are about to be published.

The run is approved before this step begins, so nothing that goes wrong here holds back anything else. A model that
fails, or whose test does, keeps the rows that it had, and so do the models that read it.
"""

from typing import Any

import duckdb

from radevents.errors import describe
from radevents.lake.database import literal
from radevents.lake.dbt_catalog import RELATION
from radevents.lake.dbt_project import compiled_project
from radevents.lake.home import replacing
from radevents.lake.manifest import Manifest, SiteTable
from radevents.lake.site_tables import stored_as
from radevents.lake.views import warehouse_views
from radevents.pipeline import dbt
from radevents.pipeline.run import Run
from radevents.pipeline.site_project import SITE, assemble, site_files
from radevents.pipeline.state import Approved, Check, Checks

GATE = "site"


def execute(run: Run) -> None:
    """Add the site's tables to the approved manifest. What fails becomes a failed check, and never an error."""
    draft, checks = run.load(Approved).draft, []
    try:
        if site_files(run.home):
            run.save(Checks([_failure("models/", "The step did not finish.")]), "build_site_models")
            checks = _build(run, draft)
        else:
            _replace_site_tables(draft, {})
        run.save(Approved(draft))
    except Exception as error:
        checks = [_failure("models/", describe(error))]
    run.save(Checks(checks), "build_site_models")


def _build(run: Run, draft: Manifest) -> list[Check]:
    folder = run.folder / "site"
    options = assemble(run.home, compiled_project(draft.view_settings), folder / "project")
    dbt.remove_build(folder)
    with dbt.open_build(folder) as connection:
        dbt.define(connection, "main", {name: sql for name, (_, sql) in warehouse_views(run.home, draft).items()})
        arguments = ["build", *dbt.QUIET, *options, "--select", *SITE, "--exclude-resource-types", "unit_test"]
        outcome = dbt.invoke(folder / "project", folder, arguments)
        if outcome.exception:  # the project could not be read, so no row was
            return [_failure("models/", " ".join(str(outcome.exception).split()))]
        checks = [_check(result) for result in outcome.result if result.status != "skipped"]
        tests = (result for result in outcome.result if result.node.resource_type == "test")
        doubted = {key for test in tests if test.status in ("fail", "error") for key in test.node.depends_on.nodes}
        tables = {}
        for result in outcome.result:  # in the order of building
            node = result.node
            if node.resource_type == "test" or node.config.materialized == "ephemeral":
                continue
            if result.status == "success" and node.unique_id not in doubted:
                try:
                    tables[node.name] = _publish(run, connection, draft, node)
                    continue
                except duckdb.Error as error:
                    checks.append(_failure(node.name, dbt.cause_of(str(error))))
            if node.name in draft.site_tables:
                tables[node.name] = draft.site_tables[node.name]
    _replace_site_tables(draft, tables)
    return checks


def _publish(run: Run, connection: duckdb.DuckDBPyConnection, draft: Manifest, node: Any) -> SiteTable:
    """A view stays a view if the warehouse has all that it reads under the same names. All else is stored."""
    columns = {name.lower(): column.description for name, column in node.columns.items()}
    comments = {name: columns.get(name.lower(), "") for name in connection.sql(f"from {node.relation_name}").columns}
    sql = None
    known = {
        key.split(".")[2] for key in (*node.depends_on_nodes, *(cte.id for cte in getattr(node, "extra_ctes", [])))
    }
    if node.config.materialized == "view" and all(
        schema == "main" and name in known for schema, name in RELATION.findall(node.compiled_code)
    ):
        sql = RELATION.sub(r'main."\2"', node.compiled_code) + "\n"
    else:
        path = run.published(stored_as(node.name))
        with replacing(path) as file:
            connection.execute(f"copy (from {node.relation_name}) to {literal(file)} (compression zstd)")
        draft.files[stored_as(node.name)] = [run.home.relative(path)]
    return {"comment": node.description, "columns": comments, "sql": sql}


def _replace_site_tables(draft: Manifest, tables: dict[str, SiteTable]) -> None:
    for name in draft.site_tables:
        if name not in tables or tables[name]["sql"]:
            draft.files.pop(stored_as(name), None)
    draft.site_tables = tables


def _check(result: Any) -> Check:
    if result.status == "error":
        return _failure(result.node.name, dbt.cause_of(result.message))
    if result.node.resource_type == "test":
        return dbt.as_check(result, GATE)
    return Check(GATE, "site_model_builds", True, "dbt built it.", result.node.name)


def _failure(subject: str, cause: str) -> Check:
    return Check(GATE, "site_model_builds", False, f"{cause} To see more, use `radevents dbt build`.", subject)
