"""Read a date as it is written, and write another in the same form."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

PART = re.compile(r"(?P<number>[0-9]+)(?P<nth>st|nd|rd|th|:[ae])?|[^\W\d_]+", re.I)
LINKS = ("of", "last", "the", "den")
CLOCK = re.compile(r"(?<=\d)T\d.*", re.I)
OLDEST_YEARS = 89
DAYS_AHEAD = 183  # of a date with no year; one further ahead is last year's
RANGE = re.compile(r"[^\W\d]\.? \d+\w*\s?[-\u2013]\s?\d\d?(?!\d)")
WEEKDAY_BEFORE = re.compile(r"([^\W\d_]+)(?:,? (?:the |den )?| \()$")
Months = Mapping[str, Sequence[str]]  # language -> names


class Written(NamedTuple):
    day: date
    parts: dict[str, re.Match[str]]  # by y, m and d, or "ymd" for digits that run together


def read_date(text: str, order: str, near: date, months: Months) -> Written | None:
    """What is left unsaid is taken as the middle of the month, and as the year that `near` suggests."""
    parts = [part for part in PART.finditer(CLOCK.sub("", text)) if part[0].lower() not in LINKS]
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
    if max(sizes, default=5) > 4 or sizes.count(0) > 1 or RANGE.search(text):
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
    return text


def shift_weekday(
    text: str, date_start: int, shift: timedelta, weekdays: Sequence[Sequence[str]]
) -> tuple[int, int, str] | None:
    """The weekday that stands before a date, and its replacement. Left true, it would give part of the shift away."""
    if found := WEEKDAY_BEFORE.search(text, max(0, date_start - 20), date_start):
        for names in weekdays:
            for number, name in enumerate(names):
                if (said := found[1].lower()) in (name, name[:3], f"{name}en"):
                    new = names[(number + shift.days) % 7]
                    return *found.span(1), _cased(new[:3] if len(said) == 3 else new + said[len(name) :], found[1])
    return None


def _cased(name: str, like: str) -> str:
    return name.upper() if like.isupper() else name if like.islower() else name.title()


def _nth(day: int, was: str | None) -> str:
    ending = 0 if 10 < day < 14 else day % 10
    if not was or was[0] == ":":
        return (":a" if ending in (1, 2) else ":e") if was else ""
    return {1: "st", 2: "nd", 3: "rd"}.get(ending, "th")
