"""Fill the events table."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events import CHANGES, EVENTS, LEVELS, SIDES
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.certainty import Assessor, cue_words
from radevents.extractors.events.changes import STABLE
from radevents.extractors.events.concepts import Concepts
from radevents.extractors.events.mentions import Mentions
from radevents.extractors.events.reader import Parse
from radevents.extractors.events.repeats import may_be_chest
from radevents.extractors.events.sides import Sides
from radevents.extractors.events.tuples import LOC, REF, VAL
from radevents.extractors.sections import ORDER_SECTIONS
from radevents.learn.distinct import each_distinct
from radevents.learn.ranges import rank_in_group
from radevents.tables import INT

POSSIBLE, UNLIKELY, ABSENT = map(LEVELS.index, ("possibly_positive", "probably_negative", "certainly_negative"))


def tree_columns(batch: Batch, parse: Parse, concepts: Concepts, sides: Sides) -> dict[str, Any]:
    """What the trees say of each row, as event_rows takes it."""
    analysis, tuples = parse.analysis, parse.analysis.tuples
    cos, events = analysis.text_of(tuples.cos), analysis.parts[0]
    columns = {
        "kind": pa.array(["observation", "diagnosis", "change"]).take(np.where(tuples.cos >= 0, 2, tuples.dheads >= 0)),
        "cos": pc.coalesce(pc.binary_join_element_wise(analysis.text_of(tuples.cos_negations), cos, " "), cos),
        "dhead": analysis.text_of(tuples.dheads),
        **{
            name: analysis.joined(tuples.stands_for == kind)
            for name, kind in (("val", VAL), ("loc", LOC), ("ref", REF))
        },
        "change": parse.changes,
        "is_attr": analysis.is_attr,
        "laterality": sides.of_events(analysis),
    }
    names = name_concepts(batch, analysis, concepts)
    is_finding = (pc.list_value_length(names).to_numpy() > 0) | _states_abnormality(analysis, parse.changes)[events]
    return {name: column.take(events) for name, column in columns.items()} | {
        "concept": names,
        "is_finding": is_finding,
    }


def _states_abnormality(analysis: Analysis, changes: np.ndarray) -> np.ndarray:
    """For events with no concept: false of normal anatomy ("the lungs are clear") and of fragments ("it is 8 mm")."""
    features, tuples, types = analysis.features, analysis.tuples, analysis.forest.types

    def has_value(is_wanted: np.ndarray) -> np.ndarray:
        is_stated = (types == VAL) & ~tuples.is_denied
        return analysis.over_events(np.maximum, analysis.over_entities(np.maximum, is_wanted) & is_stated)

    is_normal = has_value(features.is_class("normal") | features.is_phrase("normal"))
    is_abnormal = has_value(features.is_class("quality", "finding", "change", "participle", "adjective"))
    is_named = analysis.is_attr & features.is_class("finding")[analysis.heads]
    is_neutral = ~analysis.is_attr | features.is_class("aspect", "anatomy", "position", "masked")[analysis.heads]
    has_place = analysis.over_events(np.maximum, types == LOC)
    has_changed = (changes > 0) & (changes != STABLE)
    # A lymph node is anatomy, and is a finding once it is measured.
    is_measured = analysis.is_attr & features.is_class("anatomy")[analysis.heads] & has_value(features.is_class("unit"))
    is_remarked = (analysis.is_attr | has_place) & (is_abnormal | has_changed | is_measured)
    return is_named | (~is_normal & (~is_neutral | is_remarked))


def name_concepts(batch: Batch, analysis: Analysis, concepts: Concepts) -> pa.Array:
    """For each row, a list of its concepts."""
    (events, spans), tuples, types = analysis.parts, analysis.tuples, analysis.forest.types
    is_subject = np.zeros(len(types), bool)
    is_subject[analysis.subjects] = True
    # "A nodule that is not calcified" is no calcified nodule.
    values = analysis.joined((types == VAL) & (~tuples.is_denied | is_subject)).take(events)
    # With no finding of its own, "enlargement of the heart" has it in the Cos.
    is_place = (types[tuples.anchors] == LOC) | analysis.is_aspect
    values = pc.coalesce(
        values, analysis.text_of(np.where(is_place & (tuples.cos_negations < 0), tuples.cos, -1)[events])
    )
    anchors = batch.tokens.column(*spans)
    places = _with_aspect_after(analysis, anchors, analysis.joined(types == LOC).take(events))
    words = cache(concepts.words)

    def name(anchor: str, value: str | None, place: str | None, is_neutral: bool, is_chest: bool) -> list[str]:
        return concepts.names(words(anchor), words(value or ""), words(place or ""), is_neutral, is_chest)

    names, which = each_distinct(
        name,
        anchors,
        values,
        places,
        pa.array(((analysis.subjects != tuples.anchors) | is_place)[events]),
        may_be_chest(batch).take(batch.tokens.doc_index[spans.firsts]),
    )
    return pa.array(names, pa.list_(pa.string())).take(which)


def _with_aspect_after(analysis: Analysis, anchors: pa.Array, places: pa.Array) -> pa.Array:
    """The rows' places. The tree parts "loss of disc height" in two, so "loss" takes the words of "height" too."""
    events, spans = analysis.parts
    sentences = analysis.forest.sentences[analysis.tuples.anchors[events]]
    rows = np.flatnonzero(analysis.is_aspect[events[1:]] & (sentences[1:] == sentences[:-1]))
    rows = rows[analysis.tokens.equal_to("of")[spans.ends[rows]]]
    is_joined = np.zeros(len(events), bool)
    is_joined[rows] = True
    parts = places.take(rows), anchors.take(rows + 1), places.take(rows + 1)
    return pc.replace_with_mask(places, is_joined, pc.binary_join_element_wise(*parts, " ", null_handling="replace"))


