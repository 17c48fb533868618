"""The days that a date in running text may mean. The caller chooses, since it knows which are plausible."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

MONTHS = [name.lower() for name in calendar.month_abbr]
MONTH = rf"(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in calendar.month_name[1:])}|sept)\b\.?"
DAY, YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:19|20)\d\d"
DATE = re.compile(
    rf"(?<![\w/.:-])(?:(?P<iso>{YEAR}[-/]\d\d[-/]\d\d)"
    r"|(?P<numeric>\d\d?(?:/\d\d?(?:/(?:\d\d){1,2})?|[.-]\d\d?[.-](?:\d\d){1,2}))"
    rf"|(?P<month_no>\d\d?)/(?P<of_year>{YEAR})"
    rf"|(?:(?P<day_before>{DAY})[\s-]+(?:of\s+)?)?(?P<month>{MONTH})"
    rf"(?:\s+(?P<day_after>{DAY})(?![\d:]))?(?:,?[\s-]+(?:of\s+)?(?P<year>{YEAR}))?"
    rf"|(?P<lone_year>{YEAR}))(?![\w/])",
    re.I,
)


def dates_in(text: str, near: date) -> Iterator[tuple[re.Match[str], list[date]]]:
    """Each date, with its readings in order. 3/4 has both orders, in the years around `near`.

    A month or a year alone stands for its middle.
    """
    for written in DATE.finditer(text):
        days = set()
        for year, month, day in _readings(written):
            for whole_year in (year + 2000 * (year < 100),) if year else range(near.year - 1, near.year + 2):
                with suppress(ValueError):
                    days.add(date(whole_year, month, day))
        if days:
            yield written, sorted(days)


def _readings(written: re.Match[str]) -> list[tuple[int, int, int]]:
    """Year, month and day. The year is 0 when it is not written."""
    if written["iso"]:
        year, month, day = map(int, re.split(r"\D", written["iso"]))
        return [(year, month, day)]
    if written["numeric"]:
        first, second, year = [*map(int, re.split(r"\D", written["numeric"])), 0][:3]
        return [(year, first, second), (year, second, first)]
    if written["month_no"]:
        return [(int(written["of_year"]), int(written["month_no"]), 15)]
    if written["lone_year"]:
        return [(int(written["lone_year"]), 7, 1)]
    ordinal = written["day_before"] or written["day_after"]
    if not ordinal and not written["year"]:
        return []
    day = int(re.sub(r"\D", "", ordinal or "15"))
    return [(int(written["year"] or 0), MONTHS.index(written["month"][:3].casefold()), day)]
