"""The sources of the dbt models that work out which reports a night changes."""

from dataclasses import asdict
from pathlib import Path

import duckdb
import pyarrow as pa

from radevents.lake.schemas import REPORT_VERSIONS, REVISION
from radevents.lake.views import current_rows, files_holding, stored_rows
from radevents.pipeline import dbt
from radevents.pipeline.arrivals import NUMBERED
from radevents.pipeline.run import Run
from radevents.tables import BIG, REPORT_KEY, TEXT, Columns, Table

STORED_REPORTS = Table("reports", "", {**REPORT_KEY, **REVISION, "content_key": (TEXT, "")})
PLACES: Columns = {**REPORT_KEY, "place_no": (BIG, "")}


def define_sources(run: Run, connection: duckdb.DuckDBPyConnection, links: pa.Table, is_relinked: bool) -> None:
    home, parent = run.home, run.parent
    failed = [asdict(check) for check in run.failed_input_checks]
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
