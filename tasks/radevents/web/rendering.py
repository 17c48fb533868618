"""Templates, which escape everything, and how values are written in them."""

from datetime import date
from typing import Any

from jinja2 import Environment, PackageLoader
from starlette.responses import HTMLResponse

NOTHING = "\N{EN DASH}"


def words(name: str | None) -> str:
    return (name or "").replace("_", " ")


def title(name: str | None) -> str:
    return words(name)[:1].upper() + words(name)[1:]


def day(when: date | None) -> str:
    return f"{when.day} {when:%b %Y}" if when else NOTHING


def count(number: float | None, noun: str = "") -> str:
    written = f"{number or 0:,.0f}"
    return f"{written} {noun}{'' if number == 1 else 's'}" if noun else written


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


TEMPLATES = Environment(
    loader=PackageLoader("radevents.web"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else round(value, 1) if isinstance(value, float) else value,
)
TEMPLATES.filters |= {"words": words, "heading": title, "day": day, "number": count, "percent": percent}


def render(template: str, code: int = 200, /, **context: Any) -> HTMLResponse:
    return HTMLResponse(TEMPLATES.get_template(f"{template}.html").render(context), code)
