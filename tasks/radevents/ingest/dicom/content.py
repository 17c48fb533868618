"""Write a Structured Report's tree of content items as text.

A container becomes a heading, and each item in it a line. What qualifies an item, such as its site or its size, follows
it in the same sentence. References to images and coordinates have no text.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from radevents.ingest.dicom.codes import CODES, code_of, meaning_of, name_in_words
from radevents.ingest.parts import HEADING, section_named
from radevents.ingest.rows import Unread
from radevents.vocabulary import plain

PLAIN_NAMES = frozenset(map(plain, CODES["concepts"]["plain_names"].split()))
# (a modifier's name, its value) -> the word for it
ASSERTIONS = {
    (plain(name), plain(value)): word
    for kind in CODES["assertions"]
    for name in kind["names"].split()
    for word, values in kind["words"].items()
    for value in values.split()
}
VALUES = {"DATE": "Date", "TIME": "Time", "DATETIME": "DateTime"}
CONTEXT = ("HAS OBS CONTEXT", "HAS ACQ CONTEXT")
SEMANTIC_TAG = re.compile(r" \([a-z ]+\)$")  # SNOMED writes "Absent (qualifier value)"


class Writer:
    """Writes one document. `asked_for` names the context items that count as text, and `unread` is told of the rest."""

    def __init__(self, asked_for: Sequence[str], unread: Unread) -> None:
        self.asked_for, self.unread = {*map(plain, asked_for)}, unread

    def text_of(self, document: Any) -> str:
        """The document's text. Its title is left out, unless it names a section such as an addendum."""
        title = _name(document)
        lines = self._container(document, title if section_named(title) else "")
        return "\n".join([_value(document), *lines]).strip()  # against the standard, the root may hold text

    def _container(self, container: Any, name: str) -> list[str]:
        items, lines = [*self._children(container)], list[str]()
        if code_of(container, "ConceptNameCodeSequence") == CODES["concepts"]["measurement_group"]:
            return self._measurement_group(items)
        is_running = _is_running_text(container, items)
        for before, item in zip([None, *items], items, strict=False):
            follows_container = before is not None and _is_container(before)
            if _is_container(item):
                inner = self._container(item, _name(item))
                lines += ["", *inner] if inner and lines else inner
            elif is_running and lines and not follows_container and not _starts_sentence(item, before):
                piece = self._statement(item, None)
                lines[-1] += piece if piece[:1] in ".,;" or lines[-1][-1:].isspace() else f" {piece}"
            elif line := self._statement(item, None if is_running else name):
                is_closed = is_running or line.endswith((".", "!", "?", _value(item) if "TextValue" in item else "."))
                lines += [*[""] * bool(follows_container and lines), line if is_closed else f"{line}."]
        opening = HEADING.match(lines[0]) if lines else None
        if lines and name and not (opening and plain(opening[1]) == plain(name)):
            return [f"{name.upper() if section_named(name) else name}:", *lines]
        return lines

    def _measurement_group(self, items: list[Any]) -> list[str]:
        """Its items stand side by side, and all describe one finding."""
        opening = self._statement(items[0], "-") if items and not _is_container(items[0]) else ""
        sentence = self._with_qualifiers(opening, "-", items[1:] if opening else items)
        return [sentence if sentence.endswith(".") else f"{sentence}."] if sentence else []

    def _children(self, item: Any) -> Iterator[Any]:
        """Those that belong in the text, and so not the observer's name or the scanner's settings."""
        for child in item.get("ContentSequence") or ():
            if code_of(child, "ConceptNameCodeSequence") in CODES["concepts"]["unwritten"]:
                continue
            is_context = child.get("RelationshipType") in CONTEXT and _assertion(child) is None
            if is_context and plain(_name(child)) not in self.asked_for:
                texts = (str(element.value or "") for element in child.iterall() if element.keyword == "TextValue")
                self.unread.note(_name(child) or "context with no name", texts)
            elif child.get("ValueType") == "TABLE":
                self.unread["a DICOM table"] = True
            else:
                yield child

    def _statement(self, item: Any, heading: str | None) -> str:
        """An item with its name, and those under it. Running text has no heading, and its items go without names."""
        name, value = _name(item), _value(item)
        is_repeated = heading and (section_named(name) or plain(name)) == (section_named(heading) or plain(heading))
        # Outside any section, "Findings" is the heading.
        is_plain = plain(name) in PLAIN_NAMES and (heading or not section_named(name))
        opening = f"{name}: {value}" if value and name and not (heading is None or is_repeated or is_plain) else value
        return self._with_qualifiers(opening, name or "-", [*self._children(item)])

    def _with_qualifiers(self, statement: str, name: str, qualifiers: list[Any]) -> str:
        """Whether a finding is present is said in a plain word, and in the finding's own sentence."""
        for item in qualifiers:
            if statement and (word := _assertion(item)):
                statement = f"{statement.rstrip('.')}: {word}"
        is_opened = bool(statement)
        for item in qualifiers:
            if is_opened and _assertion(item):
                continue
            more = "\n".join(self._container(item, _name(item))) if _is_container(item) else self._statement(item, name)
            if more:
                is_apart = statement[-1:] in (".", "!", "?") or _is_container(item)
                statement += (f"\n{more}" if is_apart else f", {more}") if statement else more
        return statement


