"""Step: dbt works out which reports tonight's rows change, and those are stored as new shards."""

import duckdb
import pyarrow as pa

from radevents.ingest.contract import key_of
from radevents.lake.dbt_project import compiled_project
from radevents.lake.manifest import Manifest, shard_path
from radevents.lake.parquet import write_query, write_table
from radevents.lake.schemas import REPORT_VERSIONS
from radevents.pipeline import dbt
from radevents.pipeline.corpus_sources import define_sources
from radevents.pipeline.expectations import stop_if_failed
from radevents.pipeline.patients import patient_links
from radevents.pipeline.rejects import define_files, store_rejects
from radevents.pipeline.run import Run, latest_day
from radevents.pipeline.state import (
    Checks,
    Corpus,
    RowCounts,
)


def execute(run: Run) -> None:
    draft, links = run.parent, patient_links(run.settings)
    draft.version, draft.run_id, draft.inbox = draft.version + 1, run.id, run.plan.inbox
    # Release 0.1.0 accepted a day in the future, which must not hold for good.
    last_day = draft.as_of if draft.as_of <= latest_day().isoformat() else ""
    draft.as_of = max(last_day, run.plan.day.isoformat())
    links_key = key_of(str(links.to_pylist())) if len(links) else ""
    is_relinked, draft.patient_links = links_key != draft.patient_links, links_key
    counts = RowCounts()
    if run.deliveries or is_relinked:
        dbt.remove_build(run.folder)
        with dbt.open_build(run.folder) as connection:
            define_sources(run, connection, links, is_relinked)
            project = compiled_project(run.settings.dbt_variables)
            checks = dbt.build(project.folder, run.folder, ["path:models/staging", "path:models/corpus"])
            run.save(Checks(checks), "build_corpus")
            stop_if_failed(checks)
            counts = _count_rows(connection)
            _store_versions(run, connection, draft)
            store_rejects(run, connection, draft)
            _store_changes(run, connection, draft)
    run.save(Corpus(draft, counts))


def _count_rows(connection: duckdb.DuckDBPyConnection) -> RowCounts:
    counts = dict(connection.execute("select 'rows_' || outcome, count(*) from row_outcomes group by all").fetchall())
    [(changed,)] = connection.execute("select count(*) from changed_reports").fetchall()
    return RowCounts(**counts, reports_changed=changed)


def _store_versions(run: Run, connection: duckdb.DuckDBPyConnection, draft: Manifest) -> None:
    define_files(run, connection)
    new = "(from row_outcomes where outcome in ('loaded', 'superseded'))"
    names = ", ".join(f'"{name}"' for name in REPORT_VERSIONS.columns)
    named = "coalesce(patient_name, birth_date) is not null and report_key in"
    named += " (select report_key from version_outcomes where outcome != 'rejected')"
    for table, path, query in (
        (
            "report_versions",
            run.published("report_versions"),
            f'select {names} from accepted semi join {new} using (file_no, "row") join files using (file_no)',
        ),
        (
            "identities",
            run.private("identities"),
            f"select distinct report_key, patient_key, patient_name, birth_date from accepted where {named}",
        ),
    ):
        if write_query(path, connection, query):
            draft.add(run.home, table, path)
        else:
            path.unlink()


def _store_changes(run: Run, connection: duckdb.DuckDBPyConnection, draft: Manifest) -> None:
    queries = {
        "superseded": "select report_key, revision from changed_reports where revision is not null",
        "corpus_folds": f"select *, {draft.version} as revision from new_folds",
    }
    for table, query in queries.items():
        if connection.execute(f"{query} limit 1").fetchall():
            write_query(run.published(table), connection, query)
            draft.add(run.home, table, run.published(table))
    changed = f"select *, {draft.version} as revision from current_reports semi join changed_reports using (report_key)"
    for number, reports in enumerate(connection.sql(changed).to_arrow_reader(run.settings.shard_reports)):
        shard = f"{run.id}-{number:04d}"
        draft.shards[shard] = write_table(shard_path(run.home, shard), pa.Table.from_batches([reports]))
        draft.add(run.home, "reports", shard_path(run.home, shard))
