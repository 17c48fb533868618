"""Step: dbt works out which reports tonight's rows change, and those are stored as new shards."""

from pathlib import Path

import duckdb
import pyarrow as pa

from radevents.ingest.contract import key_of
from radevents.lake.catalog import REJECTS, REVISION, current_rows, stored_rows
from radevents.lake.database import parquet
from radevents.lake.manifest import Manifest, shard_path
from radevents.lake.parquet import write_query, write_table
from radevents.pipeline import dbt
from radevents.pipeline.expectations import stop_if_failed
from radevents.pipeline.ingest import NUMBERED
from radevents.pipeline.patients import patient_links
from radevents.pipeline.run import Run
from radevents.tables import BIG, REPORT_KEY, TEXT, Columns, Table

VERSIONS: Columns = {**NUMBERED, **REVISION}
STORED_REPORTS = Table("reports", "", {**REPORT_KEY, **REVISION, "content_key": (TEXT, "")})
PLACES: Columns = {**REPORT_KEY, "place_no": (BIG, "")}
# Refused by the contract, or by the rules on versions.
REFUSED = """
    select * from tonight where reason is not null
    union all by name
    select tonight.* replace (v.reason as reason)
    from tonight join report_versions v using (revision, file_no, row) where v.reason is not null
"""


def execute(run: Run) -> None:
    draft, links = run.parent, patient_links(run.settings)
    draft.version, draft.run_id, draft.inbox = draft.version + 1, run.id, run.load("plan")["inbox"]
    links_key = key_of(str(links.to_pylist())) if len(links) else ""
    is_relinked, draft.patient_links = links_key != draft.patient_links, links_key
    if run.deliveries or is_relinked:
        (run.folder / dbt.DATABASE).unlink(missing_ok=True)
        with dbt.open_build(run) as connection:
            _define_sources(run, connection, links, is_relinked)
        checks = dbt.build(run, "path:models/staging", "path:models/corpus")
        run.save("corpus_checks", checks)
        stop_if_failed(checks)
        with dbt.open_build(run) as connection:
            _store_versions(run, connection, draft)
            _store_rejects(run, connection, draft)
            _store_changes(run, connection, draft)
    run.save("corpus", draft)


def _define_sources(run: Run, connection: duckdb.DuckDBPyConnection, links: pa.Table, is_relinked: bool) -> None:
    home, parent = run.home, run.parent
    failed = [check for check in run.load("input_checks") if not check["is_passed"]]
    aside = pa.Table.from_pylist(failed, pa.schema([("file_no", BIG), ("institution", TEXT)]))
    connection.from_arrow(aside).create("set_aside")
    connection.from_arrow(links).create("links")
    connection.execute(
        "create table parameters as select ?::integer as revision, ? as is_relinked, ?::varchar[] as uncollected",
        [parent.version + 1, is_relinked, run.settings.uncollected_modalities],
    )
    paths = [path for delivery in run.deliveries if (path := run.arrivals(delivery)).exists()]
    connection.execute(
        f"""
        create view tonight as select *, {parent.version + 1} as revision from ({stored_rows(NUMBERED, paths)});
        create view accepted as from tonight anti join set_aside using (file_no, institution) where reason is null;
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
        "arrivals": "from main.accepted",
        "earlier_versions": stored_rows(VERSIONS, files("report_versions")),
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
    outcomes = f"select outcome, count(*) from report_versions where revision = {draft.version} group by all"
    counts = dict(connection.execute(outcomes).fetchall())
    [(changed,)] = connection.execute("select count(*) from changed_reports").fetchall()
    loaded, duplicate = counts.get("loaded", 0), counts.get("duplicate", 0)
    run.save("counts", {"rows_loaded": loaded, "rows_duplicate": duplicate, "reports_changed": changed})
    if loaded:
        path = run.home.private / "report_versions" / f"{run.id}.parquet"
        kept = "(from report_versions where outcome = 'loaded')"
        write_query(path, connection, f"from accepted semi join {kept} using (revision, file_no, row)")
        draft.add(run.home, "report_versions", path)


def _store_rejects(run: Run, connection: duckdb.DuckDBPyConnection, draft: Manifest) -> None:
    """Reasons are published. The refused rows themselves are kept in private."""
    files = [
        {"file_no": d.number, "source_file": d.name, "file_key": run.load(f"file-{d.number}")["key"], "run_id": run.id}
        for d in run.deliveries
    ]
    if not files:
        return
    connection.register("files", pa.Table.from_pylist(files))
    whole_files = [
        {**files[check["file_no"]], "institution": check["institution"], "reason": _reason(check)}
        for check in run.load("input_checks")
        if not check["is_passed"]
    ]
    connection.register("whole_files", REJECTS.from_rows(whole_files))
    columns = ", ".join(f'"{name}"' for name in REJECTS.columns)
    query = f"""
        from ({current_rows(run.home, draft, REJECTS)}) anti join files using (file_key)
        union all by name (
            from (select {columns} from ({REFUSED}) join files using (file_no) union all by name from whole_files)
            qualify row_number() over (partition by file_key, institution, "row", reason order by source_file) = 1
        )
    """
    write_query(run.published("rejects"), connection, query)
    draft.files["rejects"] = [run.home.relative(run.published("rejects"))]
    if connection.execute(f"from ({REFUSED}) limit 1").fetchall():
        path = run.home.private / "refused_rows" / f"{run.id}.parquet"
        write_query(path, connection, f"from ({REFUSED}) join files using (file_no)")
        draft.add(run.home, "refused_rows", path)


def _reason(check: dict[str, str]) -> str:
    is_unreadable = check["check_name"] == "file_is_readable"
    return check["description"] if is_unreadable else f"set aside by {check['check_name']}: {check['description']}"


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
