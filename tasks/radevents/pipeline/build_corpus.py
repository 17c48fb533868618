"""Step: dbt works out which reports tonight's rows change, and those are stored as new shards."""

from pathlib import Path

import duckdb
import pyarrow as pa

from radevents.ingest.contract import key_of
from radevents.lake.catalog import REPORT_VERSIONS, REVISION, current_rows, stored_rows
from radevents.lake.database import parquet
from radevents.lake.manifest import Manifest, shard_path
from radevents.lake.parquet import write_query, write_table
from radevents.pipeline import dbt
from radevents.pipeline.expectations import stop_if_failed
from radevents.pipeline.ingest import NUMBERED
from radevents.pipeline.patients import patient_links
from radevents.pipeline.rejects import define_files, store_rejects
from radevents.pipeline.run import Run
from radevents.tables import BIG, REPORT_KEY, TEXT, Columns, Table

STORED_REPORTS = Table("reports", "", {**REPORT_KEY, **REVISION, "content_key": (TEXT, "")})
PLACES: Columns = {**REPORT_KEY, "place_no": (BIG, "")}


def execute(run: Run) -> None:
    draft, links = run.parent, patient_links(run.settings)
    draft.version, draft.run_id, draft.inbox = draft.version + 1, run.id, run.load("plan")["inbox"]
    draft.as_of = max(draft.as_of, run.load("plan")["day"])
    links_key = key_of(str(links.to_pylist())) if len(links) else ""
    is_relinked, draft.patient_links = links_key != draft.patient_links, links_key
    if run.deliveries or is_relinked:
        (run.folder / dbt.DATABASE).unlink(missing_ok=True)
        with dbt.open_build(run) as connection:
            define_sources(run, connection, links, is_relinked)
        checks = dbt.build(run, "path:models/staging", "path:models/corpus")
        run.save("corpus_checks", checks)
        stop_if_failed(checks)
        with dbt.open_build(run) as connection:
            _store_versions(run, connection, draft)
            store_rejects(run, connection, draft)
            _store_changes(run, connection, draft)
    run.save("corpus", draft)


def define_sources(run: Run, connection: duckdb.DuckDBPyConnection, links: pa.Table, is_relinked: bool) -> None:
    home, parent = run.home, run.parent
    failed = [check for check in run.load("input_checks") if not check["is_passed"]]
    aside = pa.Table.from_pylist(failed, pa.schema([("file_no", BIG), ("institution", TEXT)]))
    connection.from_arrow(aside).create("quarantined")
    connection.from_arrow(links).create("links")
    connection.execute(
        "create table parameters as select ?::integer as revision,"
        " ? as is_relinked, ?::varchar[] as uncollected, ? as rows_read",
        [parent.version + 1, is_relinked, run.settings.uncollected_modalities, run.rows_read],
    )
    paths = [path for delivery in run.deliveries if (path := run.arrivals(delivery)).exists()]
    connection.execute(
        f"""
        create view tonight as select *, {parent.version + 1} as revision from ({stored_rows(NUMBERED, paths)});
        create view accepted as from tonight anti join quarantined using (file_no, institution) where reason is null;
        create table touched as select distinct report_key from accepted;
        """
    )

    def files(table: str) -> list[Path]:
        return (
            parent.paths(home, table)
            if is_relinked
            else files_holding(connection, parent.paths(home, table), "touched")
        )

    sources = {
        "tonight": "from main.tonight",
        "arrivals": "from main.accepted",
        "earlier_versions": stored_rows(REPORT_VERSIONS.columns, files("report_versions")),
        "stored_reports": current_rows(home, parent, STORED_REPORTS, files("reports")),
        "earlier_places": stored_rows(PLACES, parent.paths(home, "corpus_folds")),
        "patient_links": "from main.links",
        "parameters": "from main.parameters",
    }
    dbt.define(connection, "lake", sources)


def files_holding(connection: duckdb.DuckDBPyConnection, paths: list[Path], keys: str) -> list[Path]:
    """Those with any of a table's report keys. Only that column is read, so history's text is left alone."""
    if not paths:
        return []
    query = f"select distinct filename from {parquet(paths, ', filename = true')} semi join {keys} using (report_key)"
    return sorted(Path(name) for (name,) in connection.execute(query).fetchall())


def _store_versions(run: Run, connection: duckdb.DuckDBPyConnection, draft: Manifest) -> None:
    counts = dict(connection.execute("select 'rows_' || outcome, count(*) from row_outcomes group by all").fetchall())
    [(changed,)] = connection.execute("select count(*) from changed_reports").fetchall()
    run.save("counts", {**counts, "reports_changed": changed})
    define_files(run, connection)
    new = "(from row_outcomes where outcome in ('loaded', 'superseded'))"
    names = ", ".join(f'"{name}"' for name in REPORT_VERSIONS.columns)
    named = "coalesce(patient_name, birth_date) is not null and report_key in"
    named += " (select report_key from report_versions where outcome != 'rejected')"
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
        "corpus_folds": f"select *, {draft.version} as revision from corpus_folds",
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
