"""Read one published version for the copy: its tables, and the rows that can differ from an earlier version's.

A manifest's files never change, so two manifests tell which reports changed between them without a look at history.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import duckdb

from radevents.errors import RadeventsError
from radevents.lake.database import identifier, literal
from radevents.lake.dbt_catalog import dbt_models
from radevents.lake.dbt_sources import PER_REPORT
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest
from radevents.lake.schemas import CORPUS_FOLDS, REPORT_VERSIONS, SQL_TYPES, SUPERSEDED
from radevents.lake.site_tables import site_views
from radevents.lake.views import current_rows, stored_rows, warehouse_views
from radevents.outputs.postgres.layout import KNOWN, Column, Layout, is_coded, lay_out
from radevents.settings import Postgres
from radevents.tables import REPORTS, TEXT, Table

PATIENT_NAMES = Table(
    "patient_names",
    "One row per patient whose reports came with a name.",
    {
        "patient_key": REPORTS.columns["patient_key"],
        "patient_name": (TEXT, "The patient's name. Several spellings are joined by '; '."),
    },
    key=("patient_key",),
)
MOST_KEYS = 200_000  # with more changed reports, comparing whole tables is as quick
# A document's id is its file's name. It comes with no patient and no time, in a folder or an archive. Only its long id
# tells it from a table's row in an archive. Release 0.1.0 stored neither that nor a file_key, so such rows count too.
NAMED_BY_FILES = r"""
    create temp table if not exists named_by_files as
    select distinct report_key, report_id from ({versions})
    where patient_id is null and document_id is null and report_time is null and updated_time is null
        and regexp_matches(source_file, '(\*|\.zip|\.(txt|rtf|html?|zip)\.gz)$', 'i')
        and (long_report_id is not null or file_key is null)
"""


@dataclass(frozen=True)
class Part:
    """The same part of a table on both sides: DuckDB's SQL for its rows, and Postgres's condition with its values."""

    rows: str
    condition: str = "true"
    values: dict[str, object] = field(default_factory=dict)


class Published:
    """One version of a home, on a DuckDB connection."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, home: Home, manifest: Manifest) -> None:
        self.connection, self.home, self.manifest = connection, home, manifest
        self.models = dbt_models(manifest.view_settings)
        self.ours = warehouse_views(home, manifest)
        self.ours[PATIENT_NAMES.name] = PATIENT_NAMES, self._patient_names()
        self.queries = {name: query for name, (_, query) in self.ours.items()}
        self.queries |= {name: query for name, _, query in site_views(home, manifest)}
        self._defined: set[str] = set()

    def layout(self, name: str, settings: Postgres) -> Layout:
        """What the table should look like in Postgres."""
        if name not in self.queries:
            raise RadeventsError("it is not in the warehouse, since it has not been built or has been deleted")
        # An extract's kept columns may hold anything, whatever they are called, and a site's model may pass them on.
        kept = self.manifest.kept_columns
        if site := self.manifest.site_tables.get(name):
            try:
                rows = self.connection.sql(self.whole(name).rows)
            except duckdb.Error:
                raise RadeventsError("it is not in the warehouse, since its SQL no longer fits") from None
            types = zip(rows.columns, map(str, rows.types), strict=True)
            columns = [
                Column(column, kind, site["columns"].get(column, ""), is_coded(column, None) and column not in kept)
                for column, kind in types
            ]
            return lay_out(name, site["comment"], columns, (), settings)
        table, kept = self.ours[name][0], kept if name == REPORTS.name else []
        columns = [
            Column(column, SQL_TYPES[kind], comment, is_coded(column, name) and column not in kept)
            for column, (kind, comment) in table.columns.items()
        ]
        return lay_out(name, table.comment, columns, table.key or tuple(KNOWN["keys"].get(name, ())), settings)

    def whole(self, name: str) -> Part:
        """All rows of a table."""
        # Defining a view opens all its files, so only those are defined that this one names.
        words = set(re.findall(r"\w+", re.sub(r"read_parquet\(\[.*?\], hive", "", self.queries[name].lower())))
        for other in list(self.queries)[: list(self.queries).index(name)]:
            if other.lower() in words and other not in self._defined:
                self.connection.execute(f"create view {identifier(other)} as {self.whole(other).rows}")
                self._defined.add(other)
        return Part(self.queries[name])

    def without_file_names(self, layout: Layout, part: Part) -> Part:
        """The same rows, less each report_id that is a file's name, unless the settings ask for it."""
        if not layout.hides_file_names:
            return part
        self.connection.execute(NAMED_BY_FILES.format(versions=self.queries[REPORT_VERSIONS.name]))
        key = "report_key" if "report_key" in layout.names else "report_id"
        hidden = f"if({key}::varchar in (select {key} from named_by_files), null, report_id) as report_id"
        return replace(part, rows=f"select * replace ({hidden}) from ({part.rows})")

    def _patient_names(self) -> str:
        """A report that was corrected over to another patient must not bring the first one's name along."""
        identities = dict.fromkeys(("report_key", "patient_key", "patient_name"), (TEXT, ""))
        return f"""
            with last_sent as (
                select report_key, max_by(patient_key, (revision, file_no, "row")) as patient_key
                from ({self.ours[REPORT_VERSIONS.name][1]}) group by report_key
            )
            select
                shown.patient_key, string_agg(distinct patient_name, '; ' order by patient_name) as patient_name
            from ({stored_rows(identities, self.manifest.paths(self.home, "identities"))})
            join last_sent using (report_key, patient_key)
            join ({self.ours[REPORTS.name][1]}) as shown using (report_key)
            where patient_name is not null and shown.patient_key is not null
            group by shown.patient_key
        """


