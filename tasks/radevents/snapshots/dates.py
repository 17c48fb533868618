"""Read a date as it is written, and write another in the same form."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

PART = re.compile(r"(?P<number>[0-9]+)(?P<nth>st|nd|rd|th|:[ae])?|[^\W\d_]+", re.I)
LINKS = ("of", "last", "the", "den", "at", "in")
CLOCK = re.compile(r"(?<=\d)T\d.*|\d\d?:\d\d[\d:.]*(?: ?[ap]\.?m\b)?(?: (?:UTC|[A-Z]{1,4}T)\b| ?[-+]\d{4})?", re.I)
# Summer or winter time, after a time of day. Beside a shifted date it would tell the true season.
ZONE = re.compile(
    r"(?:\d:?\d\d|\d ?[AaPp]\.?[Mm]\.?|\d hrs|\d hours)"
    r"(?P<zone> ?\(?(?:A?[ECMPAW][SD]T|[CEW]ES?T|BST|GMT|NZ[SD]T)\b\)?)"
    r"|(?:T\d\d:\d\d|:\d\d:\d\d)(?:\.\d+)?(?P<offset> ?[-+](?:0\d|1[0-4]):?[03]0)(?![:\d])"
)
OLDEST_YEARS = 89
DAYS_AHEAD = 183  # of a date with no year; one further ahead is last year's
# A second day, which would be read as a year and so stay true: May 3-5, May 3, 5 and 5/3 & 15.
SECOND_DAY = re.compile(
    r"[^\W\d]\.? ?\d+\w*\s?[-\u2013,/]\s?\d\d?(?!\d|:\d)|\d(?:th|[snr][td])?\s?[&+]|/\d+(?:-|, ?)\d\d?$"
)
WEEKDAY_BEFORE = re.compile(
    r"([^\W\d_]+)(?:\.?,?\s{1,2}(?:(?:morning|afternoon|evening|night),? )?(?:the |den )?| \(| - )$"
)
WEEKDAY_AFTER = re.compile(r",? {1,2}(?:\(|- |a )?([^\W\d_]+)")
Months = Mapping[str, Sequence[str]]  # language -> names


class Written(NamedTuple):
    """A date, and where each of its parts stands in the text."""

    day: date
    parts: dict[str, re.Match[str]]  # by y, m and d, or "ymd" for digits that run together


def read_date(text: str, order: str, near: date, months: Months) -> Written | None:
    """What is left unsaid is taken as the middle of the month, and as the year that `near` suggests."""
    parts = [
        part
        for part in PART.finditer(CLOCK.sub(lambda clock: " " * len(clock[0]), text))
        if part[0].lower() not in LINKS
    ]
    sizes = [len(part["number"] or "") for part in parts]
    for roles in _readings(text, sizes, order):
        with suppress(ValueError):
            said = dict(zip(roles, parts, strict=True))
            if "ymd" in said:
                digits = said["ymd"]["number"]
                return Written(date(_year(digits[:-4], near), int(digits[-4:-2]), int(digits[-2:])), said)
            month = int(said["m"]["number"] or _month(said["m"][0], months))
            day = int(said["d"]["number"]) if "d" in said else 15
            is_ahead = (date(near.year, month, 1) - near).days + day > DAYS_AHEAD
            year = _year(said["y"]["number"], near) if "y" in said else near.year - is_ahead
            return Written(date(year, month, day), said)
    return None


def _readings(text: str, sizes: list[int], order: str) -> list[Sequence[str]]:
    if sizes in ([6], [8]):
        return [["ymd"]]
    if max(sizes, default=5) > 4 or sizes.count(0) > 1 or SECOND_DAY.search(CLOCK.sub("", text)):
        return []
    if len(sizes) == 3:
        orders = ["ymd"] if sizes[0] == 4 else [order.replace("ymd", "dmy") if sizes[2] == 4 else order, "mdy", "dmy"]
        if order == "ymd" and "/" in text and sizes[0] != 4:  # as in the Swedish 3/4 -21
            orders = ["dmy", "mdy"]
    elif len(sizes) == 2:
        has_year = sizes[1] == 4 or re.search("['\u2019]", text)
        orders = (
            ["ym"] if sizes[0] == 4 else ["my"] if has_year else ["md" if order == "mdy" else "dm", "md", "dm", "my"]
        )
    else:
        orders = ["m"] if sizes == [0] else []
    return [one for one in orders if 0 not in sizes or one.index("m") == sizes.index(0)]


def _year(digits: str, near: date) -> int:
    if len(digits) not in (2, 4):
        raise ValueError
    latest = near.year + 5
    return int(digits) if len(digits) == 4 else latest - (latest - int(digits)) % 100


def _month(word: str, months: Months) -> int:
    numbers = [n for names in months.values() for n, name in enumerate(names, 1) if name.startswith(word.lower())]
    if len(word) < 3 or not numbers:
        raise ValueError
    return numbers[0]


def is_old(day: date, near: date) -> bool:
    """Whether it may tell an age above 89."""
    return (near - day).days > (OLDEST_YEARS + 1) * 365


def shift_date(text: str, shift: timedelta, order: str, near: date, months: Months, language: str) -> str | None:
    """None for what cannot be read, and for a date so old that it may tell an age above 89."""
    written = read_date(text, order, near, months)
    if not written or is_old(written.day, near) or written.day.year < 1000:
        return None
    day, parts = written.day + shift, written.parts
    numbers = [part["number"] for role, part in parts.items() if role in "md" and part["number"]]
    is_padded = any(n[0] == "0" for n in numbers) or (len(numbers) == 2 and all(len(n) == 2 for n in numbers))
    for role, part in reversed(parts.items()):
        if role in ("y", "ymd"):
            new = (f"{day:%Y}" if role == "y" else f"{day:%Y%m%d}")[-len(part["number"]) :]
        elif not part["number"]:
            name = months[language][day.month - 1]
            new = _cased(name if any(part[0].lower() in names for names in months.values()) else name[:3], part[0])
        else:
            new = str(day.day if role == "d" else day.month).zfill(2 * is_padded) + _nth(day.day, part["nth"])
        text = text[: part.start()] + new + text[part.end() :]
    for start, end in reversed(time_zones(text)):
        text = text[:start] + text[end:]
    return text


def time_zones(text: str) -> list[tuple[int, int]]:
    """The spans that tell whether a time of day was in summer time."""
    return [zone.span(str(zone.lastgroup)) for zone in ZONE.finditer(text)]


def shift_weekdays(
    text: str, start: int, end: int, shift: timedelta, weekdays: Sequence[Sequence[str]]
) -> Iterator[tuple[int, int, str]]:
    """The weekdays beside a date, with their replacements. Left true, one would give part of the shift away."""
    for word in filter(None, (WEEKDAY_BEFORE.search(text, max(0, start - 32), start), WEEKDAY_AFTER.match(text, end))):
        said = word[1].lower()
        for names in weekdays:
            for number, name in enumerate(names):
                if said == f"{name}en" or (len(said) > 2 and name.startswith(said)):
                    new = names[(number + shift.days) % 7]
                    yield *word.span(1), _cased(new[:3] if len(said) < len(name) else new + said[len(name) :], word[1])


def _cased(name: str, like: str) -> str:
    return name.upper() if like.isupper() else name if like.islower() else name.title()


def _nth(day: int, was: str | None) -> str:
    ending = 0 if 10 < day < 14 else day % 10
    if not was or was[0] == ":":
        return (":a" if ending in (1, 2) else ":e") if was else ""
    return {1: "st", 2: "nd", 3: "rd"}.get(ending, "th")
