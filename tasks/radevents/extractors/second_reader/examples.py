"""The starter labels and a site's, as sentences with the answers that the second reader is to give."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.recommendations import ADVICE, CRITICALITIES, NO_FOLLOW_UP, OTHER
from radevents.extractors.second_reader.encoder import Words, words_of
from radevents.extractors.sections import REFERENCE
from radevents.extractors.training_data import EvaluationBatch
from radevents.learn.tagger import bio_tags
from radevents.text.labels import Label
from radevents.text.markup import Span, read_markup
from radevents.text.tokens import Tokens
from radevents.text.trees import read_trees

# The chance that a sentence is in one pass over the labels. Most teach little, so they are sampled.
PLAIN_SENTENCE, ADMINISTRATIVE_SENTENCE, TREE = 0.15, 0.4, 0.4


class Answer(NamedTuple):
    """The class that a span of a sentence's words has in one task."""

    task: str
    first: int
    end: int
    value: str


class Example(NamedTuple):
    """A labelled sentence, and the chance that it is in any one pass over the labels."""

    words: Words
    answers: list[Answer]
    chance: float = 1


def advice_examples(files: Sequence[Path], sections: Any) -> list[Example]:
    """Each distinct sentence of some starter reports with its class, and for a recommendation its words' tags too."""
    reports = read_markup(files)
    batch = Batch.of_labelled(reports).through([sections])
    marks, blocks = (batch.labels_of(batch.sentences, reports, kind, "") for kind in ("sentences", "blocks"))
    tags = _tags(batch, [report.entities for report in reports])
    examples: dict[Words, Example] = {}
    for words, first, mark, block in zip(
        words_of(batch.tokens, batch.sentences), batch.sentences.firsts, marks, blocks, strict=True
    ):
        # Reference text is worded like advice, and is told apart by its place.
        if words and block != REFERENCE:
            value = ADVICE if mark in (*CRITICALITIES, ADVICE) else mark if mark == NO_FOLLOW_UP else OTHER
            answers = [Answer("recommendation", 0, len(words), value)]
            answers += _tagged("recommendation_entities", tags[first : first + len(words)]) if value == ADVICE else []
            chance = 1 if mark else ADMINISTRATIVE_SENTENCE if block else PLAIN_SENTENCE
            examples.setdefault(words, Example(words, answers, chance))
    return list(examples.values())


def tree_examples(files: Sequence[Path]) -> list[Example]:
    """The entities of starter trees. They teach the adapter the parts of a finding, which helps a site's own schema."""
    trees = read_trees(path for path in files if not path.stem.startswith("mentions_"))
    tokens, entities = Tokens([tree.text for tree in trees]), [(n, e) for n, t in enumerate(trees) for e in t.entities]
    spans = tokens.covering(*np.array([(n, entity.start, entity.end) for n, entity in entities]).T)
    tags = bio_tags(len(tokens), zip(*spans, (entity.type for _, entity in entities), strict=True))
    sentences = Ranges(tokens.bounds[:-1], tokens.bounds[1:])
    return [
        Example(words, _tagged("events", tags[first : first + len(words)]), TREE)
        for words, first in zip(words_of(tokens, sentences), sentences.firsts, strict=True)
        if words
    ]


def site_examples(labels: Sequence[Label], sections: Any) -> list[Example]:
    """From one task's labels: the sentences that have a class, or else those that hold a mark."""
    if not (labels := [label for label in labels if label.report["language"] == "en"]):
        return []
    items, task = EvaluationBatch(labels, [sections]), labels[0].task
    batch = items.batch
    if labels[0].value:
        read = zip(words_of(batch.tokens, batch.sentences.take(items.sentences)), labels, strict=True)
        return [Example(words, [Answer(task, 0, len(words), label.value or "")]) for words, label in read if words]
    marks: list[list[Span]] = [[] for _ in range(len(batch.reports))]
    for report, label in zip(items.doc_index, labels, strict=True):
        marks[report] += [Span(*mark[:3]) for mark in label.flat()[0]]
    tags = _tags(batch, marks)
    return [
        Example(words, _tagged(task, tags[first:end]))
        for words, first, end in zip(words_of(batch.tokens, batch.sentences), *batch.sentences, strict=True)
        if words and set(tags[first:end]) != {"O"}
    ]


def _tags(batch: Batch, marks: Sequence[Sequence[Span]]) -> list[str]:
    spans, types = batch.locate(marks)
    return bio_tags(len(batch.tokens), zip(*spans, types, strict=True))


def _tagged(task: str, tags: Sequence[str]) -> list[Answer]:
    return [Answer(task, place, place + 1, tag) for place, tag in enumerate(tags)]
