"""The geometry of charts over time. templates/drawings.html draws them as SVG."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from radevents.web.rendering import count, day

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 560, 200, 48, 548, 10, 174
MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 600, 1200, 24_000)


class Point(NamedTuple):
    """One value of a series. One with no date or no value is not drawn."""

    series: str
    when: date
    value: float | None
    note: str = ""


class Mark(NamedTuple):
    """Where a point or a bar is drawn, and the text that shows on hovering over it."""

    x: float
    y: float
    height: float
    tip: str


@dataclass
class Chart:
    """All that the template needs to draw a chart, in the units of its SVG."""

    bar_width: float  # 0 for lines
    series: dict[str, list[Mark]] = field(default_factory=dict)
    x_ticks: list[tuple[float, str]] = field(default_factory=list)
    y_ticks: list[tuple[float, str]] = field(default_factory=list)
    box = WIDTH, HEIGHT, LEFT, RIGHT


def chart(
    points: Iterable[Point], write: Callable[[float], str] = count, *, as_bars: bool = False, by_day: bool = False
) -> Chart | None:
    """Lines, or stacked bars, on an axis that starts at zero. None when there is nothing to draw."""
    known = sorted((p.series, p.when, p.value, p.note) for p in points if p.when and p.value is not None)
    if not known:
        return None
    place = _days if by_day else month_no
    first, last = (place(pick(when for _, when, _, _ in known)) for pick in (min, max))
    slot = (RIGHT - LEFT) / (last - first + 1)
    inset = max(slot / 2, 14 * by_day)

    def x(at: float) -> float:
        return LEFT + inset + (RIGHT - LEFT - 2 * inset) * ((at - first) / (last - first) if last > first else 0.5)

    stacked: dict[date, float] = defaultdict(float)
    tops = []
    for _, when, value, _ in known:
        stacked[when] = value + stacked[when] * as_bars
        tops.append(stacked[when])
    step = _round_step(max(max(tops) / 4, 1 if write is count else 0.001))
    steps = max(1, math.ceil(max(tops) / step - 1e-9))
    scale = (BOTTOM - TOP) / (steps * step)

    drawn = Chart(min(slot * 0.72, 36) * as_bars)
    drawn.y_ticks = [(BOTTOM - n * step * scale, write(n * step).replace(".0%", "%")) for n in range(steps + 1)]
    drawn.x_ticks = [(x(at), label) for at, label in (_day_ticks if by_day else _month_ticks)(first, last)]
    for (series, when, value, note), top in zip(known, tops, strict=True):
        tip = f"{series}, {day(when) if by_day else format(when, '%b %Y')}: {write(value)} {note}".strip(", ")
        drawn.series.setdefault(series, []).append(Mark(x(place(when)), BOTTOM - top * scale, value * scale, tip))
    return drawn


def month_no(when: date) -> float:
    """Months since the year 0, so that neighbouring months are one apart."""
    return when.year * 12 + when.month - 1


def _days(when: date) -> float:
    return when.toordinal() + ((when.hour * 60 + when.minute) / 1440 if isinstance(when, datetime) else 0)


def _month_ticks(first: float, last: float) -> list[tuple[float, str]]:
    step = next(step for step in MONTH_STEPS if (last - first) / step < 7)
    months = [n for n in range(int(first), int(last) + 1) if n % step == 0]
    return [(n, format(date(n // 12, n % 12 + 1, 1), "%b %Y" if step < 12 else "%Y")) for n in months]


def _day_ticks(first: float, last: float) -> list[tuple[float, str]]:
    gaps = min(3, int(last - first))
    places = [first + (last - first) * n / max(gaps, 1) for n in range(gaps + 1)]
    return [(at, day(date.fromordinal(int(at)))) for at in places]


def _round_step(least: float) -> float:
    unit = 10 ** math.floor(math.log10(least))
    multiples = (1, 2, 5, 10) if unit in (1, 0.001) else (1, 2, 2.5, 5, 10)  # no label may need rounding
    return next(unit * n for n in multiples if unit * n >= least - 1e-12)
