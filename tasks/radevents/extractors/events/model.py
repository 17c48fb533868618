"""English reports get event trees, and Swedish ones mentions of listed terms. Both get certainty."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events import ASSESSMENT, CHANGES, EXTRACTOR, SENTENCE_CUES
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.assessing import NEGATING, SPECULATING, Assessor
from radevents.extractors.events.attributes import ALTERNATIVES, RELATIONS, attribute_channels, name_arcs
from radevents.extractors.events.certainty import Scopes
from radevents.extractors.events.concepts import Concepts
from radevents.extractors.events.findings import report_findings
from radevents.extractors.events.forest import Reading, TreeModel
from radevents.extractors.events.measures import Measures
from radevents.extractors.events.rows import event_rows, name_concepts, split_at_slashes, tuple_columns
from radevents.extractors.events.training import read_lexicons, train
from radevents.extractors.events.tuples import ATTR, DHEAD, TYPE_NAMES
from radevents.learn.classifier import Classifier
from radevents.learn.ranges import rank_in_group
from radevents.tables import ENTITIES
from radevents.text import trees

__all__ = ["Model", "train"]
NOT_EXCLUDING = ("not_excluded", "cannot_exclude")
NEAREST_MODIFIER = 6  # tokens


class Model:
    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.lexicon, self.lexicons, cues = read_lexicons(folder)
        self.trees = TreeModel.load(folder, TYPE_NAMES)
        self.changes, self.hedges = Classifier.load(folder / "changes"), Classifier.load(folder / "hedges")
        self.assessors = {language: Assessor(folder, language, some) for language, some in cues.items()}
        self.concepts, self.measures = Concepts(folder, self.lexicon), Measures(self.lexicon)

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        owners, parts = batch.tokens.owners[batch.sentences.firsts], []
        for language, read in (("en", self._english), ("sv", self._swedish)):
            sentences = batch.sentences.take(batch.reports_where("language", language)[owners])
            if len(sentences.firsts):
                scopes = Scopes(batch.tokens, sentences, self.assessors[language].cues)
                parts.append({**read(batch, scopes), "sentence_cues": self._cues(batch, scopes)})
        tables = {
            name: pa.concat_tables([table.schema.empty_table(), *(part[name] for part in parts if name in part)])
            for name, table in EXTRACTOR.outputs.items()
        }
        events, cues = tables["events"], tables["sentence_cues"]
        is_uncertain = batch.sentences_in(cues.filter(pc.field("kind") == "speculation"))
        is_uncertain |= batch.sentences_in(events.select([0, 1]).filter(pc.equal(events["assertion"], "speculated")))
        tables["is_uncertain"] = batch.build(EXTRACTOR.outputs["is_uncertain"], batch.sentences.take(is_uncertain))
        return {**tables, "report_findings": report_findings(events, batch.owners_of(events))}

    def assess(self, batch: Batch, mentions: Ranges, language: str) -> pa.Table:
        assessor = self.assessors[language]
        scopes = Scopes(batch.tokens, batch.sentences, assessor.cues)
        seen = scopes.around(mentions)
        found = assessor.assess(scopes, mentions, seen, {})
        return ASSESSMENT.build(
            {**found.in_words(), "cue": assessor.cue_words(scopes, mentions, seen, found.certainty)}
        )

    def _english(self, batch: Batch, scopes: Scopes) -> dict[str, pa.Table]:
        tokens = batch.tokens
        reading = Reading(tokens, scopes.sentences, self.lexicons)
        terms, lengths = self.concepts.own_english.find(tokens, reading.breaks)
        # A site's terms are always findings, and the "not" of "does not exclude" is never a negation.
        is_hedge = np.isin(reading.phrases, [self.lexicons.phrases.names.index(name) for name in NOT_EXCLUDING])
        tags = [self.trees.tagger.labels.index(tag) for tag in ("B-Attr", "I-Attr", "B-Dhead", "I-Dhead")]
        fixed = np.select([lengths > 0, terms > 0, is_hedge & (reading.phrase_lengths > 0), is_hedge], tags, -1)
        forest = self.trees.link(reading, *self.trees.tag(reading, fixed))
        analysis = Analysis(tokens, forest, self.lexicon["coordinators"], self.changes)
        subjects = analysis.subjects(reading.classes == self.lexicons.class_names.index("aspect"))
        mentions = forest.spans.take(subjects)
        seen = scopes.around(mentions)
        tree = analysis.tree_traits(scopes, subjects, seen)
        columns = tuple_columns(analysis, self.measures, reading.phrases == self.lexicons.phrases.names.index("again"))
        parts = which, spans = split_at_slashes(analysis)
        columns = {name: column.take(which) for name, column in columns.items()}
        columns["concept"] = name_concepts(batch, analysis, self.concepts, parts, subjects)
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
            is_slash_delimited=analysis.over_entities(np.maximum, batch.tokens.where("/".__eq__)) & (forest.types <= 2),
        )

    def _swedish(self, batch: Batch, scopes: Scopes) -> dict[str, pa.Table]:
        """With no tree, a side, size or change belongs to the nearest mention."""
        tokens = batch.tokens
        spans, concepts = self.concepts.find_swedish(tokens, scopes.breaks)
        is_own = scopes.is_inside[spans.firsts]
        spans, concepts = spans.take(is_own), concepts[is_own]
        sentences, count = batch.sentence_at(spans.firsts), len(concepts)
        change_of = {
            w: CHANGES.index(name) + 1 for name, words in self.lexicon["changes"].items() for w in words.split()
        }

        def nearest(values: np.ndarray, combine: np.ufunc) -> np.ndarray:
            found = np.zeros(count, values.dtype)
            for at in np.flatnonzero((values != 0) & scopes.is_inside).tolist():
                after = int(np.searchsorted(spans.firsts, at))
                near = [
                    n for n in (after, after - 1) if 0 <= n < count and sentences[n] == batch.sentence_at(np.array(at))
                ]
                gaps = {n: max(spans.firsts[n] - at, at + 1 - spans.ends[n]) for n in near}
                if gaps and gaps[mention := min(gaps, key=gaps.__getitem__)] <= NEAREST_MODIFIER:
                    found[mention] = combine(found[mention], values[at])
            return found

        none = pa.nulls(count)
        columns = {
            **dict.fromkeys(("cos", "dhead", "val", "loc", "ref"), none),
            "is_alternative": np.zeros(count, bool),
            "kind": ["observation"] * count,
            "concept": pa.array(self.concepts.swedish.names).take(concepts),
            "laterality": nearest(self.measures.sides(tokens), np.bitwise_or),
            "size_mm": nearest(self.measures.sizes(tokens), np.maximum),
            "change": nearest(tokens.look_up(change_of), np.maximum),
        }
        events = event_rows(
            batch, scopes, self.assessors["sv"], spans, scopes.around(spans), {}, spans, np.ones(count, bool), columns
        )
        return {"events": events, "entities": batch.plain_entities(spans, ["Attr"] * count)}

    def _cues(self, batch: Batch, scopes: Scopes) -> pa.Table:
        is_speculation = scopes.cues.among(scopes.classes, SPECULATING)
        firsts = np.flatnonzero((is_speculation | scopes.cues.among(scopes.classes, NEGATING)) & scopes.is_inside)
        kinds = pa.array(["negation", "speculation"]).take(is_speculation[firsts].astype(int))
        lengths = scopes.lengths[firsts]
        return batch.build(SENTENCE_CUES, Ranges(firsts, firsts + lengths), kind=kinds, token_count=lengths)
