"""Step: dbt works out which reports tonight's rows change, and those are stored as new shards."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from radevents.ingest.contract import key_of
from radevents.lake.dbt_catalog import DbtModel, dbt_models
from radevents.lake.dbt_project import compiled_project
from radevents.lake.manifest import Manifest, shard_path
from radevents.lake.parquet import write_query, write_tables
from radevents.pipeline import dbt
from radevents.pipeline.corpus_sources import define_sources
from radevents.pipeline.expectations import stop_if_failed
from radevents.pipeline.patients import patient_links
from radevents.pipeline.pulls import note_pulls
from radevents.pipeline.run import Run, latest_day
from radevents.pipeline.state import (
    Checks,
    Corpus,
    FileRead,
    RowCounts,
)
from radevents.vocabulary import column_name


def prepare(run: Run) -> None:
    """Load what the step needs."""
    dbt.load_library(compiled_project(run.settings.dbt_variables).folder)


def execute(run: Run) -> None:
    """Begin the next manifest, and put in it the reports, versions, folds and rejects that tonight brings."""
    draft, links = run.parent, patient_links(run.settings)
    draft.version, draft.run_id, draft.inbox = draft.version + 1, run.id, run.plan.inbox
    # Release 0.1.0 accepted a day in the future, which must not hold for good.
    last_day = draft.as_of if draft.as_of <= latest_day().isoformat() else ""
    draft.as_of = max(last_day, run.plan.day.isoformat())
    links_key = key_of(str(links.to_pylist())) if len(links) else ""
    is_relinked, draft.patient_links = links_key != draft.patient_links, links_key
    kept = {column_name(name) for source in run.settings.sources.values() for name in source.keep_columns}
    draft.kept_columns = sorted(kept)
    counts = RowCounts()
    if run.deliveries or is_relinked:
        dbt.remove_build(run.folder)
        with dbt.open_build(run.folder) as connection:
            define_sources(run, connection, links, is_relinked)
            project = compiled_project(run.settings.dbt_variables)
            selection = ["path:models/staging", "path:models/corpus"]
            is_small = run.rows_read < dbt.SMALL_NIGHT and not is_relinked
            checks = dbt.build(project.folder, run.folder, selection, is_small=is_small)
            run.save(Checks(checks), "build_corpus")
            stop_if_failed(checks)
            counts = _count_rows(connection)
            for model in dbt_models(run.settings.dbt_variables).values():
                _store(run, connection, draft, model)
            _store_shards(run, connection, draft)
        _note_quarantined(run, draft)
    note_pulls(run, draft)
    run.save(Corpus(draft, counts))


def _count_rows(connection: duckdb.DuckDBPyConnection) -> RowCounts:
    counts = dict(connection.execute("select 'rows_' || outcome, count(*) from row_outcomes group by all").fetchall())
    [(changed,)] = connection.execute("select count(*) from changed_reports").fetchall()
    return RowCounts(**counts, reports_changed=changed)


def _store(run: Run, connection: duckdb.DuckDBPyConnection, draft: Manifest, model: DbtModel) -> None:
    """Write a model's rows into the table that its configuration names, if it names one."""
    if table := model.meta.get("appends_to") or model.meta.get("replaces"):
        path = run.private(table) if model.meta.get("private") else run.published(table)
        rows = write_query(path, connection, f"from {model.name}")
        if "replaces" in model.meta:
            draft.files[table] = [run.home.relative(path)]
        elif rows:
            draft.add(run.home, table, path)
        else:
            path.unlink()


def _store_shards(run: Run, connection: duckdb.DuckDBPyConnection, draft: Manifest) -> None:
    def shards() -> Iterator[tuple[Path, pa.Table]]:
        batches = connection.sql("from new_reports").to_arrow_reader(run.settings.shard_reports)
        for number, reports in enumerate(batches):
            shard = f"{run.id}-{number:04d}"
            draft.shards[shard] = len(reports)
            draft.add(run.home, "reports", shard_path(run.home, shard))
            yield shard_path(run.home, shard), pa.Table.from_batches([reports])

    write_tables(shards())


def _note_quarantined(run: Run, draft: Manifest) -> None:
    """Remember the files that were set aside, so that a replay can read them again."""
    keys = {d.number: run.load(FileRead, d.number).key for d in run.deliveries if not d.replays}
    for key in keys.values():
        draft.quarantined.pop(key, None)
    failed = {check.file_no for check in run.failed_input_checks}
    for delivery in run.deliveries:
        if delivery.number in failed and delivery.paths and not delivery.replays:
            draft.quarantined[keys[delivery.number]] = [delivery.paths, delivery.name, delivery.institution]
