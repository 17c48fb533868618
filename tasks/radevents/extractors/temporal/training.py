"""Train the event tagger and the link classifiers."""

import numpy as np

from radevents.errors import RadeventsError
from radevents.extractors.temporal import EVENT_TYPES, TYPES
from radevents.extractors.temporal.closure import close_links, forwards
from radevents.extractors.temporal.linking import Linker
from radevents.extractors.temporal.markup import read_notes
from radevents.extractors.temporal.pairs import Pairs
from radevents.extractors.temporal.passages import Passages, gold_mentions, readable
from radevents.extractors.training_data import EvaluationBatch, TrainingData
from radevents.learn.tagger import Tagger, bio_tags
from radevents.text.lexicon import Lexicon, read_toml


def train(training: TrainingData) -> int:
    """Train on the starter notes and the site's labels. Returns the number of notes."""
    starter, lexicon = read_notes(training.starter), read_toml(training.folder / "lexicon.toml")
    items = EvaluationBatch([*starter, *training.labels], training.upstream.values())
    passages, (mentions, bounds) = Passages(items.batch, Lexicon(lexicon["classes"])), gold_mentions(items)
    is_event = mentions.types < len(EVENT_TYPES)
    if not is_event.any():
        raise RadeventsError("temporal needs labels with events in them")

    sentences = readable(items.batch)[0]
    is_own = passages.tokens.doc_index[sentences.firsts] >= len(starter)
    times = mentions.spans.take(~is_event)
    columns, positions, sentence_bounds = passages.columns(sentences, times, is_own if is_own.any() else None)
    events = zip(*mentions.spans.take(is_event), (TYPES[n] for n in mentions.types[is_event]), strict=True)
    tags = np.array(bio_tags(len(passages.tokens), events))[positions].tolist()
    Tagger.train(columns, sentence_bounds, tags).save(training.folder / "events")

    stated, closed = set[tuple[int, int]](), dict[tuple[int, int], str]()
    for label, first in zip(items.labels, bounds.tolist(), strict=False):
        links = label.flat()[1]
        inferred, contradictions = close_links(links)
        sound = [forwards(link) for link in links if link not in contradictions]
        stated |= {(first + link.head, first + link.child) for link in sound}
        closed |= {(first + link.head, first + link.child): link.type for link in [*inferred, *sound]}
    pairs = Pairs(passages, mentions)
    keys = list(zip(pairs.a.tolist(), pairs.b.tolist(), strict=True))
    is_stated, relations = [key in stated for key in keys], [closed.get(key) for key in keys]
    Linker.train(pairs, is_stated, relations, pairs.a >= bounds[len(starter)], lexicon["links"]).save(training.folder)
    return len(items.labels)
