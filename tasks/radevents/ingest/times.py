"""Read dates and times in their usual spellings. Day and month are never guessed."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from dateutil import parser

from radevents.errors import UnreadableFile
from radevents.settings import Source

DOTTED_CLOCK = re.compile(r"(?<=\d\d[ T])(\d\d?)\.(\d\d)(?:\.(\d\d))?(?=(?:\.\d+)? ?(?:[AaPp][Mm])?$)")
NUMERIC = re.compile(r"(?<![\d/.:-])(\d{1,2}) ?([-/. ]) ?(\d{1,2}) ?\2 ?(\d{4}|\d{2})(?![\d:])")
ISO = re.compile(r"\d{4}-\d\d-\d\d[ T\d:]*")
COMPACT = re.compile(r"(\d{8})(\d{4}(?:\d\d)?(?:\.\d+)?(?:[-+]\d{4})?)")
MIDNIGHT = re.compile(r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?[Aa][Mm])$")
PART_OF_DAY = re.compile(r"0[.,]\d{3,}|0[.,][1-9]")
SPREADSHEET_DAYS = re.compile(r"[2-6]\d{4}(?:[.,]\d+)?")
SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)
EPOCH = re.compile(r"1\d{9}(?:\d{3})?")
CLOCK = re.compile(r"(?:(\d\d?[:.]\d\d(?:[:.]\d\d)?)|(\d{1,6}))(?:\.\d+)? ?([AaPp][Mm])?")
CLOCK_AFTER_DAY = re.compile(r"(?<=\d[ T])\d\d?:\d\d.*")
YEARS = range(1880, 2200)
# Where the settings name no zone, the clocks may go back as they do in any of these.
LIKELY_ZONES = (
    *("America/New_York", "Europe/London", "Europe/Stockholm", "Europe/Helsinki"),
    *("Australia/Sydney", "Pacific/Auckland"),
)
LAST_HOUR_OF_CHANGE = 3


def with_colons(value: str) -> str:
    """14.30 for 14:30, as in Nordic countries and in Oracle's exports."""
    return DOTTED_CLOCK.sub(lambda match: ":".join(filter(None, match.groups())), value) if "." in value else value


def join_day_and_clock(day: str | None, clock: str | None) -> str | None:
    """One value, from a column of dates and one of times. Spreadsheets give a date midnight, and a time some date."""
    if not day or not clock:
        is_day = clock and len(clock) >= len("1/1/26") and not (CLOCK.fullmatch(clock) or PART_OF_DAY.fullmatch(clock))
        return day or (clock if is_day else None)
    date = MIDNIGHT.sub("", day)
    if ":" in date or not (time := _clock(clock)):
        return day
    return f"{_parse(date, None):%Y-%m-%d} {time}" if SPREADSHEET_DAYS.fullmatch(date) else f"{date} {time}"


def _clock(value: str) -> str | None:
    if PART_OF_DAY.fullmatch(value):
        return str(timedelta(seconds=min(round(float(value.replace(",", ".")) * 86400), 86399)))
    if not (written := CLOCK.fullmatch(after_day[0] if (after_day := CLOCK_AFTER_DAY.search(value)) else value)):
        return None
    with_marks, digits, half_of_day = written.groups("")
    if digits:  # as a number, 09:30 has lost its zero
        digits = digits + "00" if half_of_day and len(digits) < 3 else digits
        with_marks = ":".join(re.findall("..", digits.zfill(4 if len(digits) < 5 else 6)))
    return f"{with_marks.replace('.', ':')} {half_of_day}".strip()


def settle_date_order(values: Iterable[str], institution: str) -> str | None:
    """The one order that a file's dates allow, or None when none of them depends on it."""
    pairs = {(int(match[1]), int(match[3])) for value in values if (match := NUMERIC.search(with_colons(value)))}
    is_day_first = any(12 < a <= 31 and b <= 12 for a, b in pairs)
    is_month_first = any(12 < b <= 31 and a <= 12 for a, b in pairs)
    if is_day_first != is_month_first:
        return "dmy" if is_day_first else "mdy"
    if is_day_first or any(a != b and a <= 12 and b <= 12 for a, b in pairs):
        problem = "its dates have both orders" if is_day_first else "its dates could have the day or the month first"
        raise UnreadableFile(
            f'{problem}: set date_order = "dmy" or "mdy" under [sources.{institution}] in radevents.toml'
        )
    return None


def parse_time(value: str, order: str | None) -> datetime | None:
    """The moment that the value spells, or None. `order` is that of day, month and year in a date such as 3/4/26."""
    if ISO.fullmatch(value):
        with suppress(ValueError):
            return moment if (moment := datetime.fromisoformat(value)).year in YEARS else None
    if match := COMPACT.fullmatch(value):
        value = f"{match[1]}T{match[2]}"
    try:
        moment = _parse(value, order)
    except (ValueError, ArithmeticError):
        return None
    return moment if moment.year in YEARS and _has_valid_offset(moment) else None


def _has_valid_offset(moment: datetime) -> bool:
    with suppress(ValueError):
        return bool(moment.isoformat())
    return False


def _parse(value: str, order: str | None) -> datetime:
    if SPREADSHEET_DAYS.fullmatch(value):
        return SPREADSHEET_DAY_ZERO + timedelta(seconds=round(float(value.replace(",", ".")) * 86400))
    if EPOCH.fullmatch(value):
        return datetime.fromtimestamp(int(value[:10]), UTC)
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        if value.isdigit():
            raise
    if match := NUMERIC.search(value):
        parts = dict(zip(order or "dmy", (match[1], match[3], match[4]), strict=True))
        rest = f"{value[: match.start()]} {value[match.end() :].lstrip('T,')}"
        year = datetime.strptime(parts["y"], "%y" if len(parts["y"]) == 2 else "%Y").year
        value = f"{datetime(year, int(parts['m']), int(parts['d'])):%Y-%m-%d} {rest}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a zone's letters, such as EST: the clock time is the source's own
        # Two different defaults agree only if the value gave its own year, month and day.
        first, second = (parser.parse(value, default=datetime(*day)) for day in ((2000, 1, 1), (2004, 3, 3)))
    if first != second:
        raise ValueError
    return first


def local_and_universal(moment: datetime, source: Source) -> tuple[datetime, datetime]:
    """The time on the site's clocks, and one that sorts rightly across changes of offset."""
    if moment.tzinfo is None:
        zone = source.time_zone or source.site_time_zone
        if zone is None:
            return moment, moment
        moment = moment.replace(tzinfo=ZoneInfo(zone))
    site = source.site_time_zone or source.time_zone
    local = moment.astimezone(ZoneInfo(site)) if site else moment
    return local.replace(tzinfo=None), moment.astimezone(UTC).replace(tzinfo=None)


def repeated_hour(moment: datetime, source: Source) -> datetime | None:
    """Of a time with no offset in the hour that comes twice when clocks go back: that hour's start, as it is sorted."""
    if moment.tzinfo or moment.hour > LAST_HOUR_OF_CHANGE:
        return None
    hour = moment.replace(minute=0, second=0, microsecond=0)
    is_repeated = _comes_twice(hour, source.time_zone or source.site_time_zone)
    return local_and_universal(hour, source)[1] if is_repeated else None


@cache
def _comes_twice(hour: datetime, zone: str | None) -> bool:
    firsts = (hour.replace(tzinfo=ZoneInfo(name)) for name in ([zone] if zone else LIKELY_ZONES))
    return any(first.timestamp() < first.replace(fold=1).timestamp() for first in firsts)
