"""CoNLL 2007, with a block for each report.

CPOSTAG is the entity's type, or O. The words of an entity hang on its last by DEP, and a root on node 0 by ROOT. FEATS
carries what the format has no column for: the report, the spaces between words, attributes, and overlapping spans.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from radevents.errors import UsageError
from radevents.text.labels import Label, Link, Mark

WORD = re.compile(r"\w+|\S")


class Row(NamedTuple):
    """One word, with the mark that it lies in and the word that it hangs on."""

    start: int
    end: int
    mark: Mark | None
    head: int  # from 1
    relation: str


def as_rows(label: Label, cuts: Iterable[int] = ()) -> list[Row]:
    """Words are also cut at the edges of marks, and at any other places given."""
    marks, links = label.flat()
    edges = {*cuts, *(edge for mark in marks for edge in mark[:2])}
    words = [
        piece
        for word in WORD.finditer(label.text, label.start, label.end)
        for piece in pairwise(
            [word.start(), *(at for at in range(word.start() + 1, word.end()) if at in edges), word.end()]
        )
    ]
    holder = {at: n for n, mark in enumerate(marks) for at in range(mark.start, mark.end)}
    last = {holder.get(start): number for number, (start, _) in enumerate(words, 1)}
    above = {link.child: (last[link.head], link.type) for link in links}
    rows = []
    for number, (start, end) in enumerate(words, 1):
        if (mark_no := holder.get(start)) is None:
            rows.append(Row(start, end, None, 0, "ROOT"))
        else:
            rows.append(
                Row(
                    start,
                    end,
                    marks[mark_no],
                    *(above.get(mark_no, (0, "ROOT")) if last[mark_no] == number else (last[mark_no], "DEP")),
                )
            )
    return rows


def write_conll(path: Path, labels: Iterable[tuple[str, Label]]) -> None:
    """Write named labels as the blocks of one file. Their links must form trees."""
    blocks = []
    for name, label in labels:
        rows, (marks, links), lines = as_rows(label), label.flat(), []
        if len({link.child for link in links}) != len(label.links):
            raise UsageError("CoNLL holds only trees, and these labels have other links: export them as BRAT")
        for number, row in enumerate(rows, 1):
            features = {"Before": label.text[rows[number - 2].end if number > 1 else 0 : row.start]}
            if number == 1:
                features |= {"Report": name, "After": label.text[rows[-1].end :]}
                if outer := [mark[:5] for mark in label.marks if mark not in marks]:
                    features["Outer"] = json.dumps(outer)
            if row.mark and row.relation != "DEP":
                shifts = row.mark.start - min(r.start for r in rows if r.mark is row.mark), row.mark.end - row.end
                if row.mark.attributes or row.mark.gaps or any(shifts):
                    features["Mark"] = json.dumps([*shifts, row.mark.attributes, row.mark.gaps])
            written = "|".join(
                f"{k}={quote(v, safe='')}" for k, v in features.items() if (k, v) != ("Before", " " * (number > 1))
            )
            kind = row.mark.type if row.mark else "O"
            cells = (
                number,
                label.text[row.start : row.end],
                "_",
                kind,
                kind,
                written or "_",
                row.head,
                row.relation,
                "_",
                "_",
            )
            lines.append("\t".join(map(str, cells)) + "\n")
        blocks.append("".join(lines))
    path.write_text("\n".join(blocks) + "\n", encoding="utf-8")


def read_conll(path: Path) -> Iterator[tuple[Label, int]]:
    """Each block's label, and its first line."""
    lines = enumerate(path.read_text(encoding="utf-8-sig", errors="replace").split("\n"), 1)
    for is_filled, group in groupby(lines, lambda pair: bool(pair[1].strip())):
        if is_filled and (block := [(number, line.split("\t")) for number, line in group if not line.startswith("#")]):
            yield _label(path, block), block[0][0]


def _label(path: Path, block: list[tuple[int, list[str]]]) -> Label:
    text, spans, extras = "", [], []
    for position, (number, cells) in enumerate(block, 1):
        if (
            len(cells) < 8
            or cells[0] != str(position)
            or not cells[6].isdecimal()
            or len(cells[6]) > 9
            or int(cells[6]) > len(block)
        ):
            raise UsageError(
                f"{path}:{number}: a row has ten columns parted by tabs, its number first and its head seventh"
            )
        extras.append({key: unquote(value) for key, _, value in (part.partition("=") for part in cells[5].split("|"))})
        text += extras[-1].get("Before", " " * bool(text)) + cells[1]
        spans.append((len(text) - len(cells[1]), len(text)))
    text += extras[0].get("After", "")
    label = Label("", {"report_id": extras[0].get("Report", f"{path.stem}-{block[0][0]}"), "text": text}, 0, len(text))
    lasts = [n for n, (_, cells) in enumerate(block) if cells[3] not in ("O", "_") and cells[7] != "DEP"]
    try:
        for place, n in enumerate(lasts):
            cells = block[n][1]
            first = min([n, *(m for m, (_, other) in enumerate(block) if other[7] == "DEP" and int(other[6]) == n + 1)])
            left, right, attributes, gaps = json.loads(extras[n].get("Mark", "[0, 0, [], []]"))
            label.marks.append(
                Mark(spans[first][0] + left, spans[n][1] + right, cells[3], _tuples(attributes), _tuples(gaps))
            )
            if int(cells[6]):
                label.links.append(Link(cells[7], lasts.index(int(cells[6]) - 1), place))
        label.marks += [
            Mark(a, b, kind, _tuples(c), _tuples(d)) for a, b, kind, c, d in json.loads(extras[0].get("Outer", "[]"))
        ]
    except (ValueError, TypeError, RecursionError):
        raise UsageError(
            f"{path}:{block[0][0]}: a head is not the last word of an entity, or FEATS is damaged"
        ) from None
    return label


def _tuples(rows: list[list]) -> tuple:
    return tuple(map(tuple, rows))
