"""Queries with a row for each line or section of a report.

When one such row changes, all the rows of its report are pulled. They come one report after another, so that reports
can be put together a batch at a time.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from radevents.ingest.headers import Cells, Header
from radevents.ingest.line_rows import join_lines
from radevents.ingest.remote.marks import sort_key
from radevents.ingest.rows import Rows
from radevents.settings import Source
from radevents.vocabulary import plain, spellings_of_codes

MAIN_TEXT = "main text"
STATUSES_OF_MAIN_TEXT = (None, "preliminary", "final", "corrected")  # of two that changed at once, the later counts


def has_lines(header: Header) -> bool:
    """Whether a report may take several rows."""
    return "line_no" in header.places or "section" in header.places


def in_whole_reports(batches: Iterable[Sequence[Any]], id_place: int) -> Iterator[Sequence[Any]]:
    """The same rows, in batches that part no report."""
    waiting: list[Any] = []
    for batch in batches:
        last, end = _id_key(batch[-1][id_place]), len(batch)
        while last and end and _id_key(batch[end - 1][id_place]) == last:
            end -= 1
        if end:
            yield [*waiting, *batch[:end]]
            waiting = []
        waiting += batch[end:]
    if waiting:
        yield waiting


def hashes_of_reports(hashes: list[int], report_ids: Cells) -> list[int]:
    """For each row, one hash of all the rows of its report, in whichever order they came."""
    shared: list[int] = []
    for report_id, pairs in groupby(zip(report_ids, hashes, strict=True), lambda pair: _id_key(pair[0])):
        of_rows = [one for _, one in pairs]
        shared += [sum(of_rows) % 2**64] * len(of_rows) if report_id else of_rows
    return shared


def join_report_lines(rows: Rows, changed: Sequence[Any], source: Source) -> Iterator[Rows]:
    """Where a table holds each line once, its lines are one version, with the time and status of the latest.

    A table that keeps earlier versions has a line's number twice, and is read as a file is. An addendum stays a version
    of its own. Lines that are withdrawn while others stand are left out, and do not withdraw their report.
    """
    absent: Cells = [None] * len(rows.numbers)
    names = ("institution", "report_id", "section", "line_no", "status", "updated_time", "text")
    senders, ids, sections, line_numbers, statuses, times, texts = (rows.columns.get(name, absent) for name in names)
    spellings = spellings_of_codes("status", source.codes.get("status", {}))
    codes = {status: spellings.get(plain(status), status) if status else None for status in {None, *statuses}}

    def are_distinct(places: list[int]) -> bool:
        return len({(sections[at], line_numbers[at]) for at in places}) == len(places)

    def make_one_version(places: list[int]) -> None:
        if len({(statuses[at], times[at]) for at in places}) > 1:
            places.sort(key=lambda at: (sort_key(changed[at]), _rank(codes[statuses[at]]), times[at] or ""))
            for cells in (statuses, times):
                latest = next(filter(None, (cells[at] for at in reversed(places))), None)
                for at in places:
                    cells[at] = latest

    whole, deleted = set(), set()
    for report, parts in _parts_of_reports(senders, ids, [codes[status] for status in statuses]).items():
        main, withdrawn = parts.get(MAIN_TEXT, []), parts.get("withdrawn", [])
        if main and withdrawn and are_distinct(main + withdrawn) and all(texts[at] for at in withdrawn):
            main += parts.pop("withdrawn")
            deleted.update(withdrawn)
            for at in withdrawn:
                statuses[at] = None
        for places in filter(are_distinct, parts.values()):
            make_one_version(places)
        if main and are_distinct(main):
            whole.add(report)
    for joined in join_lines([rows.take([at for at in range(len(ids)) if at not in deleted]) if deleted else rows]):
        # With no outline, a version is never taken for a correction of only some lines.
        reports = zip(joined.columns.get("institution", absent), joined.columns["report_id"], strict=False)
        outlines = zip(reports, joined.columns.get("outline", absent), strict=False)
        joined.columns["outline"] = [None if report in whole else outline for report, outline in outlines]
        yield joined


def _parts_of_reports(senders: Cells, ids: Cells, codes: Cells) -> dict[tuple[str | None, ...], dict[str, list[int]]]:
    """For each report, the places of the rows of its main text, and of those with each other status."""
    reports: dict[tuple[str | None, ...], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    part = MAIN_TEXT
    for at, code in enumerate(codes):
        if code or ids[at] != ids[at - 1]:  # some tables have the status on a version's first line only
            part = code if code and code not in STATUSES_OF_MAIN_TEXT else MAIN_TEXT
        reports[senders[at], ids[at]][part].append(at)
    return reports


def _rank(code: str | None) -> int:
    return STATUSES_OF_MAIN_TEXT.index(code) if code in STATUSES_OF_MAIN_TEXT else 0


def _id_key(report_id: Any) -> str:
    """A database may sort "a1", "A1" and "A1 " as one value."""
    return "" if report_id is None else str(report_id).strip().casefold()
