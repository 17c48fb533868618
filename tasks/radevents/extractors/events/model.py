"""English reports get event trees, and Swedish ones mentions of listed terms. Both get certainty."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.declaration import Task
from radevents.extractors.events import ASSESSMENT, EXTRACTOR, LANGUAGES, SENTENCE_CUES
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.attributes import RELATIONS, attribute_channels, name_arcs
from radevents.extractors.events.certainty import NEGATING, SPECULATING, Assessor, cue_words
from radevents.extractors.events.context import Context, asserts_something
from radevents.extractors.events.gold import as_labels, gold_entities
from radevents.extractors.events.mentions import Mentions
from radevents.extractors.events.own_schema import OwnSchema
from radevents.extractors.events.reader import Reader
from radevents.extractors.events.referring import carry_back
from radevents.extractors.events.repeats import Repeats
from radevents.extractors.events.rows import event_rows, tree_columns
from radevents.extractors.events.scopes import Scopes
from radevents.extractors.events.sides import Sides
from radevents.extractors.events.sizes import Sizes
from radevents.extractors.events.swedish import SwedishMentions
from radevents.extractors.events.training import train
from radevents.extractors.events.tuples import DHEAD, TYPE_NAMES
from radevents.extractors.training_data import EvaluationBatch
from radevents.learn.classifier import Classifier
from radevents.learn.ranges import rank_in_group
from radevents.tables import ENTITIES
from radevents.text import trees
from radevents.text.labels import Label
from radevents.text.lexicon import read_toml

__all__ = ["Model", "train"]


class Model:
    """The events extractor, as trained into a folder."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.folder, self.reader = folder, Reader(folder)
        self.lexicon, self.hedges = self.reader.lexicons.source, Classifier.load(folder / "hedges")
        self.assessors = {language: Assessor(folder, language, self.reader.rules) for language in LANGUAGES}
        self.sides = Sides(self.lexicon)
        self.sizes = Sizes(read_toml(folder / "measures.toml"), self.reader.lexicons.words)
        self.swedish = SwedishMentions(self.lexicon, self.reader.concepts, self.sides)

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """All the extractor's tables. Each distinct sentence is read once."""
        doc_index, parts = batch.tokens.doc_index[batch.sentences.firsts], []
        context, is_read = Context.read(batch, self.reader.lexicons), asserts_something(batch)
        for language, read in (("en", self._english), ("sv", self._swedish)):
            if len(which := np.flatnonzero(is_read & batch.reports_where("language", language)[doc_index])):
                repeats = Repeats(batch, which, context.bits)
                distinct = read(batch, repeats.distinct, context.take(repeats.distinct_places))
                parts.append({name: repeats.copy(table) for name, table in distinct.items()})
        tables = {
            name: pa.concat_tables([table.empty, *(part[name] for part in parts if name in part)])
            for name, table in EXTRACTOR.outputs.items()
        }
        events, tables["measurements"] = self.sizes.add_to(batch, tables["events"], batch.sentence_rows(tables["events"]))
        events = self.sides.add_from_headings(batch, events)
        events = tables["events"] = carry_back(batch, events, self.lexicon["referring"]["openings"])
        said = tables["sentence_cues"]
        is_uncertain = batch.sentences_in(said.filter(pc.equal(said["kind"], "speculation")))
        is_uncertain |= batch.sentences_in(events.select([0, 1]).filter(pc.equal(events["assertion"], "speculated")))
        tables["is_uncertain"] = batch.build(EXTRACTOR.outputs["is_uncertain"], batch.sentences.take(is_uncertain))
        return tables

    def assess(self, batch: Batch, spans: Ranges, language: str) -> pa.Table:
        """A row of ASSESSMENT for each span. For the span of an event it is what `events` says."""
        mentions = self.reader.mentions_at(batch, spans, language)
        assessment = self.assessors[language].assess(mentions)
        return ASSESSMENT.build({**assessment.in_words(), "cue": cue_words(mentions, assessment.certainty)})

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

    def _english(self, batch: Batch, sentences: Ranges, context: Context) -> dict[str, pa.Table]:
        parse = self.reader.parse(batch.tokens, sentences, context)
        columns = tree_columns(batch, parse, self.reader.concepts, self.sides)
        return {
            "events": event_rows(batch, self.assessors["en"], parse.mentions, parse.analysis.parts[1], columns),
            "entities": self._entities(batch, parse.analysis),
            "sentence_cues": self._cues(batch, parse.mentions.scopes),
        }

    def _entities(self, batch: Batch, analysis: Analysis) -> pa.Table:
        forest = analysis.forest
        relations = name_arcs(forest, analysis.tuples.stands_for, analysis.coordination)
        numbers, attributes = rank_in_group(forest.sentences), analysis.changes[:-1].copy()
        dheads = np.flatnonzero(forest.types == DHEAD)
        hedges = self.hedges.apply(attribute_channels(analysis.features, forest, dheads, analysis.coordination))
        attributes[dheads[hedges == "hedge"]] = len(trees.CHANGES) + 1
        return batch.build(
            ENTITIES,
            forest.spans,
            entity_no=numbers,
            type=pa.array(TYPE_NAMES).take(forest.types),
            text=analysis.texts,
            head_no=pa.array(numbers[forest.heads], mask=relations == 0),
            relation=pa.array(RELATIONS).take(relations),
            attribute=pa.array([None, *map(str.title, trees.CHANGES), "Hedge"]).take(attributes),
            is_slash_delimited=analysis.over_entities(np.maximum, batch.tokens.equal_to("/")) & (forest.types <= 2),
        )

    def _swedish(self, batch: Batch, sentences: Ranges, context: Context) -> dict[str, pa.Table]:
        scopes = Scopes(batch.tokens, sentences, self.reader.lexicons.cues["sv"])
        spans, columns = self.swedish.find(batch, scopes)
        return {
            "events": event_rows(batch, self.assessors["sv"], Mentions(scopes, context, spans), spans, columns),
            "entities": batch.plain_entities(spans, ["Attr"] * len(spans.firsts)),
            "sentence_cues": self._cues(batch, scopes),
        }

    def _cues(self, batch: Batch, scopes: Scopes) -> pa.Table:
        is_speculation = scopes.cues.among(scopes.classes, SPECULATING)
        firsts = np.flatnonzero((is_speculation | scopes.cues.among(scopes.classes, NEGATING)) & scopes.is_inside)
        kinds = pa.array(["negation", "speculation"]).take(is_speculation[firsts].astype(int))
        lengths = scopes.lengths[firsts]
        return batch.build(SENTENCE_CUES, Ranges(firsts, firsts + lengths), kind=kinds, token_count=lengths)
