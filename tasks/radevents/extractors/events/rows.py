"""Turn what was read in some sentences into the rows of readings.py: events with their concept, side and certainty."""

from typing import NamedTuple

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.attributes import attribute_channels, name_arcs
from radevents.extractors.events.certainty import NEGATING, POSSIBLE, SPECULATING, Assessor, deciding_cues
from radevents.extractors.events.changes import STABLE
from radevents.extractors.events.concepts import Concepts
from radevents.extractors.events.mentions import Mentions
from radevents.extractors.events.reader import Parse
from radevents.extractors.events.readings import CHANGE, PHRASE_COLUMNS, Cues, Entities, Events, Phrases
from radevents.extractors.events.scopes import Scopes
from radevents.extractors.events.sides import Sides
from radevents.extractors.events.terms import ANCHOR, PLACE, VALUE
from radevents.extractors.events.tuples import ATTR, DHEAD, LOC, REF, VAL
from radevents.learn.classifier import Classifier
from radevents.learn.ranges import group_bounds, group_index, rank_in_group, spread
from radevents.text import trees
from radevents.text.tokens import Tokens

ATTRIBUTES = (None, *map(str.title, trees.CHANGES), "Hedge")


class Described(NamedTuple):
    """What is known of some events before their certainty is."""

    spans: Ranges
    is_attr: np.ndarray  # whether the span is an Attr's
    is_finding: np.ndarray  # whether it is neither normal anatomy nor a fragment
    kinds: np.ndarray
    sides: np.ndarray
    changes: np.ndarray
    concepts: np.ndarray  # of all events, end to end
    concept_bounds: np.ndarray


def describe_events(
    written: Tokens, parse: Parse, concepts: Concepts, sides: Sides, may_be_chest: np.ndarray
) -> Described:
    """What the trees say of each part of an event. Each sentence comes with whether it may be of the chest."""
    analysis, tuples = parse.analysis, parse.analysis.tuples
    events, spans = analysis.parts
    names, bounds = _name_concepts(written, analysis, concepts, may_be_chest)
    return Described(
        spans=spans,
        is_attr=analysis.is_attr[events],
        is_finding=(bounds[1:] > bounds[:-1]) | _states_abnormality(analysis, parse.changes)[events],
        kinds=np.where(tuples.cos >= 0, CHANGE, tuples.dheads >= 0)[events],
        sides=sides.of_events(analysis)[events],
        changes=parse.changes[events],
        concepts=names,
        concept_bounds=bounds,
    )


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