class Changes:
    """What can differ between an earlier version and this one, given the same models and no erasure between them."""

    def __init__(self, published: Published, earlier: Manifest) -> None:
        self.published, self.earlier = published, earlier
        self.home, self.manifest = published.home, published.manifest
        # The current rows of a changed report lie in a new shard.
        files = {
            name: [self.home.relative(p) for p in self.manifest.paths(self.home, name) if p.stem not in earlier.shards]
            for name in PER_REPORT
        }
        self.of_new_shards = replace(self.manifest, files=self.manifest.files | files)

    def part(self, name: str) -> Part:
        """The rows of a table that can have changed. Of a mart that is made anew each night, that is all."""
        published, model = self.published, self.published.models.get(name)
        if name in self.manifest.site_tables or len(self.report_keys) > MOST_KEYS:
            return published.whole(name)
        if name == REPORT_VERSIONS.name:
            is_new = f"revision > {self.earlier.version}"
            return Part(f"from ({published.queries[name]}) where {is_new}", is_new)
        if name in KNOWN["per_patient_views"]:
            return self._of_patients(name, published.models[name].sql(self._patients_input))
        is_extended = any(other.adds_columns_to == name for other in published.models.values())
        if is_extended or (model and model.materialized == "per_patient"):
            return self._of_patients(name, published.queries[name])
        if name in (*PER_REPORT, CORPUS_FOLDS.name):
            rows = f"from ({self._new_views[name][1]}) where report_key in (from changed_reports)"
            return Part(rows, "report_key = any(%(reports)s)", {"reports": self.report_keys})
        return published.whole(name)

    @cached_property
    def _new_views(self) -> dict[str, tuple[Table, str]]:
        return warehouse_views(self.home, self.of_new_shards)

    @cached_property
    def report_keys(self) -> list[str]:
        """The reports that were added, replaced or withdrawn. They are also the table changed_reports."""
        then, now = (
            stored_rows(SUPERSEDED.columns, version.paths(self.home, SUPERSEDED.name))
            for version in (self.earlier, self.manifest)
        )
        stored = stored_rows(SUPERSEDED.columns, self.of_new_shards.paths(self.home, REPORTS.name))
        return self._keys(
            "changed_reports",
            f"select report_key from (({now}) except ({then}))"
            f" union select report_key from ({stored}) where revision > {self.earlier.version}",
        )

    @cached_property
    def patient_keys(self) -> list[str]:
        """Those reports' patients, before and after, and any whose exam was in the future before: changed_patients."""
        days = f"report_time::date > {literal(self.earlier.as_of or '0001-01-01')}"
        days += f" and report_time::date <= {literal(self.manifest.as_of or '0001-01-01')}"
        shards = {*self.earlier.paths(self.home, REPORTS.name), *self.manifest.paths(self.home, REPORTS.name)}
        reports = stored_rows(REPORTS.columns, sorted(shards))
        return self._keys(
            "changed_patients",
            f"select distinct coalesce(patient_key, report_key) from ({reports})"
            f" where report_key in (from changed_reports) or ({days})",
        )

    def _keys(self, table: str, query: str) -> list[str]:
        self.published.connection.execute(f"create or replace table {table} as {query}")
        return [key for (key,) in self.published.connection.execute(f"from {table}").fetchall()]

    def _of_patients(self, name: str, rows: str) -> Part:
        """A report with no patient counts as a patient, as it does in the per_patient marts."""
        condition, key = "patient_key = any(%(patients)s)", "patient_key"
        if "report_key" in self.published.ours[name][0].columns:
            condition += " or (patient_key is null and report_key = any(%(patients)s))"
            key = "coalesce(patient_key, report_key)"
        return Part(f"from ({rows}) where {key} in (from changed_patients)", condition, {"patients": self.patient_keys})

    def _patients_input(self, _: str, name: str) -> str:
        table = PER_REPORT.get(name) or self.published.models[name].table
        return f"(from ({current_rows(self.home, self.manifest, table)}) where patient_key in (from changed_patients))"
