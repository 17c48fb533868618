"""A snapshot's data card, which Hugging Face `datasets` also reads as the list of its tables."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pyarrow.parquet as pq

from radevents.lake.database import open_snapshot
from radevents.snapshots.manifest import SnapshotManifest
from radevents.tables import Table

BY_MODALITY = """
    select
        coalesce(modality, 'unknown') as modality, count(*) as reports, count(distinct patient_key) as patients,
        round(avg(length(text)))::integer as mean_characters, coalesce(sum(sentences), 0) as sentences,
        coalesce(sum(events), 0) as events, count(advised) as reports_with_recommendation
    from reports
    left join (select report_key, count(*) as sentences from sentences group by 1) using (report_key)
    left join (select report_key, count(*) as events from events group by 1) using (report_key)
    left join (select distinct report_key, true as advised from recommendations) using (report_key)
    group by 1 order by 2 desc, 1
"""
DEIDENTIFIED = """**De-identified** by a program, which misses some identifiers. That is no legal guarantee.
Ids are pseudonyms, identifiers in text are placeholders such as `[NAME]`, and all of a patient's dates are moved by the
same secret number of days. Intervals within a patient are true; dates cannot be compared between patients."""
IDENTIFIED = "This snapshot is **identified**: it holds patients' names, ids and true dates."


def write_card(folder: Path, manifest: SnapshotManifest, tables: Mapping[str, Table]) -> None:
    """Write the card of the Parquet files in a folder."""
    rows = {path.stem: pq.read_metadata(path).num_rows for path in sorted(folder.glob("*.parquet"))}
    with open_snapshot(folder) as connection:
        statistics = connection.sql(BY_MODALITY)
        by_modality = _table(statistics.columns, statistics.fetchall())
    lines = ["---", "configs:"]
    for name in filter(rows.get, rows):
        lines += [f"- config_name: {name}", f"  data_files: {name}.parquet", *["  default: true"] * (name == "reports")]
    cohort = {key: value for key, value in manifest["cohort"].items() if value}
    lines += [
        *("---", "# Radiology reports and their events", ""),
        *(DEIDENTIFIED if manifest["is_deidentified"] else IDENTIFIED, ""),
        f"Made by radevents {manifest['radevents']}. Its event tables are the output of models.",
        "`manifest.json` has their versions, and each file's checksum. Offsets are code points into `reports.text`.",
        *("", "Cohort:", "", f"    {json.dumps(cohort) if cohort else 'all reports'}", ""),
        *("## Open it", "", '    pandas.read_parquet("events.parquet")', "    duckdb.sql(\"from 'events.parquet'\")"),
        *('    arrow::read_parquet("events.parquet")', '    datasets.load_dataset("path/to/this/folder", "events")'),
        *("", "## By modality", "", *by_modality, "", "## Tables"),
    ]
    for name, count in rows.items():
        table, columns = tables[name], pq.read_schema(folder / f"{name}.parquet").names
        lines += ["", f"### {name}", "", f"{table.comment} Rows: {count:,}.", ""]
        lines += _table(["column", "meaning"], ([column, table.columns[column][1]] for column in columns))
    (folder / "README.md").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    return [
        "| " + " | ".join(" ".join(str(c).split()) for c in row) + " |"
        for row in (header, ["---"] * len(header), *rows)
    ]
