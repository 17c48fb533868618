"""Work out the ISO 8601 value of each time expression of one report, in the order of the text."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

Said = Mapping[str, str]  # the named groups of a rule's match, in lower case
UNITS = {"TS": "seconds", "TM": "minutes", "TH": "hours", "D": "days", "W": "weeks", "M": "months", "Y": "years"}
HOURS = {"TS": 1 / 3600, "TM": 1 / 60, "TH": 1, "D": 24, "W": 168, "M": 720, "Y": 8760}
FORMATS = {"W": "%G-W%V", "M": "%Y-%m", "Y": "%Y"}
DAY = "%Y-%m-%d"
PERIOD = re.compile(r"P(T?)(\d+)(\w)")


class Value(NamedTuple):
    """What a time expression means. It is empty where that cannot be worked out."""

    iso: str | None = None
    first_day: date | None = None
    is_offset: bool = False  # "two days later" than a day that is not known, which leaves only a duration


class Calendar:
    """Each public method is a `reading` of times.toml. One that cannot give a value raises ValueError."""

    def __init__(self, meanings: Mapping[str, Mapping[str, str]], report_day: date | None, order: str) -> None:
        self.meanings, self.report_day, self.order = meanings, report_day, order
        self.is_future = False
        # The last date written out, and where the story has got to since; each with how exact it is.
        self.stated: tuple[date, str] | None = None
        self.story: tuple[date, str] | None = None

    def calendar(self, said: Said) -> Value:
        """A day, month or year that is written out, such as "3 March 2021"."""
        if "one" in said:
            one, other = int(said["one"]), int(said["other"])
            order = _order_shown(said) or ("dmy" if said["mark"] == "." or one == other else self.order)
            if order not in ("dmy", "mdy"):
                self.stated = self.story = None  # so that "day 3" is not counted from an earlier date
                raise ValueError("the day could be the month")
            is_day_first = order == "dmy"
            said = {**said, "month": str(other if is_day_first else one), "day": str(one if is_day_first else other)}
        month, day = int(self.meanings["month"].get(said.get("month", ""), said.get("month", 1))), said.get("day", 1)
        unit = "D" if "day" in said else "M" if "month" in said else "Y"
        if "year" in said:
            year = int(said["year"])
            if year < 100:
                year += 2000 if 2000 + year <= self._today().year + 5 else 1900
        else:
            year = self._year(month, int(day) if "day" in said else None, said)
        self.stated = self.story = date(year, month, int(day)), unit
        return _dated(*self.stated)

    def _year(self, month: int, day: int | None, said: Said) -> int:
        today = self._today()
        wanted, now = (month, day or today.day), (today.month, today.day)
        step = self._step(said) if "step" in said else None
        if step is not None:
            return today.year + step * (step * (month - today.month) <= 0)
        if self.stated and today.year - self.stated[0].year > 1 and not self.is_future:
            return self.stated[0].year + (month < self.stated[0].month)
        if self.is_future:
            return today.year + (wanted < now)
        # A day in the next few weeks is an appointment sooner than an event of eleven months ago.
        return today.year - ((month - today.month) * 30 + wanted[1] - today.day > (45 if day else 0))

    def clock(self, said: Said) -> Value:
        """A time of day, on the day that the story has reached."""
        hour = int(said.get("hour") or self.meanings["noon"][said["named"]])
        if "noon" in said:
            hour = hour % 12 + 12 * (said["noon"] == "p")
        time = f"T{hour:02}:{said.get('minute', '00')}"
        day, unit = self.story or (self.report_day, "D")
        return Value(f"{day}{time}", day) if day and unit == "D" else Value(time)

    def duration(self, said: Said) -> Value:
        """A length of time, such as "for three weeks"."""
        return Value(_period(*self._length(said)))

    def frequency(self, said: Said) -> Value:
        """The time between repeats, so that "twice a day" is 12 hours."""
        count, unit = self._length(said)
        count *= 1 + ("alternate" in said)
        if (times := self._number(said.get("times") or said.get("repeats", "1"))) != 1:
            count, unit = (count * 12 / times, "M") if unit == "Y" else (round(count * HOURS[unit] / times, 1), "TH")
            count, unit = (count / 24, "D") if unit == "TH" and count % 24 == 0 else (count, unit)
        return Value(_period(count, unit))

    def every_day(self, _: Said) -> Value:
        """A frequency of once a day."""
        return Value(_period(1, "D"))

    def near(self, said: Said) -> Value:
        """A day beside the report's, such as "yesterday"."""
        days = int(self.meanings["near"][said["near"]]) if "near" in said else self._step(said)
        return self._reach(self._today(), days, "D")

    def weekday(self, said: Said) -> Value:
        """A named day of the week before or after the report's, such as "last Monday"."""
        ahead = int(self.meanings["weekday"][said["weekday"]]) - self._today().weekday()
        step = self._step(said) if "step" in said else 0
        days = ahead % 7 if step > 0 or (self.is_future and not step) else -(-ahead % 7)
        return self._reach(self._today(), days or 7 * step, "D")

    def from_report(self, said: Said) -> Value:
        """A time counted from the report's day, such as "two weeks ago"."""
        count, unit = self._length(said)
        if unit.startswith("T"):  # only the report's day is known here
            return Value(_period(count, unit), is_offset=True)
        return self._reach(self._today(), count * self._step(said), unit, _exactness(unit, said))

    def from_story(self, said: Said) -> Value:
        """A time counted from where the story has got to, such as "two days later"."""
        count, unit = self._length(said)
        step = self._step(said)
        if self.story and not unit.startswith("T") and HOURS[self.story[1]] <= HOURS[unit]:
            return self._reach(self.story[0], count * step, unit, _exactness(unit, said))
        if step < 0 and self.report_day and not self.story and not unit.startswith("T"):
            return _dated(_moved(self.report_day, -count, unit), _exactness(unit, said))
        return Value(_period(count, unit), is_offset=True) if "count" in said else Value()

    def numbered(self, said: Said) -> Value:
        """A numbered day, such as "hospital day 3", counted from the last date that was written out."""
        count, unit = self._length(said)
        if not self.stated or self.stated[1] != "D":
            return Value()
        # The day of admission is day 1, and that of an operation day 0.
        return self._reach(self.stated[0], count - (not said.get("stay", "").startswith("po")), unit)

    def _reach(self, start: date, count: float, unit: str, exactness: str | None = None) -> Value:
        self.story = _moved(start, count, unit), exactness or unit
        return _dated(*self.story)

    def _today(self) -> date:
        if self.report_day is None:
            raise ValueError("the report has no time")
        return self.report_day

    def _step(self, said: Said) -> int:
        return int(self.meanings["step"][said["step"]])

    def _number(self, words: str) -> float:
        if words[0].isdigit():
            return float(words.rstrip("stndrh"))
        numerals = self.meanings["numeral"]
        return sum(float(numerals.get(word, word)) for word in ([words] if words in numerals else words.split()))

    def _length(self, said: Said) -> tuple[float, str]:
        kind = "period" if "period" in said else "unit"
        if "several" in said or not (period := PERIOD.fullmatch(self.meanings[kind].get(said.get(kind, ""), "P1D"))):
            raise ValueError("the length is vague")
        return (self._number(said.get("count", "1")) + ("half" in said) / 2) * int(period[2]), period[1] + period[3]


def date_order(dates: Iterable[Said], otherwise: str) -> str:
    """The order that a report's own dates show, if they agree."""
    shown = {_order_shown(said) for said in dates if "one" in said} - {""}
    return shown.pop() if len(shown) == 1 else otherwise


def _order_shown(said: Said) -> str:
    return "dmy" if int(said["one"]) > 12 else "mdy" if int(said["other"]) > 12 else ""


def _moved(day: date, count: float, unit: str) -> date:
    if count % 1:
        return day + timedelta(hours=count * HOURS[unit])
    return day + relativedelta(**{UNITS[unit]: int(count)})  # type: ignore[arg-type]


def _exactness(unit: str, said: Said) -> str:
    """While "last week" is a week of the calendar, "two weeks ago" is counted in days."""
    return "D" if unit == "W" and "count" in said else unit


def _period(count: float, unit: str) -> str:
    return f"P{unit[:-1]}{count:g}{unit[-1]}"


def _dated(day: date, unit: str) -> Value:
    first = {"W": day - timedelta(day.weekday()), "M": day.replace(day=1), "Y": date(day.year, 1, 1)}.get(unit, day)
    return Value(day.strftime(FORMATS.get(unit, DAY)), first)
