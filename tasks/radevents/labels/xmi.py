"""UIMA XMI, as WebAnno and INCEpTION write it for the THYME scheme. Offsets count UTF-16 units."""

from datetime import date
from itertools import accumulate
from pathlib import Path
from typing import Any

from defusedxml import ElementTree

from radevents.errors import UsageError
from radevents.extractors.temporal import VALUE
from radevents.labels.schema_mapping import foreign_names
from radevents.text.labels import Label, Link, Mark

ID = "{http://www.omg.org/XMI}id"
SUFFIXES = (".xmi", ".xml")


def read_xmi(path: Path) -> Label:
    """One document's marks and links, still under its own schema's names."""
    try:
        return _label(path.stem, list(ElementTree.parse(path).getroot()))
    except (OSError, SyntaxError, ValueError, LookupError):
        raise UsageError(
            f"{path} cannot be read as UIMA XMI: it needs a text, and marks and links that point into it"
        ) from None


def _label(name: str, elements: list[Any]) -> Label:
    names = foreign_names()["xmi"]
    text = [e.get("sofaString") for e in elements if e.get("sofaString")][0]  # noqa: RUF015 - a LookupError if none
    points = {units: n for n, units in enumerate(accumulate((1 + (ord(c) > 0xFFFF) for c in text), initial=0))}

    def spans(kinds: list[str]) -> list[tuple[Any, Mark]]:
        with_kinds = [(e, e.tag.rpartition("}")[2]) for e in elements]
        marks = [
            (e, Mark(points[int(e.attrib["begin"])], points[int(e.attrib["end"])], k))
            for e, k in with_kinds
            if k in kinds
        ]
        return [(element, mark) for element, mark in marks if text[mark.start : mark.end].strip()]

    label = Label("", {"report_id": name, "text": text, "report_time": _day(elements, names["date"])}, 0, len(text))
    marked, typing = spans(names["marks"]), [mark for _, mark in spans(names["typing"])]
    for element, mark in marked:
        lent = [other.type for other in typing if other.start <= mark.start and mark.end <= other.end]
        finer = element.get(names["type"], "").replace("N/A", "")
        value = "".join(element.get(names["value"], "").split())
        attributes = ((VALUE, value),) if value else ()
        label.marks.append(mark._replace(type=finer or [*lent, mark.type][0], attributes=attributes))
    by_id, places = {e.get(ID): e for e in elements}, {e.get(ID): n for n, (e, _) in enumerate(marked)}
    for head, (element, _) in enumerate(marked):
        for link in (by_id[link_id] for attribute in names["links"] for link_id in element.get(attribute, "").split()):
            if link.get("target") in places and link.get("role"):
                label.links.append(Link(link.get("role"), head, places[link.get("target")]))
    return label


def _day(elements: list[Any], attribute: str) -> str | None:
    try:
        return date.fromisoformat(next(e.get(attribute) for e in elements if e.get(attribute))[:10]).isoformat()
    except (StopIteration, ValueError):
        return None
