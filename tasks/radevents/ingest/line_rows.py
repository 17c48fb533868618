"""Database exports with a row for each line of a report."""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import isfinite

from radevents.ingest.rows import Record, Rows, as_rows


def join_lines(chunks: Iterable[Rows]) -> Iterator[Rows]:
    """Rows of any other table pass through."""
    chunks = iter(chunks)
    for first in chunks:
        if "line_no" in first.columns:
            yield from as_rows(_reports(chain([first], chunks)), first.mapping)
        else:
            yield first


def _number(line: str) -> float:
    if not isfinite(number := float(line)):
        raise ValueError
    return number


def _reports(chunks: Iterable[Rows]) -> Iterator[tuple[int, Record, str | None]]:
    reports: dict[tuple[str | None, ...], tuple[int, Record, dict[float, str]]] = {}
    last_version: dict[tuple[str | None, ...], tuple[str | None, ...]] = {}
    problems: dict[tuple[str | None, ...], str] = {}
    key: tuple[str | None, ...] = ()
    for rows in chunks:
        for position, number in enumerate(rows.numbers):
            record = {column: values[position] for column, values in rows.columns.items()}
            report = record.get("institution"), (record.get("report_id") or "").strip()
            if position in rows.problems or not report[1]:
                problems[key] = "a row next to one of its lines could not be read, so a line may be missing"
                yield number, record, rows.problems.get(position)
                continue
            # Some exports state the version on a report's first line only.
            version = record.get("status") or None, record.get("updated_time") or None
            key = last_version[report] = (*report, *version) if any(version) else last_version.get(report, report)
            _, known, lines = reports.setdefault(key, (number, {}, {}))
            line, text = record.pop("line_no"), record.pop("text", None) or ""
            try:
                if lines.setdefault(_number(line or ""), text) != text:
                    problems[key] = "two of its lines have one number, and no status or updated_time tells them apart"
            except ValueError:
                problems[key] = "one of its lines has no number"
            if record.get("patient_id") and known.get("patient_id") not in (None, record["patient_id"]):
                problems[key] = "its lines are under different patients"
            known |= {column: value for column, value in record.items() if value and column not in known}
    for key, (number, known, lines) in reports.items():
        yield number, {**known, "text": "\n".join(lines[line] for line in sorted(lines))}, problems.get(key)
