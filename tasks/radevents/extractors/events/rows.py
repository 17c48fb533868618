"""Fill the events table from a batch's trees."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events import CHANGES, EVENTS, LEVELS, SIDES
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.assessing import Assessor
from radevents.extractors.events.certainty import Scopes
from radevents.extractors.events.concepts import Concepts
from radevents.extractors.events.forest import SentenceFeatures
from radevents.extractors.events.repeats import may_be_chest
from radevents.extractors.events.tuples import ATTR, LOC, REF, VAL
from radevents.extractors.sections import ORDER_SECTIONS
from radevents.learn.distinct import each_distinct
from radevents.learn.ranges import rank_in_group, spread
from radevents.text import trees

SAME_CHANGE = {"worsened": "increased", "improved": "decreased", "persistent": "stable"}
CHANGE_OF = np.array([0, *(CHANGES.index(SAME_CHANGE.get(name, name)) + 1 for name in trees.CHANGES)])
NEW, INCREASED, DECREASED, STABLE, RESOLVED = range(1, 6)  # places in CHANGES, from 1
POSSIBLE = LEVELS.index("possibly_positive")


def tuple_columns(analysis: Analysis, lexicon: Mapping[str, Any], features: SentenceFeatures) -> dict[str, Any]:
    tokens, tuples, types = analysis.tokens, analysis.tuples, analysis.forest.types

    partial, levels = (set(lexicon["not_changes"][name].split()) for name in ("partial", "of"))

    def in_cos(is_wanted: np.ndarray) -> np.ndarray:
        """Or just before it."""
        return np.append(analysis.over_entities(np.maximum, is_wanted | np.roll(is_wanted, 1)), False)[tuples.cos]

    change = CHANGE_OF[analysis.changes[tuples.cos]]
    change[(change == RESOLVED) & in_cos(tokens.where(partial.__contains__))] = DECREASED
    change[(tuples.cos_negations >= 0) & (change != NEW)] = STABLE  # "not increased", "has not resolved"
    is_level = tokens.where(levels.__contains__)[analysis.forest.spans.ends[tuples.anchors] - 1]
    is_dated = analysis.over_events(np.maximum, types == REF) | in_cos(tokens.equal_to("interval"))
    change[is_level & ~is_dated & np.isin(change, (INCREASED, DECREASED))] = 0
    again = analysis.gathered(np.maximum, features.is_phrase("again"), REF)
    cos = analysis.text_of(tuples.cos)
    return {
        "kind": pa.array(["observation", "diagnosis", "change"]).take(np.where(tuples.cos >= 0, 2, tuples.dheads >= 0)),
        "cos": pc.coalesce(pc.binary_join_element_wise(analysis.text_of(tuples.cos_negations), cos, " "), cos),
        "dhead": analysis.text_of(tuples.dheads),
        **{
            name: analysis.joined(tuples.stands_for == kind)
            for name, kind in (("val", VAL), ("loc", LOC), ("ref", REF))
        },
        "change": np.where((change == 0) & again, STABLE, change),
    }


def split_at_slashes(analysis: Analysis) -> tuple[np.ndarray, Ranges]:
    """ "edema/pneumonia" is two events. Returns each one's tuple, and its own words."""
    anchors = analysis.tuples.anchors
    positions, bounds = spread(*analysis.forest.spans.take(anchors))
    events = np.repeat(np.arange(len(anchors)), np.diff(bounds))
    is_word = ~(analysis.tokens.equal_to("/")[positions] & (analysis.forest.types[anchors] == ATTR)[events])
    goes_on = np.append(is_word[1:] & is_word[:-1] & (events[1:] == events[:-1]), False)[: len(positions)]
    starts = is_word & ~np.roll(goes_on, 1)
    return events[starts], Ranges(positions[starts], positions[is_word & ~goes_on] + 1)


