"""Read a stated time ("6-12 months", "annual") as days."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from itertools import product
from typing import Any

from dateutil.parser import parse

HALF = re.compile(r"(?<=\d)(?: 1/2| ?\xbd| and a half)")
LONGEST_DAYS = 20 * 365

DATE = re.compile(
    r"\b(?:(?:\d\d?\s)?[a-z]{3,9}\.?\s(?:\d\d?(?:st|nd|rd|th)?,?\s|of\s)?20\d\d|[\d/.-]{4,6}20\d\d|20\d\d-\d\d-\d\d)\b",
    re.I,
)


def until_date(text: str, today: date) -> tuple[float, float] | None:
    """The days until the first and the last day of a later date. 3/4/2026 has two readings, and gives none."""
    for match in DATE.finditer(text):
        with suppress(ValueError, OverflowError):
            is_iso = match[0][4] == "-" and match[0][:4].isdigit()
            readings = (
                parse(
                    match[0],
                    default=datetime(today.year, 1 if day == 1 else 12, day),
                    dayfirst=is_day_first and not is_iso,
                )
                for day, is_day_first in product((1, 28), (False, True))
            )
            days = [(reading.date() - today).days for reading in readings]
            if min(days) > 0 and max(days) <= LONGEST_DAYS and max(days) - min(days) < 28:
                return min(days), max(days)
    return None


class IntervalReader:
    """Reads numbers, units and periods by the words under [intervals] in lexicon.toml."""

    def __init__(self, lexicon: Mapping[str, Any]) -> None:
        self.numbers, self.units, self.periods = (
            {word.replace("_", " "): float(value) for value, words in lexicon[part].items() for word in words.split()}
            for part in ("numbers", "units", "periods")
        )
        self.obstetric = re.compile(lexicon["obstetric"], re.I)
        number = rf"(?:(?<![\d.])\d{{1,3}}(?:\.\d+)?|\b(?:{_any(self.numbers)})\b)"
        unit = rf"(?:{_any(self.units)})\b"
        link = _any(lexicon["range_words"].split())
        age = rf"'?[ -](?:{_any(word.replace('_', ' ') for word in lexicon['age_words'].split())})"
        self.pattern = re.compile(
            rf"(?:(?P<first>{number})(?:(?:,| and|, and) {number})*?(?:,| and|, and) )?"  # of "3, 6 and 12 months"
            rf"(?:(?P<low>{number})[ -]*(?P<low_unit>{unit})? ?(?:{link})[ -]*)?"
            rf"(?P<high>{number})\)?[ -]*(?P<unit>{unit})(?!{age})"
            rf"|\b(?P<period>{_any(self.periods)})\b"
        )

    def first(self, phrases: Iterable[str]) -> tuple[float, float] | None:
        """The two ends, in days, of the first phrase that states a time."""
        for phrase in phrases:
            for match in self.pattern.finditer(HALF.sub(".5", " ".join(phrase.lower().split()))):
                if match["period"]:
                    return self.periods[match["period"]], self.periods[match["period"]]
                low = high = self._days(match["first"] or match["high"], match["unit"])
                if match["low"] and not match["first"]:
                    low = self._days(match["low"], match["low_unit"] or match["unit"])
                if max(low, high) <= LONGEST_DAYS:
                    return min(low, high), max(low, high, 1)
        return None

    def _days(self, number: str, unit: str) -> float:
        count, days = self.numbers.get(number) or float(number), self.units[unit]
        return count // 12 * 365 + count % 12 * days if days == self.units["month"] else count * days


def _any(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
