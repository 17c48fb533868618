"""Between labels, trees and forests."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events.forest import Forest
from radevents.extractors.training_data import EvaluationBatch
from radevents.learn.ranges import bounds_of, group_bounds
from radevents.text.labels import Label, Link
from radevents.text.tokens import Tokens
from radevents.text.trees import Entity, Tree


def as_trees(labels: Sequence[Label], sections: Any) -> list[Tree]:
    """A tree for each sentence of each label. An arc between sentences is left out."""
    if not labels:
        return []
    items = EvaluationBatch(labels, [sections])
    spans = items.batch.tables["sentences"].select(["start_char", "end_char"]).to_pylist()
    bounds = group_bounds(items.batch.tokens.doc_index[items.batch.sentences.firsts], len(items.batch.reports))
    trees = []
    for label, report in zip(labels, items.doc_index, strict=True):
        marks, links = label.flat()
        above = {link.child: link for link in links}
        for start, end in (span.values() for span in spans[bounds[report] : bounds[report + 1]]):
            inside = [n for n, mark in enumerate(marks) if start <= mark.start < end]
            tree = Tree(label.id, label.text[start:end])
            for n in inside:
                link = above[n] if n in above and above[n].head in inside else None
                words = tuple(word.lower() for attribute in marks[n].attributes for word in attribute)
                span = marks[n].start - start, min(marks[n].end, end) - start
                tree.entities.append(
                    Entity(*span, marks[n].type, link and inside.index(link.head), words, link and link.type)
                )
            trees.append(tree)
    return trees


def as_forest(trees: Sequence[Tree], types: Sequence[str]) -> tuple[Tokens, Ranges, Forest, list[Entity]]:
    """The trees as one batch: its tokens, its sentences, its forest, and the entity behind each of the forest's."""
    tokens = Tokens([tree.text for tree in trees])
    entities = [entity for tree in trees for entity in tree.entities]
    sizes = np.array([len(tree.entities) for tree in trees], np.int64)
    doc_index = np.repeat(np.arange(len(trees)), sizes)
    rows = [(e.start, e.end, types.index(e.type), -1 if e.head is None else e.head) for e in entities]
    starts, ends, kinds, heads = np.array(rows, np.int64).reshape(-1, 4).T.copy()
    spans = Ranges(*tokens.covering(doc_index, starts, ends))
    forest = Forest(spans, kinds, doc_index, np.where(heads < 0, -1, heads + bounds_of(sizes)[doc_index]))
    return tokens, Ranges(tokens.bounds[:-1], tokens.bounds[1:]), forest, entities


def gold_entities(items: EvaluationBatch, types: Sequence[str]) -> tuple[Ranges, np.ndarray]:
    """Those of the items' own marks that are of these types and lie in a sentence."""
    batch = items.batch
    marks = [
        (n, m.start, m.end, types.index(m.type))
        for n, label in zip(items.doc_index, items.labels, strict=True)
        for m in label.flat()[0]
        if m.type in types
    ]
    doc_index, starts, ends, kinds = np.array(sorted(set(marks)), np.int64).reshape(-1, 4).T.copy()
    spans = Ranges(*batch.tokens.covering(doc_index, starts, ends))
    sentences = batch.sentence_at(spans.firsts)
    is_inside = (sentences >= 0) & (spans.firsts < batch.sentences.ends[sentences])
    return spans.take(is_inside), kinds[is_inside]


def as_labels(
    items: EvaluationBatch, forest: Forest, types: Sequence[str], relations: Sequence[str | None]
) -> list[Label]:
    """Each item's part of a forest, as a prediction."""
    firsts, heads = np.searchsorted(forest.spans.firsts, items.ranges.firsts).tolist(), forest.heads.tolist()
    labels = []
    for label, first, marks in zip(
        items.labels, firsts, items.marks_in(forest.spans, [types[n] for n in forest.types]), strict=True
    ):
        inside = range(first, first + len(marks))
        links = [
            Link(str(relations[n]), heads[n] - first, n - first) for n in inside if relations[n] and heads[n] in inside
        ]
        labels.append(label.answered(marks=marks, links=links))
    return labels
