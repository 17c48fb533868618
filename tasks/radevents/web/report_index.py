"""Find a few reports' rows without reading all of history.

The temporary table `report_index` has what lists show of each report, and the shard that it lies in. It numbers the
reports from 0, newest first. Every extracted table has a file per shard, so a page reads only those files. A snapshot
has no shards, and reads its views.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from radevents.lake.database import literal, parquet
from radevents.lake.dbt_catalog import dbt_models
from radevents.lake.dbt_sources import PER_REPORT
from radevents.lake.manifest import Manifest
from radevents.lake.schemas import SUPERSEDED
from radevents.lake.views import current_rows, warehouse_views

if TYPE_CHECKING:
    from radevents.web.warehouse import Row, Warehouse

INDEX = """
    create temp table report_index as
    select
        (row_number() over (order by report_time desc nulls last, report_key) - 1)::int as number,
        report_key, patient_key, reports.institution, report_id, patient_id, report_time, updated_time, status,
        modality, exam, setting, report_type, names.radiologist, {shards} as shards,
        {report_number} as report_number, {patient_number} as patient_number
    from reports
    left join radiologist_names as names
        on reports.institution = names.institution and reports.radiologist = names.written_name
    {joined}
    order by number
"""
# A corrected report lies in several shards, and the views hide all but its last version.
SHARDS = "left join (select report_key, list(file_index::int) as shards from {files} group by all) using (report_key)"
VIEWS = "select sql from duckdb_views() where database_name = 'warehouse' and view_name in (select unnest($names))"
PUBLISHED_FILE = re.compile(r"/(published/(?:extracted/[^/']+/)?([^/']+)/[^/']+\.parquet)'")  # its path, and its table


def record_number(value: str) -> str:
    """SQL for an id without its letter case, its leading zeros, and its authority (as in 777^^^SOUTH)."""
    return f"ltrim(lower(split_part({value}, '^', 1)), '0')"


def _files_read_by(warehouse: "Warehouse") -> Manifest:
    """The files that this version's views name. Its manifest says the same, but is closed to those who only read."""
    manifest = Manifest()
    sql = " ".join(row["sql"] for row in warehouse.rows(VIEWS, names=list(PER_REPORT)))
    for path, table in dict.fromkeys(PUBLISHED_FILE.findall(sql)):
        manifest.files.setdefault(table, []).append(path)
    return manifest


class ReportIndex:
    """The index of one published version."""

    def __init__(self, warehouse: "Warehouse") -> None:
        self.warehouse, self._home = warehouse, warehouse.home
        manifest = None if self._home.is_snapshot else _files_read_by(warehouse)
        self.shards = manifest.paths(self._home, "reports") if manifest and warehouse.has_findings else []
        self._manifest = manifest if self.shards else None
        joined = SHARDS.format(files=parquet(self.shards)) if self.shards else ""
        numbers = {f"{name}_number": record_number(f"{name}_id") for name in ("report", "patient")}
        warehouse.execute(INDEX.format(shards="shards" if joined else "[]::int[]", joined=joined, **numbers))
        self._whole, self.size = self._views(None), len(self.numbers("true"))

    def find(self, where: str, **given: object) -> list["Row"]:
        """The index's rows that meet a condition, newest first."""
        return self.warehouse.rows(f"from report_index where {where} order by number", **given)

    def numbers(self, where: str, **given: object) -> np.ndarray:
        """The numbers of the reports that meet a condition, in order."""
        return np.sort(self.warehouse.table(f"select number from report_index where {where}", **given)[0].to_numpy())

    def keys(self) -> pa.ChunkedArray:
        """Each report's key, in the order of their numbers."""
        return self.warehouse.table("select report_key from report_index order by number")[0]

    def tables_of(self, reports: Sequence["Row"]) -> dict[str, str]:
        """SQL for those reports' rows of each table, given their rows of the index. A mart's columns have defaults."""
        keys = ", ".join(literal(report["report_key"]) for report in reports) or "null"
        views = self._views({self.shards[number].name for report in reports for number in report["shards"] or ()})
        return {name: f"(from {rows} where report_key in ({keys}))" for name, rows in views.items()}

    def whole(self, table: str) -> str:
        """SQL for all rows of an extracted table, without the cost of the columns that marts add."""
        return self._whole[table]

    def track_keys(self) -> str:
        """SQL for the patient_key, finding_key and track_key of at least each finding that continues a track."""
        if not self._manifest:
            return "findings"
        mart = dbt_models(self._manifest.view_settings)["finding_track_keys"]
        return f"({current_rows(self._home, self._manifest, mart.table)})"

    def _views(self, shards: set[str] | None) -> dict[str, str]:
        if not self._manifest:
            return {name: name for name in PER_REPORT}
        files = {
            table: [name for name in names if shards is None or name.rpartition("/")[2] in shards]
            for table, names in self._manifest.files.items()
            if table in PER_REPORT
        }
        files[SUPERSEDED.name] = self._manifest.files.get(SUPERSEDED.name, [])
        views = warehouse_views(self._home, replace(self._manifest, files=files))
        return {name: f"({query})" for name, (_, query) in views.items() if name in PER_REPORT}
