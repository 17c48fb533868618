"""Write a Structured Report's tree of content items as text.

A container becomes a heading, and each item in it a line. What qualifies an item, such as its site or its size, follows
it in the same sentence. References to images and coordinates have no text.
"""

from collections.abc import Iterator
from typing import Any

from radevents.ingest.dicom.codes import CODES, code_of, meaning_of
from radevents.ingest.parts import HEADING, section_named
from radevents.ingest.rows import Unread
from radevents.vocabulary import plain

PLAIN_NAMES = frozenset(map(plain, CODES["concepts"]["plain_names"].split()))
VALUES = {"TEXT": "TextValue", "DATE": "Date", "TIME": "Time", "DATETIME": "DateTime"}
CONTEXT = ("HAS OBS CONTEXT", "HAS ACQ CONTEXT")


def text_of(document: Any, unread: Unread) -> str:
    """The document's text. Its title is left out, unless it names a section such as an addendum."""
    title = meaning_of(document, "ConceptNameCodeSequence")
    lines = _container(document, title if section_named(title) else "", unread)
    return "\n".join(lines).strip()


def _container(container: Any, name: str, unread: Unread) -> Iterator[str]:
    lines: list[str] = []
    is_running, follows_container = container.get("ContinuityOfContent") == "CONTINUOUS", False
    for item in _children(container, unread):
        if item.get("ValueType") == "CONTAINER":
            inner = [*_container(item, meaning_of(item, "ConceptNameCodeSequence"), unread)]
            lines += ["", *inner] if inner and lines else inner
            follows_container = bool(inner) or follows_container
        elif is_running and lines and not follows_container:  # the items are the pieces of running text
            piece = _statement(item, None, unread)
            lines[-1] += piece if piece[:1] in ".,;" or lines[-1][-1:].isspace() else f" {piece}"
        elif line := _statement(item, None if is_running else name, unread):
            is_closed = is_running or line.endswith((".", "!", "?", _value(item) if "TextValue" in item else "."))
            lines += [*[""] * follows_container, line if is_closed else f"{line}."]
            follows_container = False
    opening = HEADING.match(lines[0]) if lines else None
    if lines and name and not (opening and plain(opening[1]) == plain(name)):
        yield f"{name.upper() if section_named(name) else name}:"
    yield from lines


def _children(item: Any, unread: Unread) -> Iterator[Any]:
    """Those that belong in the text, and so not the observer's name or the scanner's settings."""
    for child in item.get("ContentSequence") or ():
        if child.get("RelationshipType") in CONTEXT:
            unread.note("the observation and acquisition context", [child.get("TextValue")])
        elif code_of(child, "ConceptNameCodeSequence") not in CODES["concepts"]["unwritten"]:
            yield child


def _statement(item: Any, heading: str | None, unread: Unread) -> str:
    """An item with its name, and those under it. Running text has no heading, and its items go without their names."""
    name, value = meaning_of(item, "ConceptNameCodeSequence"), _value(item)
    is_repeated = heading and (section_named(name) or plain(name)) == (section_named(heading) or plain(heading))
    # Outside any section, "Findings" is the heading.
    is_plain = plain(name) in PLAIN_NAMES and (heading or not section_named(name))
    statement = f"{name}: {value}" if value and name and not (heading is None or is_repeated or is_plain) else value
    for child in _children(item, unread):
        if child.get("ValueType") == "CONTAINER":
            more = "\n".join(_container(child, meaning_of(child, "ConceptNameCodeSequence"), unread))
        else:
            more = _statement(child, name or "-", unread)
        if more:
            is_apart = statement[-1:] in (".", "!", "?") or child.get("ValueType") == "CONTAINER"
            statement += (f"\n{more}" if is_apart else f", {more}") if statement else more
    return statement


def _value(item: Any) -> str:
    kind = item.get("ValueType")
    if kind == "CODE":
        return meaning_of(item, "ConceptCodeSequence")
    if kind == "NUM":
        for measured in item.get("MeasuredValueSequence") or ():
            unit = code_of(measured, "MeasurementUnitsCodeSequence")  # UCUM writes "no unit" as 1, or in braces
            unit = "" if unit == "1" or unit.startswith("{") else unit
            return f"{_number(measured.get('NumericValue'))} {unit}".strip()
        return meaning_of(item, "NumericValueQualifierCodeSequence")
    return str(item.get(VALUES[kind]) or "").replace("\r\n", "\n").replace("\r", "\n").strip() if kind in VALUES else ""


def _number(value: Any) -> str:
    """7 for 7.000000 and for 7.0E+00."""
    return "" if value is None else f"{float(value):.10g}"
