"""Declare dbt's sources from the tables that Python declares, so that no second list has to be kept in step.

Every extractor's table, and `reports`, is a table of each source in SELECTIONS. Every mart is a table of `previous`
and of `published`. pipeline/mart_sources.py fills them, and the source `night`, which dbt/models/sources.yml declares.
"""

from collections.abc import Iterable
from typing import Any

from radevents.extractors import OUTPUTS
from radevents.lake.schemas import SQL_TYPES
from radevents.tables import REPORTS, Table

PER_REPORT = {REPORTS.name: REPORTS, **OUTPUTS}
SELECTIONS = {
    "current": "All rows, as tonight will leave them.",
    "touched": "All rows of the patients whom tonight touches. In a rebuild, all rows.",
    "added": "The rows that tonight adds. In a rebuild, all rows.",
    "retired": "The rows that tonight supersedes. In a rebuild, none.",
    "arrived": "The rows of the reports that came or changed tonight, even in a rebuild.",
}
EARLIER_MARTS = {
    "previous": "The marts as last night left them. In a rebuild, they are empty.",
    "published": "The marts as last night left them, even in a rebuild.",
}


def declare_sources(marts: Iterable[str]) -> dict[str, Any]:
    """The content of a dbt properties file."""
    tables = {name: [{"name": table} for table in PER_REPORT] for name in SELECTIONS}
    tables["current"] = [describe_table(table) for table in PER_REPORT.values()]
    tables |= {name: [{"name": mart} for mart in marts] for name in EARLIER_MARTS}
    descriptions = SELECTIONS | EARLIER_MARTS
    return {"sources": [{"name": name, "description": descriptions[name], "tables": tables[name]} for name in tables]}


def describe_table(table: Table) -> dict[str, Any]:
    """A table and its columns as dbt's properties files have them."""
    columns = [
        {"name": name, "data_type": SQL_TYPES[kind], "description": comment}
        for name, (kind, comment) in table.columns.items()
    ]
    return {"name": table.name, "description": table.comment, "columns": columns}
