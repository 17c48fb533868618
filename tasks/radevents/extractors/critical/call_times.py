"""Read when a call was made."""

import re
from datetime import datetime, time, timedelta

from radevents.text.written_dates import dates_in

CLOCK = re.compile(
    r"(?<![\w/:.#-])(?:(?P<hour>[01]?\d|2[0-3])(?::|\.(?=\d\d\s*[ap]\.?m))(?P<minute>[0-5]\d)(?::\d\d)?"
    r"|(?P<whole_hour>1?\d)(?=\s*[ap]\.?m\b)|(?<!since\s)(?<!in\s)(?<!from\s)"
    r"(?P<hhmm>(?:[01]\d|2[0-3])[0-5]\d)(?![/)-]|\s*[mc]m))"
    r"(?:\s*(?P<half>[ap])\.?m\b)?(?!\d)",
    re.I,
)
LATEST_CALL = timedelta(days=366)
HALF_A_DAY = timedelta(hours=12)


def clock_in(text: str) -> time | None:
    """The first time of day. One with a colon comes before four bare digits, which may be a year or a number."""
    for written in sorted(CLOCK.finditer(text), key=lambda one: bool(one["hhmm"])):
        digits = written["hhmm"]
        if not (digits and _is_year(text, written)):
            hour = int(digits[:2] if digits else written["hour"] or written["whole_hour"])
            if written["half"] and hour <= 12:
                hour = hour % 12 + 12 * (written["half"].lower() == "p")
            return time(hour, int(digits[2:] if digits else written["minute"] or 0))
    return None


def _is_year(text: str, digits: re.Match[str]) -> bool:
    dates = dates_in(text[: digits.end()], datetime(2000, 1, 1))
    return any(written.end() == digits.end() and written["year"] for written, _ in dates)


def time_of_call(text: str, exam_time: datetime | None, is_addendum: bool) -> datetime | None:
    """With no date it is on the exam's day, or after the next midnight. An addendum may be written on any later day."""
    if not exam_time or not (clock := clock_in(text)):
        return None
    exam_day = exam_time.date()
    for written, days in dates_in(text, exam_day):
        if not written["lone_year"]:
            fitting = (day for day in days if -timedelta(days=1) <= day - exam_day <= LATEST_CALL)
            return next((datetime.combine(day, clock) for day in fitting), None)
    told = datetime.combine(exam_day, clock)
    return None if is_addendum else told + timedelta(days=exam_time - told > HALF_A_DAY)
