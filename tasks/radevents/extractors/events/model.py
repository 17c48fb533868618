"""English reports get event trees, and Swedish ones mentions of listed terms. Both get certainty."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.declaration import Task
from radevents.extractors.events import ASSESSMENT, LANGUAGES
from radevents.extractors.events.attributes import RELATIONS, name_arcs
from radevents.extractors.events.certainty import Assessor, deciding_cues, words_of
from radevents.extractors.events.context import Context, asserts_something
from radevents.extractors.events.gold import as_labels, gold_entities
from radevents.extractors.events.memory import Fingerprints, SentenceMemory
from radevents.extractors.events.mentions import Mentions
from radevents.extractors.events.own_schema import OwnSchema
from radevents.extractors.events.reader import Reader
from radevents.extractors.events.readings import NO_PHRASES, Readings, take
from radevents.extractors.events.rows import (
    cue_rows,
    describe_events,
    entity_rows,
    event_rows,
    mention_rows,
    phrase_rows,
)
from radevents.extractors.events.scopes import Scopes
from radevents.extractors.events.sides import LEVEL_NUMBERS, Sides
from radevents.extractors.events.swedish import SwedishMentions
from radevents.extractors.events.tables import Tables
from radevents.extractors.events.training import train
from radevents.extractors.events.tuples import TYPE_NAMES
from radevents.extractors.sections import ORDER_SECTIONS
from radevents.extractors.training_data import EvaluationBatch
from radevents.learn.classifier import Classifier
from radevents.text.labels import Label
from radevents.text.tokens import Tokens

__all__ = ["Model", "train"]


class Circumstances(NamedTuple):
    """For each sentence, all that its reading depends on besides its own tokens."""

    layout: np.ndarray  # Context.bits
    value_start: np.ndarray  # Context.value_firsts, counted from the sentence's first token
    may_be_chest: np.ndarray  # whether its report is of the chest or of no known region
    is_order: np.ndarray  # whether its section says why the exam was done, and not what it showed
    is_swedish: np.ndarray


class Model:
    """The events extractor, as trained into a folder."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.folder, self.reader = folder, Reader(folder)
        self.lexicon, self.hedges = self.reader.lexicons.source, Classifier.load(folder / "hedges")
        self.assessors = {language: Assessor(folder, language, self.reader.rules) for language in LANGUAGES}
        self.sides = Sides(self.lexicon)
        self.swedish = SwedishMentions(self.lexicon, self.reader.concepts, self.sides)
        self.tables = Tables(folder, self.reader, self.sides)
        listed = [
            *self.reader.vocabulary,
            *self.sides.phrases.vocabulary,
            *LEVEL_NUMBERS,
            *self.swedish.changes.vocabulary,
        ]
        self.fingerprints, self.memory = Fingerprints(listed), SentenceMemory()

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """All the extractor's tables. A sentence is read only if none like it has been."""
        doc_index, context = batch.report_of_sentence, Context.read(batch, self.reader.lexicons)
        is_english, is_swedish = (batch.reports_where("language", language)[doc_index] for language in LANGUAGES)
        which = (asserts_something(batch) & (is_english | is_swedish)).nonzero()[0]
        sentences = batch.sentences.take(which)
        circumstances = Circumstances(
            layout=context.bits[which],
            value_start=np.maximum(context.value_firsts[which] - sentences.firsts, 0),
            may_be_chest=batch.reports_where("body_region", "chest", None)[doc_index[which]],
            is_order=batch.in_sections(*ORDER_SECTIONS)[which],
            is_swedish=is_swedish[which],
        )
        fingerprints = self.fingerprints.of(batch.tokens, sentences, circumstances)

        def read(places: np.ndarray) -> Readings:
            return self._read(batch.tokens, sentences.take(places), take(circumstances, places))

        return self.tables.build(batch, which, self.memory.recall(fingerprints, read))

    def _read(self, tokens: Tokens, sentences: Ranges, circumstances: Circumstances) -> Readings:
        """The sentences are cut out of their reports, so that a reading holds wherever its sentence stands."""
        parts, order = [], circumstances.is_swedish.argsort(kind="stable")
        for read, is_wanted in ((self._english, ~circumstances.is_swedish), (self._swedish, circumstances.is_swedish)):
            if is_wanted.any():
                cut_out, bounds = tokens.of_ranges(*sentences.take(is_wanted))
                given = take(circumstances, is_wanted)
                context = Context(given.layout, given.value_start + bounds[:-1])
                parts.append(read(cut_out, Ranges(bounds[:-1], bounds[1:]), context, given))
        return parts[0] if len(parts) == 1 else Readings.joined(parts).take(order.argsort())

    def assess(self, batch: Batch, spans: Ranges, language: str) -> pa.Table:
        """A row of ASSESSMENT for each span. For the span of an event it is what `events` says."""
        mentions = self.reader.mentions_at(batch, spans, language)
        assessment = self.assessors[language].assess(mentions)
        cues = words_of(batch.tokens, deciding_cues(mentions, assessment.certainty))
        return ASSESSMENT.build({**assessment.in_words(), "cue": cues})

    def predict(self, task: Task, items: EvaluationBatch, on_gold: bool = False) -> list[Label]:
        """What the tables would say of each item. With on_gold, trees are built over the items' own entities."""
        batch = items.batch
        if task.has_values:
            languages = [label.report["language"] for label in items.labels]
            values = {name: self.assess(batch, items.ranges, name)[task.name].to_pylist() for name in set(languages)}
            return [label.answered(value=values[languages[n]][n]) for n, label in enumerate(items.labels)]
        if task.name != "events":
            return OwnSchema.load(self.folder / f"own_{task.name}").predict(self.reader, task.name, items, on_gold)
        which = np.flatnonzero(asserts_something(batch) | on_gold)
        sentences, context = batch.sentences.take(which), Context.read(batch, self.reader.lexicons).take(which)
        entities = gold_entities(items, TYPE_NAMES) if on_gold else None
        analysis = self.reader.parse(batch.tokens, sentences, context, entities=entities).analysis
        arcs = name_arcs(analysis.forest, analysis.tuples.stands_for, analysis.coordination)
        return as_labels(items, analysis.forest, TYPE_NAMES, [RELATIONS[n] for n in arcs])

    def _english(self, tokens: Tokens, sentences: Ranges, context: Context, given: Circumstances) -> Readings:
        parse = self.reader.parse(tokens, sentences, context)
        described = describe_events(tokens, parse, self.reader.concepts, self.sides, given.may_be_chest)
        events, sources = event_rows(described, parse.mentions, self.assessors["en"], given.is_order)
        phrases = phrase_rows(parse.analysis, events, sources)
        entities, cues = entity_rows(parse.analysis, self.hedges), cue_rows(parse.mentions.scopes)
        return Readings.of(len(sentences.firsts), events, phrases, entities, cues)

    def _swedish(self, tokens: Tokens, sentences: Ranges, context: Context, given: Circumstances) -> Readings:
        scopes = Scopes(tokens, sentences, self.reader.lexicons.cues["sv"])
        described = self.swedish.find(scopes)
        mentions = Mentions(scopes, context, described.spans)
        events, _ = event_rows(described, mentions, self.assessors["sv"], given.is_order)
        return Readings.of(len(sentences.firsts), events, NO_PHRASES, mention_rows(events), cue_rows(scopes))
