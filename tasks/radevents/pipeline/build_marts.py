"""Step: dbt moves the marts on by what tonight added and retired."""

import json
from datetime import datetime

import duckdb

from radevents.extractors import EXTRACTORS, OUTPUTS
from radevents.extractors.asthma.criteria import read_criteria
from radevents.extractors.source_version import digest
from radevents.extractors.store import ModelStore
from radevents.lake.dbt_catalog import dbt_tables
from radevents.lake.decisions import latest_decisions
from radevents.lake.journal import Journal
from radevents.lake.manifest import Manifest, list_results
from radevents.lake.parquet import write_query, write_table
from radevents.lake.schemas import MODEL_SCORES, MODELS, REVISION, SUPERSEDED
from radevents.lake.views import current_rows, files_holding, stored_rows
from radevents.pipeline import dbt
from radevents.pipeline.expectations import stop_if_failed
from radevents.pipeline.run import Run
from radevents.pipeline.state import Check, Checks, Corpus, Extraction, Marts, WantedModels
from radevents.tables import REPORTS, TEXT

COUNTS = ("modality_stats", "finding_stats", "certainty_stats", "cue_stats")  # moved on by each night's changes
HISTORIES = ("feed_days", "follow_ups", "asthma_status")  # kept through a change of models


def execute(run: Run) -> None:
    home, parent, draft = run.home, run.parent, run.load(Corpus).draft
    draft.models, wanted = run.load(Extraction).published_models, run.load(WantedModels).fingerprints
    draft.next_models = {} if wanted == draft.models else wanted
    list_results(home, draft)
    if draft.models != parent.models:
        _store_models(run, draft)
    draft.view_settings = {"look_back_days": run.settings.look_back_days}
    if scores := Journal(home, "scores").read():
        rows = [{**row, "scored_at": datetime.fromisoformat(row["scored_at"])} for row in scores]
        write_table(run.published("model_scores"), MODEL_SCORES.from_rows(rows))
        draft.files["model_scores"] = [home.relative(run.published("model_scores"))]
    with dbt.open_build(run) as connection:
        _define_sources(run, connection, parent, draft)
        _define_what_is_private(run, connection, draft)
    checks = dbt.build(run, "path:models/marts")
    run.save(Checks(checks), "build_marts")
    stop_if_failed(checks)
    with dbt.open_build(run) as connection:
        for mart in (*COUNTS, *HISTORIES):
            write_query(run.published(mart), connection, f"from {mart} order by all")
            draft.files[mart] = [home.relative(run.published(mart))]
        monitors = (
            "select *, 'monitor' as gate, institution || ' ' || modality as subject from feed_monitors order by all"
        )
        rows = connection.sql(monitors).to_arrow_table().drop_columns("modality").to_pylist()
    run.save(Marts(draft, [Check(**row) for row in rows]))


def _store_models(run: Run, draft: Manifest) -> None:
    store = ModelStore(run.home.models)
    rows = [
        {
            "extractor": name,
            "fingerprint": fingerprint,
            "tables": ", ".join(EXTRACTORS[name].outputs),
            "card": json.dumps(store.card(name, fingerprint)),
        }
        for name, fingerprint in draft.models.items()
    ]
    write_table(run.published("models"), MODELS.from_rows(rows))
    draft.files["models"] = [run.home.relative(run.published("models"))]


def _define_sources(run: Run, connection: duckdb.DuckDBPyConnection, parent: Manifest, draft: Manifest) -> None:
    """Under new models, or after an erasure, no earlier count holds, so all of history counts as added."""
    home = run.home
    before = parent if draft.models == parent.models and not run.has_erased else Manifest()
    replaced = [path for path in draft.paths(home, "superseded") if path not in before.paths(home, "superseded")]
    connection.execute(f"create or replace table replaced as {stored_rows(SUPERSEDED.columns, replaced)}")
    touched = {
        path.name for path in files_holding(connection, before.paths(home, "reports") if replaced else [], "replaced")
    }
    added, retired, arrived = {}, {}, {}
    for name, table in {"reports": REPORTS, **OUTPUTS}.items():
        arrived[name] = current_rows(
            home, draft, table, [p for p in draft.paths(home, name) if p.stem not in parent.shards]
        )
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
    dbt.define(connection, "previous", {mart: current_rows(home, before, dbt_tables()[mart]) for mart in COUNTS})
    day, models = run.plan.day, digest(draft.models.values())
    night = f"select date '{day}' as day, date '{draft.as_of}' as as_of, '{models}' as models"
    dbt.define(
        connection,
        "state",
        {"night": night, **{mart: current_rows(home, parent, dbt_tables()[mart]) for mart in HISTORIES}},
    )
    dbt.define(connection, "arrived", arrived)
    dbt.define(
        connection,
        "current",
        {name: current_rows(home, draft, table) for name, table in {"reports": REPORTS, **OUTPUTS}.items()},
    )


def _define_what_is_private(run: Run, connection: duckdb.DuckDBPyConnection, draft: Manifest) -> None:
    connection.register("latest_decisions", latest_decisions(run.home))
    connection.execute("create or replace table state.decisions as from latest_decisions")
    criteria = read_criteria(ModelStore(run.home.models).path("asthma", draft.models["asthma"]) / "criteria.toml")
    identities = stored_rows(
        dict.fromkeys(("report_key", "birth_date"), (TEXT, "")), draft.paths(run.home, "identities")
    )
    # Of a date whose day and month could be either way round, the year's end is taken.
    born = """coalesce(
        try_strptime(birth_date, ['%Y-%m-%d', '%Y%m%d']),
        try_strptime(regexp_extract(birth_date, '(19|20)[0-9]{2}') || '-12-31', '%Y-%m-%d')
    )"""
    views = {
        "asthma_limits": "select " + ", ".join(f"{value} as {name}" for name, value in criteria.limits.items()),
        "births": f"select patient_key, max({born}) as birth_date"
        f" from ({identities})"
        " join current.asthma_evidence using (report_key) group by all",
    }
    dbt.define(connection, "state", views)
