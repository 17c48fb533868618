"""Compare two sets of labels of the same items: a model's with people's, or one person's with another's."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

from radevents.extractors.declaration import Task
from radevents.labels.conll import WORD, as_rows
from radevents.labels.link_scores import links_of
from radevents.learn.scoring import Pair, Tally
from radevents.text.labels import Label

Marked = Mapping[Any, str | None]


def tallies(task: Task, gold: Sequence[Label], predicted: Sequence[Label]) -> dict[str, Tally]:
    """The tally of each measure that suits the task, by its name."""
    views: dict[str, Callable[[Label], Marked]] = {"classes": lambda label: {0: label.value}}
    if not task.has_values:
        views = {"entities": entities, "tokens": tokens}
    if task.kind == "trees":
        views |= {"arcs": arcs, "tuples": tuples}
    if task.kind == "links":
        views["links"] = links_of
    if task.kind == "chains":
        views = {"pairs": chained_pairs}
    unscored = [task.negative] if task.kind == "span" else []
    return {name: tally(gold, predicted, view, unscored) for name, view in views.items()}


def tally(
    gold: Sequence[Label],
    predicted: Sequence[Label],
    view: Callable[[Label], Marked],
    unscored: Sequence[str | None] = (),
) -> Tally:
    """Pair what a view shows of each item in the two sets. A patient's items are resampled together."""
    groups: dict[str, list[Pair]] = defaultdict(list)
    for labelled, prediction in zip(gold, predicted, strict=True):
        a, b = view(labelled), view(prediction)
        groups[labelled.report.get("patient_key") or labelled.report["report_key"]] += [
            (a.get(k), b.get(k)) for k in {*a, *b}
        ]
    return Tally(list(groups.values()), unscored)


def headline(task: Task) -> tuple[str, str]:
    """The measure and average by which one model is better than another."""
    if task.has_values:
        return "classes", "micro" if task.kind == "span" and task.negative else "macro"
    return {"trees": "arcs", "links": "links", "chains": "pairs"}.get(task.kind, "entities"), "micro"


def _span(label: Label, start: int, end: int) -> tuple[int, int]:
    words = label.text[start:end]
    return start + len(words) - len(words.lstrip()), start + len(words.rstrip())


def entities(label: Label) -> Marked:
    """The type of each marked span, less any space at its ends."""
    return {_span(label, *mark[:2]): mark.type for mark in label.flat()[0]}


def tokens(label: Label) -> Marked:
    """The type of each word, or None outside the marks."""
    types = {at: mark.type for mark in label.flat()[0] for at in range(mark.start, mark.end)}
    return {word.start(): types.get(word.start()) for word in WORD.finditer(label.text, label.start, label.end)}


def arcs(label: Label) -> Marked:
    """The type of each link, by the spans of its head and child."""
    marks, links = label.flat()
    return {(_span(label, *marks[k.head][:2]), _span(label, *marks[k.child][:2])): k.type for k in links}


def chained_pairs(label: Label) -> Marked:
    """Each two marks that name one thing."""
    spans = sorted((_span(label, *mark[:2]), chain) for mark, chain in zip(label.marks, label.chains(), strict=True))
    return {(one, other): "Same" for (one, a), (other, b) in combinations(spans, 2) if a == b}


def tuples(label: Label) -> Marked:
    """Each Attr with everything above and below it."""
    marks, links = label.flat()
    heads = {link.child: link.head for link in links}

    def above(number: int) -> list[int]:
        return [number, *above(heads[number])] if number in heads else [number]

    paths = [above(number) for number in range(len(marks))]
    return {
        frozenset(marks[m][:3] for m, path in enumerate(paths) if n in path or m in paths[n]): "tuple"
        for n, mark in enumerate(marks)
        if mark.type == "Attr"
    }


def attachment(gold: Sequence[Label], predicted: Sequence[Label]) -> dict[str, tuple[float, ...]]:
    """LA, UAS and LAS over the words of the gold entities, as CoNLL has them."""
    counts: dict[str, list[tuple[bool, bool, bool]]] = {"with ROOT and DEP": [], "without ROOT and DEP": []}
    for labelled, prediction in zip(gold, predicted, strict=True):
        cuts = [edge for label in (labelled, prediction) for mark in label.marks for edge in mark[:2]]
        for a, b in zip(as_rows(labelled, cuts), as_rows(prediction, cuts), strict=True):
            if a.mark:
                label, head = bool(b.mark) and a.relation == b.relation, bool(b.mark) and a.head == b.head
                for name in list(counts)[: 1 if a.relation in ("ROOT", "DEP") else 2]:
                    counts[name].append((label, head, label and head))
    return {
        name: tuple(sum(column) / len(rows) for column in zip(*rows, strict=True))
        for name, rows in counts.items()
        if rows
    }
