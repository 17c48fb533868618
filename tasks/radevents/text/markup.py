"""Read labelled reports from the inline markup that docs/labels.md describes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from radevents.errors import UsageError

HEADER = re.compile(r"^=== ?(.*)\n?", re.M)
MARK = re.compile(
    r"\{(?P<section>[a-z_]+)\}|<(?P<open>[a-z_+]+)>|(?P<close></>)"
    r"|\[(?P<words>[^\[\]|]+)\|(?P<type>\w+)\]|(?P<stray>[{}]|\|(?:\w+\]|[A-Z]))",
    re.S,
)
BLOCKS = ("reference", "administrative")  # marks around whole sentences or lines, which may hold other marks


class Span(NamedTuple):
    """A labelled stretch of a report's text."""

    start: int
    end: int
    label: str


@dataclass
class LabelledReport:
    """A report's plain text and what is marked in it. `origin` says where it came from, for messages."""

    origin: str
    modality: str
    exam: str
    setting: str
    diagnosis: str
    text: str = ""
    sections: list[Span] = field(default_factory=list)
    sentences: list[Span] = field(default_factory=list)
    blocks: list[Span] = field(default_factory=list)
    entities: list[Span] = field(default_factory=list)
    classes: dict[str, str] = field(default_factory=dict)
    is_partial: bool = False  # whether the sentences that have no mark are unlabelled, and not negative


def read_markup(paths: Iterable[Path]) -> list[LabelledReport]:
    """The labelled reports of some files."""
    return [report for path in paths for report in parse_markup(path.read_text(encoding="utf-8"), path.name)]


def parse_markup(source: str, name: str = "markup") -> list[LabelledReport]:
    """The labelled reports of one file's text. An error gives the name and the line."""
    headers = list(HEADER.finditer(source))
    reports, line, counted = [], 1, 0
    for header, end in zip(headers, [*(h.start() for h in headers[1:]), len(source)], strict=False):
        line, counted = line + source.count("\n", counted, header.start()), header.start()
        fields = [part.strip() for part in header[1].split("|")]
        if len(fields) not in (4, 5):
            raise UsageError(f"{name}:{line}: a report starts with '=== modality | exam | setting | diagnosis'")
        report = LabelledReport(f"{name}:{line}", fields[0], fields[1], fields[2], fields[3])
        report.classes = dict(pair.partition("=")[::2] for pair in " ".join(fields[4:]).split())
        _strip_marks(source[header.end() : end].rstrip(), report)
        reports.append(report)
    return reports


def _strip_marks(marked: str, report: LabelledReport) -> None:
    text, position = "", 0
    opened: list[tuple[int, str]] = []
    starts: list[tuple[int, str]] = []
    for mark in MARK.finditer(marked):
        text, position = text + marked[position : mark.start()], mark.end()
        if mark["section"]:
            starts.append((len(text), mark["section"]))
        elif mark["open"] and all(label in BLOCKS and mark["open"] not in BLOCKS for _, label in opened):
            opened.append((len(text), mark["open"]))
        elif mark["close"] and opened:
            start, label = opened.pop()
            (report.blocks if label in BLOCKS else report.sentences).append(Span(start, len(text), label))
        elif mark["words"]:
            report.entities.append(Span(len(text), len(text) + len(mark["words"]), mark["type"]))
            text += mark["words"]
        else:
            raise UsageError(f"{report.origin}: '{mark[0]}' has no partner, or stands inside a mark of its own kind")
    if opened:
        raise UsageError(f"{report.origin}: '<{opened[-1][1]}>' is never closed")
    report.text = text + marked[position:]
    ends = [*(start for start, _ in starts[1:]), len(report.text)]
    report.sections = [Span(start, end, label) for (start, label), end in zip(starts, ends, strict=False)]
