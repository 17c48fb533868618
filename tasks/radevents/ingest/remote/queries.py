"""Pull what is new from a query, as rows under the extract contract.

The database is asked for the rows that changed since the mark, less the look-back. Those that the last pull saw are
dropped by their hashes, so that only the database feels the look-back. Rows go on in batches, and never touch the disk.
"""

from array import array
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from itertools import compress, groupby
from typing import Any

import numpy as np

from radevents.errors import UnreadableFile
from radevents.ingest.contract import key_of
from radevents.ingest.decoding import encoding_of
from radevents.ingest.headers import Cells, Header
from radevents.ingest.line_rows import join_lines
from radevents.ingest.remote import Position, hash_of
from radevents.ingest.remote.database import database_url, open_query
from radevents.ingest.remote.marks import NextMark, lower_bound, sort_key
from radevents.ingest.remote.waiting import with_timeout
from radevents.ingest.rows import Rows, Unread, as_text
from radevents.settings import Source
from radevents.vocabulary import plain, spellings_of_codes

STATUSES_OF_A_TEXT = (None, "preliminary", "final", "corrected")


@dataclass
class _Batch:
    """Some rows as the database gave them, column by column."""

    header: Header
    cells: list[Cells]
    changed: Sequence[Any]  # the values of the changed column, in their own type


@dataclass
class _Pass:
    """What one pass over the query has seen."""

    last: Position = field(default_factory=Position)
    fingerprint: str = ""
    mark: str = ""
    hashes: array = field(default_factory=lambda: array("Q"))


class QueryPull:
    """One night's pull from one source's query."""

    def __init__(self, source: Source, last: Position) -> None:
        self.source, self.last = source, last
        self.passes: list[_Pass] = []

    def read(self) -> Iterator[Rows]:
        """The new rows. Asking again, as is done to settle the order of day and month, runs the query again."""
        self.passes.append(seen := _Pass())
        url, unread, count = database_url(self.source.database_env, self.source.connection_id), Unread(), 0
        for batch in with_timeout(self._new_rows(url, seen), self.source.timeout_seconds):
            numbers = list(range(count + 1, (count := count + len(batch.changed)) + 1))
            rows = Rows(numbers, mapping=batch.header.mapping, unread=unread)
            rows.columns = batch.header.read(batch.cells.__getitem__, rows.problems, rows.unread)
            yield from _join_lines(rows, batch.changed, self.source) if _has_lines(batch.header) else [rows]

    @property
    def position(self) -> Position:
        """Where the source stands once the rows are read."""
        first = self.passes[0]
        is_rewound = first.last.mark and not first.mark
        return Position("" if is_rewound else first.fingerprint, first.mark, np.unique(np.asarray(first.hashes)))

    @property
    def is_afresh(self) -> bool:
        """Whether every row of the query was read, since the source is new, or is not what it was."""
        return self.passes[0].last is not self.last

    def _new_rows(self, url: Any, seen: _Pass) -> Generator[_Batch, None, None]:
        source = self.source
        with open_query(url, source) as query:
            header = Header(query.names, source).checked()
            if plain(source.changed_column or "") not in header.spellings:
                raise UnreadableFile(f"the query has no column '{source.changed_column}', which is its changed_column")
            changed = header.spellings.index(plain(source.changed_column or ""))
            about = (url.host, url.port, url.database, source, (source.query or "").split(), query.names)
            seen.fingerprint = key_of(repr((*about, changed, query.types[changed])))
            last = seen.last = self.last if self.last.fingerprint == seen.fingerprint else Position()
            since = lower_bound(last.mark, timedelta(hours=source.look_back_hours)) if last.mark else None
            if _has_lines(header):
                report_id, order = header.id_place, header.places.get("line_no", changed)
                batches = _whole_reports(query.changed_reports(changed, since, report_id, order), report_id)
            else:
                batches = query.changed_rows(changed, since)
            next_mark = NextMark(last.mark)
            for rows in batches:
                values = list(zip(*rows, strict=True))
                cells = [_as_cells(column, header, place) for place, column in enumerate(values)]
                hashes = [*map(hash_of, zip(*cells, strict=True))]
                if _has_lines(header):
                    hashes = _hashes_of_reports(hashes, cells[header.id_place])
                seen.hashes.extend(set(hashes))
                if (future := next_mark.add(values[changed])) and header.places.get("updated_time") == changed:
                    # No later change could ever replace a version with such a time.
                    cells[changed] = [None if v in future else c for v, c in zip(values[changed], cells[changed])]  # noqa: B905
                is_new = [not is_seen for is_seen in last.has_seen(hashes)]
                new = [list(compress(column, is_new)) for column in (*cells, values[changed])]
                yield _Batch(header, new[:-1], new[-1])
            seen.mark = next_mark.mark()