def event_rows(
    batch: Batch, assessor: Assessor, mentions: Mentions, spans: Ranges, columns: dict[str, Any]
) -> pa.Table:
    """Add the assessment, and what follows from it.

    Change and laterality come as numbers, and concepts as lists. `is_attr` says that the spans are an Attr's, and
    `is_finding` that the row is neither normal anatomy nor a fragment.
    """
    assessment, sentences = assessor.assess(mentions), batch.sentence_at(spans.firsts)
    level, is_attr, is_finding = assessment.certainty, columns.pop("is_attr"), columns.pop("is_finding")
    is_order = pc.is_in(batch.tables["sentences"]["section"], pa.array(ORDER_SECTIONS)).to_numpy()[sentences]
    is_known = mentions.follows("time", "known") & (level == 0)
    is_now = (assessment.temporality == 0) & (assessment.experiencer == 0) & (~is_order | is_known)
    derived = {
        **assessment.in_words(),
        "attr": pc.if_else(is_attr, batch.tokens.column(*spans), None),
        "attr_start": pa.array(batch.tokens.starts[spans.firsts], mask=~is_attr),
        "attr_end": pa.array(batch.tokens.ends[spans.ends - 1], mask=~is_attr),
        "cue": cue_words(mentions, level),
        "change": pa.array([None, *CHANGES]).take(columns["change"]),
        "laterality": pa.array([None, *SIDES]).take(columns["laterality"]),
        "size_mm": pa.nulls(len(level)),  # sizes.py fills it
        "is_present": is_finding & is_now & (level <= POSSIBLE),
        "is_existing": level < ABSENT,
        "is_plausible": level < UNLIKELY,
        "assertion": pa.array(["affirmed", *["speculated"] * 4, "negated"]).take(level),
    }
    events = batch.build(
        EVENTS, spans, **{**columns, **derived, **dict.fromkeys(("concept", "event_no"), pa.nulls(len(level)))}
    )
    return _row_per_concept(events, columns["concept"], sentences)


def _row_per_concept(events: pa.Table, concepts: pa.ListArray, sentences: np.ndarray) -> pa.Table:
    """One event gives two rows in "the aorta is tortuous and calcified". A denial may be of one quality alone."""
    counts = pc.list_value_length(concepts).to_numpy()
    kept = np.where(events["is_present"].to_numpy(), np.maximum(counts, 1), 1)
    rows = np.repeat(np.arange(len(events)), kept)
    names = concepts.values.take(
        pa.array(concepts.offsets.to_numpy()[rows] + rank_in_group(rows), mask=counts[rows] == 0)
    )
    events = events.take(rows) if len(rows) > len(events) else events
    for name, column in (("concept", names), ("event_no", pa.array(rank_in_group(sentences[rows]), INT))):
        events = events.set_column(events.column_names.index(name), name, column)
    return events
