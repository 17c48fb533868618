"""The mark: the value of a query's changed column up to which its rows have been read.

A mark that is too low only makes the next pull see some rows again, while one that is too high loses rows. So no value
is trusted that lies in the future. A mark is written as its kind and its value, as in "time 2026-01-06T09:30:00".
"""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from radevents.errors import UnreadableFile
from radevents.vocabulary import MISSING

# A time with no zone may be on any clock in the world.
MOST_AHEAD, MOST_BEHIND = timedelta(hours=14), timedelta(hours=12)
EARLIEST = datetime(1900, 1, 1)
# A counter tells no hours, so the look-back is so many rows. The values allow for a few such as 99999999.
COUNTER_LOOK_BACK_ROWS, COUNTER_LOOK_BACK_VALUES = 10_000, 10
COUNTERS = ("number", "bytes")
DAY_IN_TEXT = re.compile(r"(\d{4})([-/.]?)(\d\d)\2(\d\d)")
UNSORTED = (
    "its changed_column does not hold times or numbers of one kind, or text that starts with the year:"
    " cast it in the query"
)


def lower_bound(mark: str, look_back: timedelta) -> Any:
    """The least value of the changed column that a pull asks for, in the column's own type."""
    kind, value = mark.split(" ")
    if kind in COUNTERS:
        return _value_of(kind, value)
    moment = datetime.fromisoformat(value) - look_back
    if kind.startswith("text"):  # as text, only days are sure to sort, and the offsets after them may differ
        return f"{moment - timedelta(days=1):%Y-%m-%d}".replace("-", kind.removeprefix("text"))
    return {"time": moment, "zoned": moment.replace(tzinfo=UTC), "day": moment.date()}[kind]


class NextMark:
    """Works out the next mark from the values that a pull sees."""

    def __init__(self, last: str) -> None:
        self.last, self.now = last, datetime.now(UTC).replace(tzinfo=None)
        self.kinds: set[str] = set()
        self.highest: Counter[Any] = Counter()  # value -> its rows
        self.has_other_text = False

    def add(self, values: Iterable[Any]) -> set[Any]:
        """Take in some values, and return those that lie in the future."""
        future = set()
        for value, rows in Counter(values).items():
            kind, ordered = _ordered(value)
            if not kind:
                self.has_other_text |= isinstance(value, str) and value.strip() not in MISSING
            elif kind not in COUNTERS and ordered > self.now + MOST_AHEAD:
                future.add(value)
            else:
                self.kinds.add(kind)
                self.highest[ordered] += rows
        if len(self.kinds) > 1:
            raise UnreadableFile(UNSORTED)
        if len(self.highest) > 4 * COUNTER_LOOK_BACK_ROWS:
            kept = sorted(self.highest.items())[-COUNTER_LOOK_BACK_ROWS:]
            self.highest = Counter(dict(kept))
        return future

    def mark(self) -> str:
        """Empty when the next pull must read everything, as when the rows at the last mark have gone."""
        last_kind, _, last_value = self.last.partition(" ")
        if self.has_other_text and not self.kinds and not self.last:
            raise UnreadableFile(UNSORTED)
        if not self.kinds or (self.last and last_kind not in self.kinds):
            return ""
        [kind] = self.kinds
        if kind in COUNTERS:
            value = self._counter_after_look_back()
        else:
            value = min(max(self.highest), self.now if kind == "zoned" else self.now - MOST_BEHIND)
        if value is None or (self.last and value <= _value_of(kind, last_value)):
            return self.last
        return f"{kind} {value.hex() if kind == 'bytes' else value if kind == 'number' else value.isoformat()}"

    def _counter_after_look_back(self) -> Any:
        rows = 0
        for place, value in enumerate(sorted(self.highest, reverse=True), 1):
            rows += self.highest[value]
            if rows >= COUNTER_LOOK_BACK_ROWS and place >= COUNTER_LOOK_BACK_VALUES:
                return value
        return None


def sort_key(value: Any) -> tuple[Any, ...]:
    """For putting values of one changed column in order. A missing one comes first."""
    kind, ordered = _ordered(value)
    return (kind, ordered, str(value)) if kind else ()


def _ordered(value: Any) -> tuple[str, Any]:
    """A value's kind, and a form of it that sorts. A value that says nothing has no kind."""
    if isinstance(value, datetime):
        clock = min(max(value.replace(tzinfo=None), EARLIEST), datetime.max - timedelta(days=1))
        return ("time", clock) if (offset := value.utcoffset()) is None else ("zoned", clock - offset)
    if isinstance(value, date):
        return "day", max(datetime(value.year, value.month, value.day), EARLIEST)
    if isinstance(value, str):
        if day := DAY_IN_TEXT.match(value):
            with suppress(ValueError):
                return f"text{day[2]}", max(datetime(int(day[1]), int(day[3]), int(day[4])), EARLIEST)
        return "", None
    if isinstance(value, bytes):  # SQL Server's rowversion
        return "bytes", value
    if isinstance(value, int | float | Decimal):
        return ("number", int(value // 1)) if Decimal(value).is_finite() else ("", None)
    if value is None:
        return "", None
    raise UnreadableFile(UNSORTED)


def _value_of(kind: str, written: str) -> Any:
    return {"number": int, "bytes": bytes.fromhex}.get(kind, datetime.fromisoformat)(written)  # type: ignore[operator]
