"""radevents turns radiology reports into event tables.

This module is the Python interface. `extract`, `assess` and `find_phi` take texts in memory and return Arrow tables,
with the starter models and no home. `connect` opens the tables that the nightly job has published. Each imports what it
needs when it is called, so that importing the package is quick.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from radevents.errors import RadeventsError

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    import duckdb
    import pyarrow as pa

__all__ = ["RadeventsError", "assess", "connect", "extract", "find_phi"]


def extract(reports: Sequence[str] | pa.Table, *, operating_point: str = "balanced") -> dict[str, pa.Table]:
    """Extract every table from a list of texts, or from a table with the columns of an extract.

    Texts get their position in the list as report_id. A row that the nightly job would reject raises RadeventsError.
    """
    from radevents.api import extract_reports

    return extract_reports(reports, {"recommendations": {"operating_point": operating_point}})


def assess(texts: Sequence[str], starts: Sequence[int], ends: Sequence[int], language: str = "en") -> pa.Table:
    """Certainty, temporality, experiencer and cue for your own spans: a row for each text and its start and end."""
    from radevents.api import assess_spans

    return assess_spans(texts, starts, ends, language)


def find_phi(texts: Sequence[str], language: str = "en", *, also: Sequence[str] = ()) -> pa.Table:
    """The identifiers in texts: text_no, type, start_char and end_char. `also` may name "ethnicity" and "relation"."""
    from radevents.api import find_identifiers

    return find_identifiers(texts, language, also)


def connect(home: str | PathLike[str] | None = None) -> duckdb.DuckDBPyConnection:
    """A read-only connection to a snapshot, or to a home's warehouse as it is at this moment."""
    from radevents.lake.database import open_warehouse
    from radevents.lake.home import Home

    return open_warehouse(Home.at(home))
