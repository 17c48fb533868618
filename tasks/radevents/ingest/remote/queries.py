"""Pull what is new from a query, as rows under the extract contract.

The database is asked for the rows that changed since the mark, less the look-back. Those that the last pull saw are
dropped by their hashes, so that only the database feels the look-back. Rows go on in batches, and never touch the disk.
"""

from array import array
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from itertools import compress
from typing import Any

import numpy as np

from radevents.errors import UnreadableFile
from radevents.ingest.contract import key_of
from radevents.ingest.decoding import encoding_of
from radevents.ingest.headers import Cells, Header
from radevents.ingest.remote import Position, hash_of
from radevents.ingest.remote.database import database_url, open_query
from radevents.ingest.remote.marks import NextMark, lower_bound
from radevents.ingest.remote.report_lines import has_lines, hashes_of_reports, in_whole_reports, join_report_lines
from radevents.ingest.remote.waiting import with_timeout
from radevents.ingest.rows import Rows, Unread, as_text
from radevents.settings import Source
from radevents.vocabulary import plain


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
            yield from join_report_lines(rows, batch.changed, self.source) if has_lines(batch.header) else [rows]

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
            if has_lines(header):
                report_id, order = header.id_place, header.places.get("line_no", changed)
                batches = in_whole_reports(query.changed_reports(changed, since, report_id, order), report_id)
            else:
                batches = query.changed_rows(changed, since)
            next_mark = NextMark(last.mark)
            for rows in batches:
                yield _unseen(list(zip(*rows, strict=True)), header, changed, seen, next_mark)
            seen.mark = next_mark.mark()


def _unseen(columns: list[Sequence[Any]], header: Header, changed: int, seen: _Pass, next_mark: NextMark) -> _Batch:
    """The rows of a batch that the last pull did not see. All its rows count for the next position."""
    cells = [_as_cells(column, header, place) for place, column in enumerate(columns)]
    if changed in header.unread:  # a row that was only touched is not new
        cells[changed] = [None] * len(cells[changed])
    hashes = [*map(hash_of, zip(*cells, strict=True))]
    if has_lines(header):
        hashes = hashes_of_reports(hashes, cells[header.id_place])
    seen.hashes.extend(set(hashes))
    if (future := next_mark.add(columns[changed])) and header.places.get("updated_time") == changed:
        # No later change could ever replace a version with such a time.
        pairs = zip(columns[changed], cells[changed], strict=True)
        cells[changed] = [None if value in future else cell for value, cell in pairs]
    is_new = [not is_seen for is_seen in seen.last.has_seen(hashes)]
    *new_cells, new_values = (list(compress(column, is_new)) for column in (*cells, columns[changed]))
    return _Batch(header, new_cells, new_values)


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
