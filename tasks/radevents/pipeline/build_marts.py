"""Step: dbt moves the marts on by what tonight added and retired."""

import json

import duckdb

from radevents.extractors import EXTRACTORS, OUTPUTS
from radevents.extractors.store import ModelStore
from radevents.lake.catalog import MODELS, REVISION, SUPERSEDED, current_rows, dbt_tables, stored_rows
from radevents.lake.manifest import Manifest, result_path
from radevents.lake.parquet import write_query, write_table
from radevents.pipeline import dbt
from radevents.pipeline.build_corpus import files_holding
from radevents.pipeline.expectations import stop_if_failed
from radevents.pipeline.run import Run
from radevents.tables import REPORTS

MARTS = ("modality_stats", "finding_stats", "certainty_stats", "cue_stats")


def execute(run: Run) -> None:
    home, parent, draft = run.home, run.parent, run.draft("corpus")
    draft.models, wanted = run.load("extraction")["shown"], run.load("models")
    draft.next_models = {} if wanted == draft.models else wanted
    draft.files |= {table: [] for table in OUTPUTS}
    for name, fingerprint in draft.models.items():
        for table in EXTRACTORS[name].outputs:
            for shard in draft.shards:
                draft.add(home, table, result_path(home, name, fingerprint, table, shard))
    if draft.models != parent.models:
        _store_models(run, draft)
    if any(draft.files.get(table) != parent.files.get(table) for table in ("reports", "superseded", *OUTPUTS)):
        with dbt.open_build(run) as connection:
            _define_sources(run, connection, parent, draft)
        checks = dbt.build(run, "path:models/marts")
        run.save("mart_checks", checks)
        stop_if_failed(checks)
        with dbt.open_build(run) as connection:
            for mart in MARTS:
                write_query(run.published(mart), connection, f"from {mart} order by all")
                draft.files[mart] = [home.relative(run.published(mart))]
    run.save("marts", draft)


def _store_models(run: Run, draft: Manifest) -> None:
    store = ModelStore(run.home.models)
    rows = [
        {"extractor": name, "fingerprint": fingerprint, "card": json.dumps(store.card(name, fingerprint))}
        for name, fingerprint in draft.models.items()
    ]
    write_table(run.published("models"), MODELS.from_rows(rows))
    draft.files["models"] = [run.home.relative(run.published("models"))]


def _define_sources(run: Run, connection: duckdb.DuckDBPyConnection, parent: Manifest, draft: Manifest) -> None:
    """Under new models nothing earlier holds, so all of history counts as added."""
    home = run.home
    before = parent if draft.models == parent.models else Manifest()
    replaced = [path for path in draft.paths(home, "superseded") if path not in before.paths(home, "superseded")]
    connection.execute(f"create or replace table replaced as {stored_rows(SUPERSEDED.columns, replaced)}")
    touched = {
        path.name for path in files_holding(connection, before.paths(home, "reports") if replaced else [], "replaced")
    }
    added, retired = {}, {}
    for name, table in {"reports": REPORTS, **OUTPUTS}.items():
        earlier = set(before.paths(home, name))
        added[name] = current_rows(
            home, draft, table, [path for path in draft.paths(home, name) if path not in earlier]
        )
        rows = stored_rows({**table.columns, **REVISION}, sorted(path for path in earlier if path.name in touched))
        retired[name] = (
            f"select * exclude (revision) from ({rows}) semi join main.replaced using (report_key, revision)"
        )
    dbt.define(connection, "added", added)
    dbt.define(connection, "retired", retired)
    dbt.define(connection, "previous", {mart: current_rows(home, before, dbt_tables()[mart]) for mart in MARTS})
    dbt.define(connection, "whole", {"reports": current_rows(home, draft, REPORTS)})
