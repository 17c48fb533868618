"""BRAT standoff. Offsets are code points, and CRLF counts as two."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from radevents.errors import UsageError
from radevents.extractors.declaration import Task
from radevents.text.labels import Label, Link, Mark

SPAN = re.compile(r"(T\S*)\t(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\t(.*))?")
RELATION = re.compile(r"(R\S*)\t(\S+) Arg1:(\S+) Arg2:(\S+)\s*")
ATTRIBUTE = re.compile(r"[AM]\S*\t(\S+) (T\S*)(?: (\S+))?\s*")
LINE = re.compile(r"[^\r\n]+")


def read_brat(path: Path) -> tuple[Label, dict[Mark | Link, int]]:
    """The label of a .ann file and its .txt, and the line that each mark and link stood on."""
    try:
        text, source = (p.read_bytes().decode("utf-8") for p in (path.with_suffix(".txt"), path))
    except (OSError, UnicodeError):
        raise UsageError(f"{path} and the .txt file of the same name must both be there, in UTF-8") from None
    lines = list(enumerate(re.split(r"\r?\n", source.removeprefix("\ufeff")), 1))
    label = Label("", {"report_id": path.stem, "text": text}, 0, len(text))
    places: dict[str, int] = {}
    mark_lines, link_lines = [], []
    for number, line in lines:
        if line.startswith("T"):
            mark = _mark(line, text, f"{path}:{number}")
            if places.setdefault(mark.name, len(label.marks)) != len(label.marks):
                raise UsageError(f"{path}:{number}: {mark.name} is the id of an earlier span")
            label.marks.append(mark)
            mark_lines.append(number)
    for number, line in lines:
        relation, attribute = RELATION.fullmatch(line), ATTRIBUTE.fullmatch(line)
        named = relation.groups()[2:] if relation else [attribute[2]] if attribute else []
        if missing := [name for name in named if name.startswith("T") and name not in places]:
            raise UsageError(f"{path}:{number}: there is no span {missing[0]}")
        if relation and all(name in places for name in named):
            label.links.append(Link(relation[2], places[relation[3]], places[relation[4]], relation[1]))
            link_lines.append(number)
        elif attribute:
            mark = label.marks[places[attribute[2]]]
            added = tuple(filter(None, (attribute[1], attribute[3])))
            label.marks[places[mark.name]] = mark._replace(attributes=(*mark.attributes, added))
        elif line[:1] in tuple("ERAMN*#") and "\t" in line:
            label.other_lines.append(line)
        elif line.strip() and not line.startswith("T"):
            raise UsageError(f"{path}:{number}: this is no line of BRAT standoff")
    return label, dict(zip([*label.marks, *label.links], mark_lines + link_lines, strict=True))


def _mark(line: str, text: str, where: str) -> Mark:
    if not (span := SPAN.fullmatch(line)):
        raise UsageError(f"{where}: a span is an id, a tab, a type with its offsets, a tab and its words")
    pieces = sorted((int(a), int(b)) for a, b in map(str.split, span[3].split(";")))
    quoted = " ".join(text[a:b] for a, b in pieces)
    if (
        any(not a < b <= len(text) for a, b in pieces)
        or not quoted.strip()
        or quoted.split() != (span[4] or quoted).split()
    ):
        hint = " The text has CRLF line ends, which count as two." if "\r\n" in text else ""
        raise UsageError(f"{where}: the span's words are not what its offsets point to in the text.{hint}")
    gaps = tuple((a[1], b[0]) for a, b in pairwise(pieces))
    return Mark(pieces[0][0], pieces[-1][1], span[2], gaps=gaps, name=span[1])


def write_brat(folder: Path, name: str, label: Label) -> None:
    """Write a label as NAME.txt and NAME.ann."""
    names = [mark.name or f"T{n}" for n, mark in enumerate(label.marks, 1)]
    lines, text = [], label.text
    for mark, mark_name in zip(label.marks, names, strict=True):
        edges = [mark.start, *(edge for gap in mark.gaps for edge in gap), mark.end]
        pieces = [
            line.span() for a, b in zip(edges[::2], edges[1::2], strict=True) for line in LINE.finditer(text, a, b)
        ]
        offsets, words = ";".join(f"{a} {b}" for a, b in pieces), " ".join(text[a:b] for a, b in pieces)
        lines.append(f"{mark_name}\t{mark.type} {offsets}\t{words}")
    for n, link in enumerate(label.links, 1):
        lines.append(f"{link.name or f'R{n}'}\t{link.type} Arg1:{names[link.head]} Arg2:{names[link.child]}")
    taken = {line.split("\t")[0] for line in label.other_lines}
    free = (f"A{n}" for n in range(1, 1 << 30) if f"A{n}" not in taken)
    for mark, mark_name in zip(label.marks, names, strict=True):
        lines += [f"{next(free)}\t{' '.join([kind, mark_name, *value])}" for kind, *value in mark.attributes]
    (folder / f"{name}.txt").write_bytes(text.encode())
    (folder / f"{name}.ann").write_bytes("".join(f"{line}\n" for line in [*lines, *label.other_lines]).encode())


def write_configuration(folder: Path, task: Task, labels: Sequence[Label]) -> None:
    """Write the annotation.conf that lets BRAT edit these labels."""
    marks = [mark for label in labels for mark in label.marks]
    types = dict.fromkeys([*task.classes, *(mark.type for mark in marks)])
    relations = dict.fromkeys([*task.relations, *(link.type for label in labels for link in label.links)])
    values: dict[str, set[str]] = defaultdict(set, {name: set() for name in task.attributes})
    for kind, *value in (attribute for mark in marks for attribute in mark.attributes):
        values[kind].update(value)
    lines = [
        *("[entities]", *types, "", "[relations]", "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"),
        *(f"{name}\tArg1:<ENTITY>, Arg2:<ENTITY>" for name in relations),
        *("", "[events]", "", "[attributes]"),
        *(
            f"{name}\tArg:<ENTITY>" + f", Value:{'|'.join(sorted(choices))}" * bool(choices)
            for name, choices in values.items()
        ),
    ]
    (folder / "annotation.conf").write_text("\n".join(lines) + "\n", encoding="utf-8")
