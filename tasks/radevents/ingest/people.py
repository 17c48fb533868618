"""Work out a patient's age and date of death. A date that cannot be read is left empty, and refuses no report."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta

from radevents.ingest.times import NUMERIC, SPREADSHEET_DAY_ZERO, YEARS, parse_time, with_colons

# "67", "67.5", "67 years", and DICOM's "067Y" or "006M".
AGE = re.compile(r"(\d{1,3})(?:[.,]\d+)? ?(?:(y\w*|år)|([mwd]\w*))?", re.I)
# A spreadsheet's number for a day before October 1954, which no exam has but many births do.
EARLY_DAY_NUMBER = re.compile(r"(1\d{4}|\d{4})(?:[.,]0+)?")
OLDEST_AGE = 125
# Systems write such dates for "none".
EARLIEST_DAY, LATEST_DAY = date(1900, 1, 2), date(2099, 1, 1)


def day_of(value: str | None, date_order: Callable[[], str | None]) -> date | None:
    """A day of birth or death. None when its day and month could be either way round."""
    if not value or len(value) > len("Wednesday, 30 September 2026 at 12:00:00 +01:00"):
        return None
    if (number := EARLY_DAY_NUMBER.fullmatch(value)) and int(number[1]) >= YEARS.stop:  # and so is no year
        return SPREADSHEET_DAY_ZERO.date() + timedelta(days=int(number[1]))
    orders = [date_order() or "dmy", date_order() or "mdy"] if NUMERIC.search(value) else ["ymd"]
    days = {moment.date() for order in orders if (moment := parse_time(with_colons(value), order))}
    if len(days) != 1 or not EARLIEST_DAY <= (day := days.pop()) < LATEST_DAY:
        return None
    # A year of two digits, such as 55, is read as 2055.
    is_century_early = day > date.today() and str(day.year) not in value and (day.month, day.day) != (2, 29)
    return day.replace(year=day.year - 100) if is_century_early else day


def stated_age(value: str | None) -> int | None:
    """In whole years, from a column of ages."""
    if not (age := AGE.fullmatch(value or "")):
        return None
    per_year = {"m": 12, "w": 52, "d": 365}[age[3][0].lower()] if age[3] else 1
    return years if (years := int(age[1]) // per_year) <= OLDEST_AGE else None


def age_at(moment: datetime | None, born: date | None, stated: int | None) -> int | None:
    """The age at an exam, from the day of birth where that is known."""
    if not moment or not born:
        return stated
    years = moment.year - born.year - ((moment.month, moment.day) < (born.month, born.day))
    return years if 0 <= years <= OLDEST_AGE else stated