def name_concepts(
    batch: Batch,
    analysis: Analysis,
    concepts: Concepts,
    parts: tuple[np.ndarray, Ranges],
    subjects: np.ndarray,
    is_aspect: np.ndarray,
) -> pa.Array:
    (events, spans), tuples, types = parts, analysis.tuples, analysis.forest.types
    is_subject = np.zeros(len(types), bool)
    is_subject[subjects] = True
    # "A nodule that is not calcified" is no calcified nodule.
    values = analysis.joined((types == VAL) & (~tuples.is_denied | is_subject)).take(events)
    # With no finding of its own, "enlargement of the heart" has it in the Cos.
    is_place = (types[tuples.anchors] == LOC) | is_aspect[analysis.forest.spans.ends[tuples.anchors] - 1]
    values = pc.coalesce(
        values, analysis.text_of(np.where(is_place & (tuples.cos_negations < 0), tuples.cos, -1)[events])
    )
    places = analysis.joined(types == LOC).take(events)
    words = cache(concepts.words)

    def name(own: str, value: str | None, place: str | None, is_neutral: bool, is_chest: bool) -> str | None:
        head = words(own) | words(value or "") if is_neutral else words(own)
        return concepts.name(head, words(value or "") | words(place or ""), is_chest)

    names, which = each_distinct(
        name,
        batch.tokens.column(*spans),
        values,
        places,
        pa.array(((subjects != tuples.anchors) | is_place)[events]),
        may_be_chest(batch).take(batch.tokens.doc_index[spans.firsts]),
    )
    return pa.array(names, pa.string()).take(which)


def event_rows(
    batch: Batch,
    scopes: Scopes,
    assessor: Assessor,
    mentions: Ranges,
    seen: Mapping[str, np.ndarray],
    tree: Mapping[str, np.ndarray],
    spans: Ranges,
    is_attr: np.ndarray,
    columns: dict[str, Any],
) -> pa.Table:
    """Add the assessment, and what follows from it. Change and laterality come as numbers."""
    found = assessor.assess(scopes, mentions, seen, tree)
    change, level = columns["change"], found.certainty
    level[change == RESOLVED] = len(LEVELS) - 1
    # Dictation drops commas, as in "no pneumothorax large effusion".
    is_listed = scopes.cues.among(seen["l.cue"], ["no"]) & (seen["l.links"] == 0) & (seen["l.distance"] <= 3)
    level[is_listed & (change == 0) & (level == 0) & is_attr] = len(LEVELS) - 1
    # What has only partly resolved is still there.
    is_resolving = scopes.cues.among(seen["l.cue"], ["resolution_of"]) | scopes.cues.among(seen["r.cue"], ["resolved"])
    level[is_resolving & (change == DECREASED) & (level == len(LEVELS) - 1)] = 0
    level[columns.pop("is_alternative") & (found.temporality == 0) & (level < POSSIBLE)] = POSSIBLE
    sentences = batch.sentence_at(spans.firsts)
    is_order = pc.is_in(batch.tables["sentences"]["section"], pa.array(ORDER_SECTIONS)).to_numpy()[sentences]
    is_known = scopes.cues.among(seen["l.time"], ["known"]) & (level == 0)
    is_now = (found.temporality == 0) & (found.experiencer == 0) & (~is_order | is_known)
    own = {
        **found.in_words(),
        "event_no": rank_in_group(sentences),
        "attr": pc.if_else(is_attr, batch.tokens.column(*spans), None),
        "attr_start": pa.array(batch.tokens.starts[spans.firsts], mask=~is_attr),
        "attr_end": pa.array(batch.tokens.ends[spans.ends - 1], mask=~is_attr),
        "cue": assessor.cue_words(scopes, mentions, seen, level),
        "change": pa.array([None, *CHANGES]).take(change),
        "laterality": pa.array([None, *SIDES]).take(columns["laterality"]),
        "size_mm": pa.nulls(len(level)),  # sizes.py fills it
        "is_present": is_now & (level <= POSSIBLE),
        "is_existing": level < len(LEVELS) - 1,
        "is_plausible": level < len(LEVELS) - 2,
        "assertion": pa.array(["affirmed", *["speculated"] * 4, "negated"]).take(level),
    }
    return batch.build(EVENTS, spans, **{**columns, **own})
