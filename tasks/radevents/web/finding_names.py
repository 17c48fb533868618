"""What pages call a finding: its concept and its place, told apart from others that would read alike."""

from collections import Counter
from collections.abc import Sequence

from radevents.web.rendering import title, words
from radevents.web.warehouse import Row


def place(finding: Row) -> str:
    """Such as "right upper lobe, lung" or "left kidney"."""
    site, organ, side = (words(finding[column]) for column in ("site", "organ", "laterality"))
    finest = site or organ
    finest = finest if side in finest.split() else f"{side} {finest}".strip()
    return f"{finest}, {organ}" if site and organ.rpartition(" ")[2] not in site else finest


def with_names(findings: Sequence[Row]) -> list[Row]:
    """The findings of one report, or the tracks of one patient, each with a `name` and a `place`."""
    named = [{**row, "name": _name(row), "place": place(row)} for row in findings]
    readings = [tuple(row.get(part) for part in ("name", "place", "size_mm", "is_present")) for row in named]
    totals, numbers = Counter(readings), Counter[object]()
    for row, reading in zip(named, readings, strict=True):
        if totals[reading] > 1:
            numbers[reading] += 1
            row["name"] += f" ({numbers[reading]} of {totals[reading]})"
    return named


def _name(finding: Row) -> str:
    name = words(finding["concept"]) or " ".join((finding.get("attr") or "finding").lower().split())
    composition = words(finding["composition"])
    return title(name if composition[:4] in name else f"{composition} {name}")
