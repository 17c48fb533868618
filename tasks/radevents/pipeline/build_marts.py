"""Step: dbt builds the marts, as far as it can from that night's changes only."""

import json
from datetime import datetime

from radevents.extractors import EXTRACTORS
from radevents.extractors.store import ModelStore
from radevents.lake.dbt_catalog import DbtModel, dbt_models, sources_read, with_parents
from radevents.lake.dbt_project import compiled_project
from radevents.lake.journal import Journal
from radevents.lake.manifest import Manifest, list_results
from radevents.lake.parquet import write_table
from radevents.lake.schemas import MODEL_SCORES, MODELS
from radevents.pipeline import dbt
from radevents.pipeline.expectations import stop_if_failed
from radevents.pipeline.mart_sources import Night, define_mart_sources
from radevents.pipeline.mart_storage import store_marts
from radevents.pipeline.run import Run
from radevents.pipeline.state import Check, Checks, Corpus, Extraction, Marts, WantedModels

MONITORS = "feed_monitors"  # the model whose rows go to quality_checks
NIGHTLY_SOURCES = {"night", "published"}  # those that change though no report does


def execute(run: Run) -> None:
    """Build and store the marts. A failed dbt test closes the output gate."""
    home, parent, draft = run.home, run.parent, run.load(Corpus).draft
    draft.models, wanted = run.load(Extraction).published_models, run.load(WantedModels).fingerprints
    draft.next_models = {} if wanted == draft.models else wanted
    list_results(home, draft)
    if draft.models != parent.models:
        _store_models(run, draft)
    _store_model_scores(run, draft)
    draft.view_settings = run.settings.dbt_variables
    project, models = compiled_project(draft.view_settings), dbt_models(draft.view_settings)
    draft.marts_version = project.version
    is_rebuild = (
        run.has_erased
        or draft.models != parent.models
        or draft.marts_version != parent.marts_version
        or draft.as_of < parent.as_of
    )
    night = Night(home, parent, draft, run.plan.day, is_rebuild)
    dbt.remove_build(run.folder)
    with dbt.open_build(run.folder) as connection:
        define_mart_sources(connection, night, project.sources)
        [(patients,)] = connection.execute("select count(*) from touched.patients").fetchall()
        is_quiet = not is_rebuild and not patients
        selected = _changed_by_the_day(models) if is_quiet else _marts(models)
        unchanged = (model for model in models.values() if model.is_stored and model not in selected)
        dbt.define(connection, "main", {model.name: f"from previous.{model.name}" for model in unchanged})
        selection = [model.name for model in selected] if is_quiet else ["path:models/marts", "path:seeds"]
        checks = dbt.build(
            project.folder, run.folder, selection, is_small=patients < dbt.SMALL_NIGHT and not is_rebuild
        )
        run.save(Checks(checks), "build_marts")
        stop_if_failed(checks)
        store_marts(run, connection, night, selected)
        subject = "concat_ws(' ', institution, modality) as subject"
        monitors = connection.sql(f"select * exclude (modality), {subject} from {MONITORS} order by all")
        monitored = [Check("monitor", **row) for row in monitors.to_arrow_table().to_pylist()]
        run.save(Marts(draft, monitored, is_quiet, [path.stem for path in night.new_paths("reports")]))


def _marts(models: dict[str, DbtModel]) -> list[DbtModel]:
    return [model for model in models.values() if model.folder in ("marts", "seeds")]


def _changed_by_the_day(models: dict[str, DbtModel]) -> list[DbtModel]:
    """The marts to build on a night that touches no patient."""

    def is_per_patient(model: DbtModel) -> bool:
        return model.materialized == "per_patient"

    changed = [
        model.name
        for model in _marts(models)
        if (model.is_stored or model.name == MONITORS)
        and not is_per_patient(model)
        and NIGHTLY_SOURCES & sources_read(with_parents([model.name], models, is_per_patient))
    ]
    return with_parents(changed, models, lambda model: model.is_stored)


def _store_model_scores(run: Run, draft: Manifest) -> None:
    if scores := Journal(run.home, "scores").read():
        rows = [{**row, "scored_at": datetime.fromisoformat(row["scored_at"])} for row in scores]
        write_table(run.published("model_scores"), MODEL_SCORES.from_rows(rows))
        draft.files["model_scores"] = [run.home.relative(run.published("model_scores"))]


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