def _members(analysis: Analysis, is_wanted: np.ndarray, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The wanted members of some events, each after its event's place among these."""
    members, of_events = analysis.members(is_wanted)
    bounds = group_bounds(of_events, len(analysis.tuples.anchors))
    places, bounds = spread(bounds[events], bounds[events + 1])
    return group_index(bounds), members[places]


def _name_concepts(
    written: Tokens, analysis: Analysis, concepts: Concepts, may_be_chest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    (events, spans), tuples, forest = analysis.parts, analysis.tuples, analysis.forest
    rows, sentences = np.arange(len(events)), forest.sentences[tuples.anchors[events]]
    is_subject = np.zeros(len(forest.types), bool)
    is_subject[analysis.subjects] = True
    # "A nodule that is not calcified" is no calcified nodule.
    value_rows, values = _members(analysis, (forest.types == VAL) & (~tuples.is_denied | is_subject), events)
    place_rows, places = _members(analysis, forest.types == LOC, events)
    # With no finding of its own, "enlargement of the heart" has it in the Cos.
    is_place = (forest.types[tuples.anchors] == LOC) | analysis.is_aspect
    takes_cos = (is_place & (tuples.cos >= 0) & (tuples.cos_negations < 0))[events]
    takes_cos[value_rows] = False
    # The tree parts "loss of disc height" in two, so "loss" takes the words of "height" too.
    is_second = np.zeros(len(events), bool)
    is_second[1:] = analysis.is_aspect[events[1:]] & (sentences[1:] == sentences[:-1])
    is_second[is_second] = analysis.tokens.equal_to("of")[spans.ends[rows[is_second] - 1]]
    is_shared = is_second[place_rows]
    parts = [
        (rows, ANCHOR, spans),
        (value_rows, VALUE, forest.spans.take(values)),
        (rows[takes_cos], VALUE, forest.spans.take(tuples.cos[events[takes_cos]])),
        (place_rows, PLACE, forest.spans.take(places)),
        (rows[is_second] - 1, PLACE, spans.take(is_second)),
        (place_rows[is_shared] - 1, PLACE, forest.spans.take(places[is_shared])),
    ]
    return concepts.terms.name(
        concepts.codes_of(written, analysis.tokens),
        np.concatenate([(takers, np.full(len(takers), role), *words) for takers, role, words in parts], axis=1),
        ((analysis.subjects != tuples.anchors) | is_place)[events],
        may_be_chest[sentences],
    )


def event_rows(
    described: Described, mentions: Mentions, assessor: Assessor, is_order: np.ndarray
) -> tuple[Events, np.ndarray]:
    """The rows, with their assessment, and which of those described each is of."""
    assessment, sentences = assessor.assess(mentions), mentions.traits["sentence"]
    is_known = mentions.follows("time", "known") & (assessment.certainty == 0)
    is_now = (assessment.temporality == 0) & (assessment.experiencer == 0) & (~is_order[sentences] | is_known)
    is_present = described.is_finding & is_now & (assessment.certainty <= POSSIBLE)
    # One event gives two rows in "the aorta is tortuous and calcified". A denial may be of one quality alone.
    counts = np.diff(described.concept_bounds)
    sources = np.arange(len(counts)).repeat(np.where(is_present, np.maximum(counts, 1), 1))
    concepts = np.append(described.concepts, 0)[described.concept_bounds[sources] + rank_in_group(sources)]
    start, cues = mentions.scopes.sentences.firsts[sentences], deciding_cues(mentions, assessment.certainty)
    columns = {
        "sentence": sentences,
        "first": described.spans.firsts - start,
        "end": described.spans.ends - start,
        "cue_first": np.maximum(cues.firsts - start, 0),
        "cue_end": np.maximum(cues.ends - start, 0),
        "is_attr": described.is_attr,
        "kind": described.kinds,
        "laterality": described.sides,
        "change": described.changes,
        "is_present": is_present,
        **assessment._asdict(),
    }
    events = Events(
        event_no=rank_in_group(sentences[sources]),
        concept=concepts * (counts[sources] > 0),
        **{name: column[sources] for name, column in columns.items()},
    )
    return events, sources


def phrase_rows(analysis: Analysis, events: Events, sources: np.ndarray) -> Phrases:
    """The entities behind the columns cos, dhead, val, loc and ref of each row."""
    tuples, of_rows = analysis.tuples, analysis.parts[0][sources]
    slots = [("cos", tuples.cos_negations[of_rows]), ("cos", tuples.cos[of_rows]), ("dhead", tuples.dheads[of_rows])]
    parts = [(name, (entities >= 0).nonzero()[0], entities[entities >= 0]) for name, entities in slots]
    for name, kind in (("val", VAL), ("loc", LOC), ("ref", REF)):
        parts.append((name, *_members(analysis, tuples.stands_for == kind, of_rows)))
    names, takers, givers = zip(*parts, strict=True)
    rows = np.concatenate(takers)
    order = rows.argsort(kind="stable")
    columns = np.repeat([PHRASE_COLUMNS.index(name) for name in names], [len(part) for part in takers])
    numbers = rank_in_group(analysis.forest.sentences)[np.concatenate(givers)[order]]
    return Phrases(events.sentence[rows[order]], events.event_no[rows[order]], columns[order], numbers)


def entity_rows(analysis: Analysis, hedges: Classifier) -> Entities:
    """The nodes of the trees."""
    forest, start = analysis.forest, analysis.features.sentences.firsts[analysis.forest.sentences]
    numbers, attributes = rank_in_group(forest.sentences), analysis.changes[:-1].copy()
    dheads = np.flatnonzero(forest.types == DHEAD)
    is_hedge = hedges.apply(attribute_channels(analysis.features, forest, dheads, analysis.coordination)) == "hedge"
    attributes[dheads[is_hedge]] = ATTRIBUTES.index("Hedge")
    return Entities(
        sentence=forest.sentences,
        entity_no=numbers,
        first=forest.spans.firsts - start,
        end=forest.spans.ends - start,
        type=forest.types,
        head_no=numbers[forest.heads],
        relation=name_arcs(forest, analysis.tuples.stands_for, analysis.coordination),
        attribute=attributes,
        is_slash_delimited=analysis.over_entities(np.maximum, analysis.tokens.equal_to("/")) & (forest.types <= LOC),
    )


def mention_rows(events: Events) -> Entities:
    """For events that have no tree, an Attr each."""
    types, none = np.full(len(events.first), ATTR), np.zeros(len(events.first), np.int64)
    return Entities(events.sentence, events.event_no, events.first, events.end, types, none, none, none, none)


def cue_rows(scopes: Scopes) -> Cues:
    """The cues that negate or speculate."""
    firsts = scopes.places[scopes.cues.among(scopes.classes[scopes.places], SPECULATING + NEGATING)]
    sentences = scopes.sentences.firsts.searchsorted(firsts, "right") - 1
    offsets = firsts - scopes.sentences.firsts[sentences]
    is_speculation = scopes.cues.among(scopes.classes[firsts], SPECULATING)
    return Cues(sentences, offsets, offsets + scopes.lengths[firsts], is_speculation)
