"""English reports get event trees, and Swedish ones mentions of listed terms. Both get certainty."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.declaration import Task
from radevents.extractors.events import ASSESSMENT, EXTRACTOR, SENTENCE_CUES
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.assessing import NEGATING, SPECULATING, Assessor
from radevents.extractors.events.attributes import ALTERNATIVES, RELATIONS, attribute_channels, name_arcs
from radevents.extractors.events.certainty import Scopes
from radevents.extractors.events.concepts import Concepts
from radevents.extractors.events.findings import report_findings
from radevents.extractors.events.forest import SentenceFeatures, TreeModel
from radevents.extractors.events.gold import as_labels, gold_entities
from radevents.extractors.events.headings import read_headings
from radevents.extractors.events.organs import Organs
from radevents.extractors.events.own_schema import OwnSchema
from radevents.extractors.events.referring import carry_back
from radevents.extractors.events.repeats import Repeats
from radevents.extractors.events.rows import event_rows, name_concepts, split_at_slashes, tuple_columns
from radevents.extractors.events.sides import Sides
from radevents.extractors.events.sizes import Sizes
from radevents.extractors.events.swedish import SwedishMentions
from radevents.extractors.events.training import read_lexicons, train
from radevents.extractors.events.tuples import ATTR, DHEAD, TYPE_NAMES
from radevents.extractors.training_data import EvaluationBatch
from radevents.learn.classifier import Classifier
from radevents.learn.ranges import rank_in_group
from radevents.tables import ENTITIES
from radevents.text import trees
from radevents.text.labels import Label
from radevents.text.lexicon import read_toml

__all__ = ["Model", "train"]
ALWAYS_DHEADS = ("not_excluded", "cannot_exclude", "unlikely")


class Model:
    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.lexicon, self.lexicons, cues = read_lexicons(folder)
        self.folder, self.trees = folder, TreeModel.load(folder)
        self.changes, self.hedges = Classifier.load(folder / "changes"), Classifier.load(folder / "hedges")
        self.assessors = {language: Assessor(folder, language, some) for language, some in cues.items()}
        words = read_toml(folder / "words.toml")["words"]
        self.concepts = Concepts(folder, self.lexicon, words["anatomy"])
        self.sides, self.sizes = Sides(self.lexicon), Sizes(read_toml(folder / "measures.toml"), words)
        self.organs = Organs(self.lexicon["organs"])
        self.swedish = SwedishMentions(self.lexicon, self.concepts, self.sides)

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        doc_index, parts = batch.tokens.doc_index[batch.sentences.firsts], []
        headings = read_headings(batch, self.lexicon["headings"])
        for language, read in (("en", self._english), ("sv", self._swedish)):
            if len(which := np.flatnonzero(batch.reports_where("language", language)[doc_index])):
                repeats = Repeats(batch, which, headings)
                cues = self.assessors[language].cues
                scopes = Scopes(batch.tokens, repeats.distinct, cues, headings[repeats.distinct_places])
                found = {**read(batch, scopes), "sentence_cues": self._cues(batch, scopes)}
                parts.append({name: repeats.copy(table) for name, table in found.items()})
        tables = {
            name: pa.concat_tables([table.empty, *(part[name] for part in parts if name in part)])
            for name, table in EXTRACTOR.outputs.items()
        }
        events, tables["measurements"] = self.sizes.add_to(batch, tables["events"])
        events = tables["events"] = carry_back(batch, events, self.lexicon["referring"]["openings"])
        said = tables["sentence_cues"]
        is_uncertain = batch.sentences_in(said.filter(pc.equal(said["kind"], "speculation")))
        is_uncertain |= batch.sentences_in(events.select([0, 1]).filter(pc.equal(events["assertion"], "speculated")))
        tables["is_uncertain"] = batch.build(EXTRACTOR.outputs["is_uncertain"], batch.sentences.take(is_uncertain))
        return {**tables, **report_findings(batch, events, self.organs)}

    def assess(self, batch: Batch, mentions: Ranges, language: str) -> pa.Table:
        assessor = self.assessors[language]
        scopes = Scopes(batch.tokens, batch.sentences, assessor.cues, read_headings(batch, self.lexicon["headings"]))
        seen = scopes.around(mentions)
        found = assessor.assess(scopes, mentions, seen, {})
        return ASSESSMENT.build(
            {**found.in_words(), "cue": assessor.cue_words(scopes, mentions, seen, found.certainty)}
        )

    def predict(self, task: Task, items: EvaluationBatch, on_gold: bool = False) -> list[Label]:
        """With on_gold, trees are built over the items' own entities."""
        batch = items.batch
        if task.has_values:
            found = {n: self.assess(batch, items.ranges, n)[task.name].to_pylist() for n in self.assessors}
            return [label.answered(value=found[label.report["language"]][n]) for n, label in enumerate(items.labels)]
        own = OwnSchema.load(self.folder / f"own_{task.name}") if task.name != "events" else None
        model = own.trees if own else self.trees
        features = SentenceFeatures(batch.tokens, batch.sentences, self.lexicons, self.trees if own else None)
        entities = gold_entities(items, model.types) if on_gold else model.tag(features) if own else self._tag(features)
        forest = model.link(features, *entities)
        if own:
            return as_labels(items, forest, model.types, own.name_arcs(batch.tokens, forest))
        analysis = Analysis(batch.tokens, forest, self.lexicon["coordinators"], self.changes)
        arcs = name_arcs(forest, analysis.tuples.stands_for, analysis.coordination)
        return as_labels(items, forest, TYPE_NAMES, [RELATIONS[n] for n in arcs])

    def _tag(self, features: SentenceFeatures) -> tuple[Ranges, np.ndarray]:
        terms, lengths = self.concepts.own_english.find(features.tokens, features.breaks)
        # A site's terms are always findings, and the "not" of "does not exclude" is never a negation.
        is_hedge = features.is_phrase(*ALWAYS_DHEADS)
        known = self.trees.tagger.labels
        tags = [known.index(tag) if tag in known else -1 for tag in ("B-Attr", "I-Attr", "B-Dhead", "I-Dhead")]
        fixed = np.select([lengths > 0, terms > 0, is_hedge & (features.phrase_lengths > 0), is_hedge], tags, -1)
        return self.trees.tag(features, fixed)

    def _english(self, batch: Batch, scopes: Scopes) -> dict[str, pa.Table]:
        tokens = batch.tokens
        features = SentenceFeatures(tokens, scopes.sentences, self.lexicons)
        forest = self.trees.link(features, *self._tag(features))
        analysis = Analysis(tokens, forest, self.lexicon["coordinators"], self.changes)
        is_aspect = features.classes == self.lexicons.class_names.index("aspect")
        subjects = analysis.subjects(is_aspect)
        mentions = forest.spans.take(subjects)
        seen = scopes.around(mentions)
        tree = analysis.tree_traits(scopes, subjects, seen)
        columns = tuple_columns(analysis, self.lexicon, features)
        columns["laterality"] = self.sides.of_events(analysis)
        parts = which, spans = split_at_slashes(analysis)
        columns = {name: column.take(which) for name, column in columns.items()}
        columns["concept"] = name_concepts(batch, analysis, self.concepts, parts, subjects, is_aspect)
        is_joined = np.isin(tree["coordinator"], ALTERNATIVES) & (tree["negation"] == 0)
        columns["is_alternative"] = is_joined[which] | (np.bincount(which)[which] > 1)
        seen, tree = ({name: values[which] for name, values in traits.items()} for traits in (seen, tree))
        is_attr = forest.types[analysis.tuples.anchors[which]] == ATTR
        events = event_rows(
            batch, scopes, self.assessors["en"], mentions.take(which), seen, tree, spans, is_attr, columns
        )
        return {"events": events, "entities": self._entities(batch, analysis)}

    def _entities(self, batch: Batch, analysis: Analysis) -> pa.Table:
        forest = analysis.forest
        relations = name_arcs(forest, analysis.tuples.stands_for, analysis.coordination)
        numbers, attributes = rank_in_group(forest.sentences), analysis.changes[:-1].copy()
        dheads = np.flatnonzero(forest.types == DHEAD)
        is_hedge = self.hedges.apply(attribute_channels(batch.tokens, forest, dheads, analysis.coordination)) == "hedge"
        attributes[dheads[is_hedge]] = len(trees.CHANGES) + 1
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

    def _swedish(self, batch: Batch, scopes: Scopes) -> dict[str, pa.Table]:
        spans, columns = self.swedish.find(batch, scopes)
        is_attr = np.ones(len(spans.firsts), bool)
        events = event_rows(
            batch, scopes, self.assessors["sv"], spans, scopes.around(spans), {}, spans, is_attr, columns
        )
        return {"events": events, "entities": batch.plain_entities(spans, ["Attr"] * len(is_attr))}

    def _cues(self, batch: Batch, scopes: Scopes) -> pa.Table:
        is_speculation = scopes.cues.among(scopes.classes, SPECULATING)
        firsts = np.flatnonzero((is_speculation | scopes.cues.among(scopes.classes, NEGATING)) & scopes.is_inside)
        kinds = pa.array(["negation", "speculation"]).take(is_speculation[firsts].astype(int))
        lengths = scopes.lengths[firsts]
        return batch.build(SENTENCE_CUES, Ranges(firsts, firsts + lengths), kind=kinds, token_count=lengths)
