"""A snapshot's marts: most are computed again from its own tables, by the dbt project's SQL."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import duckdb
import jinja2
import pyarrow as pa
import yaml

from radevents.bundled import DBT
from radevents.extractors import FLAGS
from radevents.lake.database import parquet
from radevents.lake.dbt_catalog import dbt_tables
from radevents.lake.parquet import write_query, write_table
from radevents.lake.views import stored_rows
from radevents.snapshots.pseudonyms import Key
from radevents.tables import TEXT

# These rest on what a snapshot lacks: the true day, birth dates, people's decisions and exams outside the cohort. So
# their rows are carried over from the home, and a text column that has no rule here is left out.
CARRIED = {"follow_ups": "report_key", "asthma_status": "patient_key"}
PSEUDONYMS = {
    **{column: column for column in ("report_key", "patient_key", "institution", "follow_up_key")},
    **dict.fromkeys(("completed_by", "superseded_by"), "report_key"),
}
CODED = (
    *("modality", "status", "criticality", "closed_by", "body_region", "exam_side", "concept", "laterality"),
    *("timing", "rule", "certainty"),
)
TRUE_DAYS = ("as_of", "decided_at")  # the manifest all but tells them, so shifted they would give the shift away
QUOTED = ("sentence_no", "test", "reason")  # of a follow-up: taken from the step that the snapshot's own text gives


class NotInSnapshot(Exception):
    """A mart needs a source that a snapshot does not have."""


def carry_over(home: duckdb.DuckDBPyConnection, folder: Path, key: Key | None) -> None:
    for name, link in CARRIED.items():
        rows = home.sql(f"from {name} semi join cohort using ({link})").to_arrow_table()
        home.register("carried", _deidentified(rows, key) if key else rows)
        query = _with_own_words(folder) if key and name == "follow_ups" else "from carried"
        write_query(
            folder / f"{name}.parquet",
            home,
            f"select columns(lambda c: c != 'decision_reason') from ({query}) order by all",
        )


def _deidentified(table: pa.Table, key: Key) -> pa.Table:
    kept = [f for f in table.schema if f.name not in TRUE_DAYS and (f.type != TEXT or f.name in (*PSEUDONYMS, *CODED))]
    rows = table.select([f.name for f in kept]).to_pylist()
    for row in rows:
        shift = key.shift(row["patient_key"], row["report_key"])
        row |= {column: value + shift for column, value in row.items() if isinstance(value, date)}
        row |= {column: key.pseudonym(kind, row[column]) for column, kind in PSEUDONYMS.items() if column in row}
    return pa.Table.from_pylist(rows, pa.schema(kept))


def _with_own_words(folder: Path) -> str:
    alike = "report_key, closed_by, body_region, laterality, concept"
    step = f"({alike}, row_number() over (partition by {alike} order by sentence_no, due_date, follow_up_key))::varchar"
    return f"""
        select coalesce(own.follow_up_key, home.follow_up_key) as follow_up_key,
            home.* exclude (follow_up_key, sentence_no, step), {", ".join(f"own.{column}" for column in QUOTED)}
        from (select *, {step} as step from carried) as home
        left join (
            select *, {step} as step from {parquet([folder / "advised_steps.parquet"])} where not is_declined
        ) as own using (step)
    """


def compute_marts(connection: duckdb.DuckDBPyConnection, folder: Path, settings: Mapping[str, Any]) -> None:
    """Every report counts as added, and none as counted before."""
    marts = {**dbt_tables(), **dbt_tables("view")}
    variables = {**yaml.safe_load((DBT / "dbt_project.yml").read_text(encoding="utf-8"))["vars"], **settings}
    macros = "".join(path.read_text(encoding="utf-8") for path in sorted(DBT.glob("macros/*.sql")))

    def ref(name: str) -> str:
        path = folder / f"{name}.parquet"
        if name in FLAGS:
            return f"(select report_key, sentence_no from {ref('sentences')} where {name})"
        if not path.exists():
            if name not in marts:
                raise NotInSnapshot
            model = next(DBT.glob(f"models/*/{name}.sql")).read_text(encoding="utf-8")
            given = {"ref": ref, "source": source, "var": variables.get, "this": SimpleNamespace(name=name)}
            query = jinja2.Environment().from_string(macros + model, given).render()
            rows = connection.sql(f"from ({query}\n) order by all").to_arrow_table()
            write_table(path, rows.select(list(marts[name].columns)).cast(marts[name].schema))
        return f"(from {parquet([path])})"

    def source(schema: str, name: str) -> str:
        if schema == "previous":
            return f"({stored_rows(marts[name].columns, [])})"
        if schema not in ("current", "added", "retired"):
            raise NotInSnapshot
        return f"(from {ref(name)} limit 0)" if schema == "retired" else ref(name)

    for mart in marts:
        with suppress(NotInSnapshot):
            ref(mart)