def _has_lines(header: Header) -> bool:
    return "line_no" in header.places or "section" in header.places


def _as_cells(values: Sequence[Any], header: Header, place: int) -> Cells:
    kinds = set(map(type, values)) - {str, type(None)}
    if not kinds:
        return list(values)
    is_text = place in header.body or place in header.parts
    if kinds & {list, dict} and (is_text or place in header.places.values()):
        raise UnreadableFile(f"the column '{header.names[place]}' holds lists or records, not text")

    def convert(value: Any) -> Any:
        value = value.read() if hasattr(value, "read") else value  # a CLOB or BLOB
        if isinstance(value, Decimal):  # 123.00 and 1.23E+2 are the id 123
            return f"{value.to_integral_value() if value == value.to_integral_value() else value:f}"
        if not isinstance(value, bytes | bytearray | memoryview):
            return value
        value = bytes(value)
        if is_text:
            return value.decode(header.source.encoding or encoding_of(value) or "utf-8", "replace")
        # Decoded with replacements, two binary ids could become one.
        return value.decode() if value.isascii() and value.decode().isprintable() else value.hex()

    return as_text(map(convert, values))


def _id_key(report_id: Any) -> str:
    """A database may sort "a1", "A1" and "A1 " as one value."""
    return "" if report_id is None else str(report_id).strip().casefold()


def _whole_reports(batches: Iterable[Sequence[Any]], report_id: int) -> Iterator[Sequence[Any]]:
    """The same rows, in batches that part no report."""
    waiting: list[Any] = []
    for batch in batches:
        last, end = _id_key(batch[-1][report_id]), len(batch)
        while last and end and _id_key(batch[end - 1][report_id]) == last:
            end -= 1
        if end:
            yield [*waiting, *batch[:end]]
            waiting = []
        waiting += batch[end:]
    if waiting:
        yield waiting


def _hashes_of_reports(hashes: list[int], report_ids: Cells) -> list[int]:
    """For each row, one hash of all the rows of its report, in whichever order they came."""
    shared: list[int] = []
    for report_id, pairs in groupby(zip(report_ids, hashes, strict=True), lambda pair: _id_key(pair[0])):
        of_rows = [one for _, one in pairs]
        shared += [sum(of_rows) % 2**64] * len(of_rows) if report_id else of_rows
    return shared


def _join_lines(rows: Rows, changed: Sequence[Any], source: Source) -> Iterator[Rows]:
    """Where a table holds each line once, its lines are one version, with the time and status of the latest.

    A table that keeps earlier versions has a line's number twice, and is read as a file is. An addendum or a withdrawal
    stays a version of its own.
    """
    spellings = spellings_of_codes("status", source.codes.get("status", {}))
    absent: Cells = [None] * len(rows.numbers)
    names = ("institution", "report_id", "section", "line_no", "status", "updated_time")
    senders, ids, sections, line_numbers, statuses, times = (rows.columns.get(name, absent) for name in names)
    codes = {status: spellings.get(plain(status), status) if status else None for status in set(statuses)}
    versions: dict[tuple[str | None, ...], list[int]] = defaultdict(list)
    kind = None
    for at, status in enumerate(statuses):
        if status or ids[at] != ids[at - 1]:  # some tables have the status on a version's first line only
            kind = None if codes[status] in STATUSES_OF_A_TEXT else codes[status]
        versions[senders[at], ids[at], kind].append(at)
    whole = set()
    for (*report, kind), places in versions.items():
        if len({(sections[at], line_numbers[at]) for at in places}) < len(places):
            continue
        if kind is None:
            whole.add(tuple(report))
        if len({(statuses[at], times[at]) for at in places}) > 1:
            rank = {at: 0 if kind else STATUSES_OF_A_TEXT.index(codes[statuses[at]]) for at in places}
            places.sort(key=lambda at: (sort_key(changed[at]), rank[at], times[at] or ""), reverse=True)
            for cells in (statuses, times):
                latest = next(filter(None, (cells[at] for at in places)), None)
                for at in places:
                    cells[at] = latest
    for joined in join_lines([rows]):
        # With no outline, a version is never taken for a correction of only some lines.
        reports = zip(joined.columns.get("institution", absent), joined.columns["report_id"], strict=False)
        outlines = zip(reports, joined.columns.get("outline", absent), strict=False)
        joined.columns["outline"] = [None if report in whole else outline for report, outline in outlines]
        yield joined
