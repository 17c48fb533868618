"""Read the starter notes, in the inline markup that docs/labels.md describes."""

import re
from collections.abc import Iterable
from pathlib import Path

from radevents.errors import UsageError
from radevents.extractors.temporal import RELATIONS, TYPES
from radevents.text.labels import Label, Link, Mark

NOTE = re.compile(r"^=== (\S+)\n(.*?)\n@(.*?)$", re.M | re.S)
MARK = re.compile(rf"\[([^\[\]|]+)\|({'|'.join(TYPES)}) (\d+)\]")
LINK = re.compile(rf"\s*(\d+) ({'|'.join(RELATIONS)}) (\d+)\s*")


def read_notes(paths: Iterable[Path]) -> list[Label]:
    """The labelled notes of some files."""
    return [note for path in paths for note in parse_notes(path.read_text(encoding="utf-8"), path.name)]


def parse_notes(source: str, name: str = "markup") -> list[Label]:
    """A label for each note, with its marks and links. An error gives the name and the line."""
    notes = []
    for note in NOTE.finditer(source):
        where = f"{name}:{source.count(chr(10), 0, note.start()) + 1}"
        text, marks, places, removed = MARK.sub(r"\1", note[2]), list[Mark](), {}, 0
        for match in MARK.finditer(note[2]):
            places[match[3]] = len(marks)
            marks.append(Mark(match.start() - removed, match.start() - removed + len(match[1]), match[2]))
            removed += len(match[0]) - len(match[1])
        if "|" in text or "===" in text or len(places) < len(marks):
            raise UsageError(f"{where}: a mark is [words|type number], and a note ends with a line of links")
        links = []
        for part in filter(str.strip, note[3].split(";")):
            if not (link := LINK.fullmatch(part)) or not {link[1], link[3]} <= places.keys():
                raise UsageError(f"{where}: a link is a mark's number, a relation and another mark's number")
            links.append(Link(link[2], places[link[1]], places[link[3]]))
        report = {"report_key": where, "text": text, "report_time": note[1], "report_type": "note", "language": "en"}
        notes.append(Label("temporal", report, 0, len(text), marks=marks, links=links))
    return notes
