"""Templates, which escape everything, and how values are written in them."""

from datetime import date, datetime, time
from typing import Any

from jinja2 import Environment, PackageLoader
from starlette.responses import HTMLResponse

NOTHING = "\N{EN DASH}"


def words(name: str | None) -> str:
    """A name from the warehouse, with spaces."""
    return (name or "").replace("_", " ")


def title(name: str | None) -> str:
    """As `words`, with a capital."""
    return words(name)[:1].upper() + words(name)[1:]


def day(when: date | None) -> str:
    """Such as 6 Jan 2026."""
    return f"{when.day} {when:%b %Y}" if when else NOTHING


def moment(when: datetime | None) -> str:
    """A day and its time. Midnight stands for a time that was not sent."""
    return day(when) + (f", {when:%H:%M}" if when and when.time() != time() else "")


def months(first: date | None, last: date | None) -> str:
    """The period from one month to another."""
    return " to ".join(dict.fromkeys(f"{month:%b %Y}" for month in (first, last) if month)) or "no dates"


def task_name(name: str) -> str:
    """Short names are abbreviations."""
    return name.upper() if len(name) < 5 else title(name)


def count(number: float | None, noun: str = "") -> str:
    """A whole number, with its noun in the singular or plural."""
    written = f"{number or 0:,.0f}"
    return f"{written} {noun}{'' if number == 1 else 's'}" if noun else written


def percent(share: float | None) -> str:
    """With a decimal only under 10%."""
    return NOTHING if share is None else f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


TEMPLATES = Environment(
    loader=PackageLoader("radevents.web"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else round(value, 1) if isinstance(value, float) else value,
)
TEMPLATES.filters |= {"words": words, "heading": title, "day": day, "number": count, "percent": percent}
TEMPLATES.filters |= {"moment": moment, "task_name": task_name}
TEMPLATES.globals["months"] = months


def render(template: str, code: int = 200, /, **context: Any) -> HTMLResponse:
    """The page that a template makes."""
    return HTMLResponse(TEMPLATES.get_template(f"{template}.html").render(context), code)
