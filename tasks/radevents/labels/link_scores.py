"""Views of temporal labels for scoring: links as stated and closed, and time expressions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from radevents.extractors.temporal import THREE_CLASSES, TIME_TYPES, VALUE
from radevents.extractors.temporal.closure import close_links, forwards
from radevents.learn.scoring import Score
from radevents.text.labels import Label, Mark

Links = dict[Any, str]
BASELINES = {"always overlap": "overlap", "text order": "before"}
ISO = re.compile(r"\d{4}(-W\d\d|-\d\d(-\d\d(T\d\d(:\d\d){0,2})?)?)?|P(?=.)([\d.]+[YMWD])*(T([\d.]+[HMS])+)?")


def links_of(label: Label, is_closed: bool = True, is_coarse: bool = False) -> Links:
    """Each pair's relation, from the mark that comes first. Of two that are stated, the first counts."""
    marks, links = label.flat()
    links = [*links, *close_links(links)[0]] if is_closed else links
    return {
        (marks[k.head][:2], marks[k.child][:2]): THREE_CLASSES[k.type] if is_coarse else k.type
        for k in map(forwards, reversed(links))
    }


def baseline(predicted: Label, relation: str) -> Label:
    """The same pairs, all with one relation."""
    return replace(predicted, links=[forwards(link)._replace(type=relation) for link in predicted.links])


def awareness(gold: Sequence[Label], predicted: Sequence[Label], is_coarse: bool) -> Score:
    """As i2b2 2012 scored: each side's stated links are looked up in the other's closure."""

    def confirmed(ones: Sequence[Label], others: Sequence[Label]) -> list[bool]:
        views = (
            (links_of(a, False, is_coarse), links_of(b, True, is_coarse)) for a, b in zip(ones, others, strict=True)
        )
        return [closed.get(pair) == relation for stated, closed in views for pair, relation in stated.items()]

    return _score(confirmed(predicted, gold), confirmed(gold, predicted))


def contradictions(labels: Sequence[Label]) -> int:
    """How many links contradict others of their label."""
    return sum(len(close_links(label.flat()[1])[1]) for label in labels)


def time_scores(gold: Sequence[Label], predicted: Sequence[Label]) -> dict[str, Any]:
    """A time is found when a predicted one overlaps it. A value counts against all gold values that are ISO 8601."""
    matches: list[tuple[Mark, Mark | None]] = []
    predicted_times = 0
    for labelled, prediction in zip(gold, predicted, strict=True):
        free = [mark for mark in prediction.marks if mark.type in TIME_TYPES]
        predicted_times += len(free)
        for mark in (mark for mark in labelled.marks if mark.type in TIME_TYPES):
            near = [n for n, candidate in enumerate(free) if candidate.start < mark.end and mark.start < candidate.end]
            matches.append((mark, free.pop(near[0]) if near else None))
    scores: dict[str, Any] = {}
    for name, hits in {
        "overlapping": [b is not None for _, b in matches],
        "exact": [b is not None and a[:2] == b[:2] for a, b in matches],
    }.items():
        scores[name] = _score([n < sum(hits) for n in range(predicted_times)], hits)._asdict()
    values = [b is not None and _value(a) == _value(b) for a, b in matches if ISO.fullmatch(_value(a))]
    return {**scores, "well_formed_values": len(values), "values_matched": sum(values)}


def _value(mark: Mark) -> str:
    return next((attribute[-1] for attribute in mark.attributes if attribute[0] == VALUE), "")


def _score(predicted: Sequence[bool], gold: Sequence[bool]) -> Score:
    precision, recall = sum(predicted) / max(len(predicted), 1), sum(gold) / max(len(gold), 1)
    return Score(precision, recall, 2 * precision * recall / (precision + recall or 1), len(gold))
