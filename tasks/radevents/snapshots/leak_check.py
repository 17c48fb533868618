"""Search each patient's rows for that patient's known identifiers, before a snapshot is kept."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from radevents.errors import GateClosed
from radevents.extractors import OUTPUTS, TASKS
from radevents.snapshots.deidentify import FREE_TEXT, Cleaned
from radevents.snapshots.known_identifiers import fold, places
from radevents.tables import TEXT


def check_reports(cleaned: Sequence[Cleaned], table: str = "reports") -> None:
    """Raise GateClosed if a de-identified row still has one of its known identifiers."""
    for row, known, edits in cleaned:
        for column in FREE_TEXT:
            text = row[column] or ""
            for start, end, kind in known.find(text):
                # A shifted date may happen to hold a name such as April, or to be the day of birth.
                written = (span for edit in edits.get(column, ()) for span in places(text, edit.new, lambda _: False))
                if not any(first <= start and end <= last for first, last in written):
                    raise _failure(kind, f"{table}.{column}")


def check_tables(cleaned: Sequence[Cleaned], tables: Mapping[str, pa.Table]) -> None:
    """These hold fragments. Words that also stand in the report were judged there, among their neighbours."""
    by_key = {one.row["report_key"]: (one.row, one.known.unmistakable - _our_words()) for one in cleaned}
    for name, table in tables.items():
        for key, text in _text_by_report(table):
            row, terms = by_key[key]
            folded = fold(text) if terms else ""
            for term in terms:
                if any(places(folded, term)) and not any(term in fold(row[c] or "") for c in FREE_TEXT):
                    raise _failure("name or id", name)


def _text_by_report(table: pa.Table) -> Iterator[tuple[str, str]]:
    columns = [table[f.name] for f in table.schema if f.type == TEXT and not f.name.endswith("_key")]
    if columns and len(table):
        rows = pc.binary_join_element_wise(*columns, "\n", null_handling="replace")
        grouped = pa.table({"key": table["report_key"], "row": rows}).group_by("key", use_threads=False)
        reports = grouped.aggregate([("row", "list")])
        yield from zip(reports["key"].to_pylist(), pc.binary_join(reports["row_list"], "\n").to_pylist(), strict=True)


@cache
def _our_words() -> frozenset[str]:
    """Codes such as Val and ali are also names."""
    said = [comment for table in OUTPUTS.values() for _, comment in table.columns.values()]
    said += [word for task in TASKS.values() for word in (*task.classes, *task.relations, *task.attributes)]
    return frozenset(re.findall(r"[a-z]+", " ".join(said).lower()))


def _failure(kind: str, where: str) -> GateClosed:
    return GateClosed(
        f"a patient's known {kind} is still in {where}, so no snapshot was kept. Narrow the cohort to find the report,"
        " then label it for the phi task or leave it out with --where"
    )
