"""Build the tables of a batch from its sentences' readings, and add what depends on more than a sentence's words."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events import CHANGES, EVENTS, EXTRACTOR, SENTENCE_CUES, SIDES
from radevents.extractors.events.attributes import RELATIONS
from radevents.extractors.events.certainty import ABSENT, UNLIKELY, Assessment, words_of
from radevents.extractors.events.reader import Reader
from radevents.extractors.events.readings import (
    DIAGNOSIS,
    KINDS,
    PHRASE_COLUMNS,
    Cues,
    Entities,
    Events,
    Phrases,
    Readings,
)
from radevents.extractors.events.referring import Referring
from radevents.extractors.events.rows import ATTRIBUTES
from radevents.extractors.events.sides import BILATERAL, Sides
from radevents.extractors.events.sizes import Sizes
from radevents.extractors.events.tuples import TYPE_NAMES
from radevents.learn.ranges import group_bounds
from radevents.tables import ENTITIES, TEXT
from radevents.text.lexicon import read_toml

# For each column that a reading holds as a number, what the numbers stand for.
NAMES = {
    "kind": KINDS,
    "laterality": (None, *SIDES),
    "change": (None, *CHANGES),
    "assertion": ("affirmed", *["speculated"] * (ABSENT - 1), "negated"),  # by the certainty
    "type": TYPE_NAMES,
    "relation": RELATIONS,
    "attribute": ATTRIBUTES,
    "cue_kind": ("negation", "speculation"),
}


class Tables:
    """Gives readings their words and offsets, their sizes, and the sides of their headings."""

    def __init__(self, folder: Path, reader: Reader, sides: Sides) -> None:
        self.sides, self.referring = sides, Referring(reader.lexicons.source["referring"]["openings"])
        self.sizes = Sizes(read_toml(folder / "measures.toml"), reader.lexicons.words, reader.concepts.names)
        self.names = {name: pa.array(listed, TEXT) for name, listed in NAMES.items()}
        self.names["concept"] = pa.array(reader.concepts.names, TEXT)

    def build(self, batch: Batch, sentences: np.ndarray, readings: Readings) -> dict[str, pa.Table]:
        """All the extractor's tables, from a reading for each of some of the batch's sentences."""
        events, phrases, entities, cues = readings.rows(sentences)
        firsts = batch.sentences.firsts
        entity_table = self._entities(batch, entities)
        words = _phrase_columns(phrases, events, entities, entity_table["text"].combine_chunks(), len(firsts))
        start = firsts[events.sentence]
        events = events._replace(**{n: getattr(events, n) + start for n in ("first", "end", "cue_first", "cue_end")})
        sizes, measurements = self.sizes.read(batch, events, words["val"])
        has_place = words["loc"].is_valid().to_numpy(zero_copy_only=False)
        sizes, changes = self.referring.carry_back(batch, events, has_place, sizes, events.change)
        # A finding with no side of its own takes its heading's. A diagnosis takes none.
        takes_side = (events.laterality == 0) & (events.is_attr > 0) & (events.kind != DIAGNOSIS)
        sides = np.where(takes_side, self.sides.of_headings(batch)[events.sentence], events.laterality)
        sides[self._named_for_both_sides(batch, events, cues)] = BILATERAL

        is_uncertain = np.zeros(len(firsts), bool)
        is_uncertain[cues.sentence[cues.is_speculation > 0]] = True
        is_uncertain[events.sentence[(events.certainty > 0) & (events.certainty < ABSENT)]] = True
        return {
            "events": self._events(batch, events._replace(change=changes, laterality=sides), sizes, words),
            "measurements": measurements,
            "sentence_cues": batch.build(
                SENTENCE_CUES,
                Ranges(cues.first + firsts[cues.sentence], cues.end + firsts[cues.sentence]),
                **_of_sentences(batch, cues.sentence, "sentence_no"),
                kind=self.names["cue_kind"].take(cues.is_speculation),
                token_count=cues.end - cues.first,
            ),
            "entities": entity_table,
            "is_uncertain": batch.build(EXTRACTOR.outputs["is_uncertain"], batch.sentences.take(is_uncertain)),
        }

    def _named_for_both_sides(self, batch: Batch, events: Events, cues: Cues) -> np.ndarray:
        """The events that name a field with a value for each side, where nothing is denied."""
        tokens, value_starts = batch.tokens, batch.tables["sentences"]["value_start"].fill_null(0).to_numpy()
        is_name = (events.is_attr > 0) & (tokens.starts[events.first] < value_starts[events.sentence])
        rows = np.flatnonzero(is_name & (events.laterality > 0) & (events.laterality < BILATERAL))
        if not len(rows):
            return rows
        rows = rows[~np.isin(events.sentence[rows], cues.sentence[cues.is_speculation == 0])]
        starts = value_starts[events.sentence[rows]]
        firsts = tokens.covering(tokens.doc_index[events.first[rows]], starts, starts)[0]
        return rows[self.sides.of_labels(tokens.read(firsts, batch.sentences.ends[events.sentence[rows]])) == BILATERAL]

    def _entities(self, batch: Batch, entities: Entities) -> pa.Table:
        start = batch.sentences.firsts[entities.sentence]
        return batch.build(
            ENTITIES,
            Ranges(entities.first + start, entities.end + start),
            **_of_sentences(batch, entities.sentence, "sentence_no"),
            **{name: self.names[name].take(getattr(entities, name)) for name in ("type", "relation", "attribute")},
            entity_no=entities.entity_no,
            head_no=pa.array(entities.head_no, mask=entities.relation == 0),
            is_slash_delimited=entities.is_slash_delimited > 0,
        )

    def _events(self, batch: Batch, events: Events, sizes: np.ndarray, words: dict[str, pa.Array]) -> pa.Table:
        tokens, has_no_attr = batch.tokens, events.is_attr == 0
        coded = ("kind", "concept", "laterality", "change")
        return batch.build(
            EVENTS,
            Ranges(events.first, events.end),
            **_of_sentences(batch, events.sentence, "sentence_no", "section"),
            **words,
            **{name: self.names[name].take(getattr(events, name)) for name in coded},
            **Assessment(events.certainty, events.temporality, events.experiencer).in_words(),
            event_no=events.event_no,
            attr=words_of(tokens, Ranges(events.first, np.where(has_no_attr, events.first, events.end))),
            attr_start=pa.array(tokens.starts[events.first], mask=has_no_attr),
            attr_end=pa.array(tokens.ends[events.end - 1], mask=has_no_attr),
            cue=words_of(tokens, Ranges(events.cue_first, events.cue_end)),
            size_mm=pa.array(sizes, mask=sizes == 0),
            is_present=events.is_present > 0,
            is_existing=events.certainty < ABSENT,
            is_plausible=events.certainty < UNLIKELY,
            assertion=self.names["assertion"].take(events.certainty),
        )


def _of_sentences(batch: Batch, sentences: np.ndarray, *names: str) -> dict[str, pa.ChunkedArray]:
    return {name: batch.tables["sentences"][name].take(sentences) for name in names}


def _phrase_columns(
    phrases: Phrases, events: Events, entities: Entities, texts: pa.Array, sentence_count: int
) -> dict[str, pa.Array]:
    """For each event the words of its entities, in each of PHRASE_COLUMNS."""
    rows = group_bounds(events.sentence, sentence_count)[phrases.sentence] + phrases.event_no
    givers = group_bounds(entities.sentence, sentence_count)[phrases.sentence] + phrases.entity_no
    columns = {}
    for number, name in enumerate(PHRASE_COLUMNS):
        in_column = (phrases.column == number).nonzero()[0]
        bounds = group_bounds(rows[in_column], len(events.sentence)).astype(np.int32)
        lists = pa.ListArray.from_arrays(
            bounds, texts.take(givers[in_column]), mask=pa.array(bounds[1:] == bounds[:-1])
        )
        columns[name] = pc.binary_join(lists, " ")
    return columns