def _name(item: Any) -> str:
    return meaning_of(item, "ConceptNameCodeSequence")


def _is_container(item: Any) -> bool:
    return bool(item.get("ValueType") == "CONTAINER")


def _is_running_text(container: Any, items: list[Any]) -> bool:
    """Some systems mark every container as continuous, even one that holds only codes, or several sections."""
    sections = {section_named(_name(item)) for item in items if not _is_container(item)} - {None}
    has_text = any("TextValue" in item for item in items)
    return container.get("ContinuityOfContent") == "CONTINUOUS" and has_text and len(sections) < 2


def _starts_sentence(item: Any, before: Any) -> bool:
    """Within running text. Otherwise "No effusion" would reach on into "Nodule in the lingula"."""
    return "TextValue" in item and "TextValue" in before and _value(item)[:1].isupper()


def _assertion(item: Any) -> str | None:
    """The word for a modifier that says whether its finding is present. None for any other item."""
    if "ContentSequence" in item:
        return None
    return ASSERTIONS.get((plain(SEMANTIC_TAG.sub("", _name(item))), plain(SEMANTIC_TAG.sub("", _value(item)))))


def _value(item: Any) -> str:
    kind = item.get("ValueType")
    if kind == "CODE":
        return meaning_of(item, "ConceptCodeSequence")
    if kind == "NUM":
        for measured in item.get("MeasuredValueSequence") or ():
            return f"{number} {_unit(measured)}".strip() if (number := _number(measured)) else ""
        return meaning_of(item, "NumericValueQualifierCodeSequence")
    if kind == "PNAME":
        return name_in_words(item.PersonName) if item.get("PersonName") else ""
    return str(item.get(VALUES.get(kind, "TextValue")) or "").replace("\r\n", "\n").replace("\r", "\n").strip()


def _number(measured: Any) -> str:
    """7 for 7.000000 and for 7.0E+00. Some systems write their country's decimal comma."""
    values = (measured.get(keyword) for keyword in ("NumericValue", "FloatingPointValue"))
    written = next((str(value).strip() for value in values if value not in (None, "")), "")
    with suppress(ValueError):
        return f"{float(written.replace(',', '.')):.10g}"
    return written


def _unit(measured: Any) -> str:
    """UCUM writes "no unit" as 1, remarks in braces, and units that only their name explains in brackets."""
    unit = re.sub(r"\{.*?\}", "", code_of(measured, "MeasurementUnitsCodeSequence"))
    return meaning_of(measured, "MeasurementUnitsCodeSequence") if "[" in unit else "" if unit == "1" else unit
