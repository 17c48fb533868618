"""Database exports with a row for each line or section of a report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby
from math import isfinite

from radevents.errors import UnreadableRow
from radevents.ingest.bodies import as_plain_text
from radevents.ingest.parts import Part, join_parts, section_named, with_heading
from radevents.ingest.rows import Record, Rows, Unread, as_rows
from radevents.vocabulary import VOCABULARY, plain

Key = tuple[str | None, ...]
ORDER = list(VOCABULARY["sections"])


@dataclass
class _Report:
    number: int
    cells: Record = field(default_factory=dict)
    sections: dict[str, dict[float, str]] = field(default_factory=lambda: defaultdict(dict))  # their lines, by number
    has_unnumbered_line: bool = False


def join_lines(chunks: Iterable[Rows]) -> Iterator[Rows]:
    """Rows of any other table pass through."""
    for is_split, group in groupby(chunks, lambda rows: "line_no" in rows.columns or "section" in rows.columns):
        if is_split:
            first, unread = next(group), Unread()
            yield from as_rows(_reports(chain([first], group), unread), first.mapping, unread)  # noqa: B031
        else:
            yield from group


def _reports(chunks: Iterable[Rows], unread: Unread) -> Iterator[tuple[int, Record, str | None]]:
    reports: dict[Key, _Report] = {}
    last_version: dict[Key, Key] = {}
    problems: dict[Key, str] = {}
    key: Key = ()
    for rows in chunks:
        unread.add(rows.unread)
        for position, number in enumerate(rows.numbers):
            record = {column: values[position] for column, values in rows.columns.items()}
            report_id = record.get("institution"), (record.get("report_id") or "").strip()
            if position in rows.problems or not report_id[1]:
                problems[key] = "a row next to one of its lines could not be read, so a line may be missing"
                yield number, record, rows.problems.get(position)
                continue
            # Some exports state the version on a report's first line only.
            version = record.get("status") or None, record.get("updated_time") or None
            key = (*report_id, *version) if any(version) else last_version.get(report_id, report_id)
            last_version[report_id] = key
            if problem := _add_line(reports.setdefault(key, _Report(number)), record):
                problems[key] = problem
    for key, report in reports.items():
        try:
            text, outline = join_parts(_parts(report))
            yield report.number, {**report.cells, "text": text, "outline": outline}, problems.get(key)
        except UnreadableRow as damage:
            text = "\n".join(line for lines in report.sections.values() for line in lines.values())
            yield report.number, {**report.cells, "text": text}, str(damage)


def _add_line(report: _Report, record: Record) -> str | None:
    """Returns what is wrong with the report, if this line shows it."""
    text, name, problem = record.pop("text", None) or "", record.pop("section", None) or "", None
    lines = report.sections[section_named(name) or plain(name)]
    if "line_no" not in record:
        number = next((at for at, line in lines.items() if line == text and len(lines) == 1), len(lines) + 1)
    elif not isfinite(number := _number(record.pop("line_no"))):
        number, report.has_unnumbered_line = -1 - len(lines), True
    if lines.setdefault(number, text) != text:
        lines[-1 - len(lines)] = text
        problem = "two of its lines have one number, and no status or updated_time tells them apart"
    # In an export with a row for each report, a column "Sequence" may mean anything.
    if report.has_unnumbered_line and len(lines) > 1:
        problem = "one of its lines has no number"
    if record.get("patient_id") and report.cells.get("patient_id") not in (None, record["patient_id"]):
        problem = "its lines are under different patients"
    report.cells |= {column: value for column, value in record.items() if value and column not in report.cells}
    return problem


def _number(line: str | None) -> float:
    try:
        return float((line or "").replace(",", "."))
    except ValueError:
        return float("nan")


def _parts(report: _Report) -> list[Part]:
    """Sections stand in the order of their lines' numbers where those run through the report, else in the usual one."""
    numbers = [number for lines in report.sections.values() for number in lines]
    if len(set(numbers)) == len(numbers):
        names = sorted(report.sections, key=lambda name: min(report.sections[name]))
    else:
        names = sorted(report.sections, key=lambda name: ORDER.index(section_named(name) or "findings"))
    parts: list[Part] = []
    for name in names:
        ordered = sorted(report.sections[name].items())
        if len({line for _, line in ordered}) == 1:  # one row, sent twice under a running number
            ordered = ordered[:1]
        whole = "\n".join(line for _, line in ordered)
        if (text := as_plain_text(whole)) != whole:  # RTF or HTML, whose lines mean nothing by themselves
            ordered = [(ordered[0][0], text)]
        for at, (number, line) in enumerate(ordered):
            parts.append((name, int(number), line if at else with_heading(section_named(name), line)))
    return parts
