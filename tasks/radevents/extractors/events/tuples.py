"""Walk the trees, and give each event its anchor and the entities that fill its tuple."""

from typing import NamedTuple

import numba
import numpy as np

from radevents.extractors.events.forest import Forest
from radevents.text.trees import TYPES

TYPE_NAMES = tuple(TYPES.values())
ATTR, VAL, LOC, COS, DHEAD, REF, CONJ, VERSUS, NEGATION = range(len(TYPE_NAMES))
DEEPEST = 12


class Tuples(NamedTuple):
    """An entity is its place in the forest, and -1 stands for none."""

    anchors: np.ndarray  # an Attr; else a Loc, Val or Cos that nothing describes or that describes nothing
    cos: np.ndarray
    dheads: np.ndarray
    negations: np.ndarray  # with scope over the anchor, directly or by way of the Cos
    cos_negations: np.ndarray  # with scope over the Cos
    coordinators: np.ndarray  # the nearest Conj or Versus above
    member_events: np.ndarray  # with members, the Val, Loc and Ref entities of each event, and their operators
    members: np.ndarray
    stands_for: np.ndarray  # for each entity: its type, or for an operator that of the things under it
    is_denied: np.ndarray  # for each entity: whether a Negation stands between it and what it describes


def walk(forest: Forest) -> Tuples:
    """The events of a forest, in the order of the text."""
    types, heads = forest.types.astype(np.int64), forest.heads
    stands_for = _stands_for(types, heads)
    order = np.argsort(heads, kind="stable")
    child_bounds = np.searchsorted(heads[order], np.arange(len(heads) + 1))
    slots, pairs, is_denied = _walk(types, heads, forest.sentences, stands_for, order, child_bounds)
    pairs = np.sort(pairs)
    return Tuples(*slots, pairs >> 32, pairs & 0xFFFFFFFF, stands_for, is_denied)  # type: ignore[call-arg]


@numba.njit(cache=True)
def _stands_for(types: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Attr wins, since a coordinator also holds the values and places that its Attrs share."""
    ranks = np.array([0, 3, 2, 1, 1, 4, 9, 9, 9])
    stands_for = types.copy()
    for entity in range(len(types)):
        above = heads[entity]
        while types[entity] < CONJ and above >= 0 and types[above] >= CONJ:
            if ranks[types[entity]] < ranks[stands_for[above]]:
                stands_for[above] = types[entity]
            above = heads[above]
    return stands_for


@numba.njit(cache=True)
def _walk(
    types: np.ndarray,
    heads: np.ndarray,
    sentences: np.ndarray,
    stands_for: np.ndarray,
    children: np.ndarray,
    child_bounds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    slots, count = np.full((6, len(types)), -1, np.int64), 0
    pairs, is_denied = [0], np.zeros(len(types), np.bool_)
    for anchor in range(len(types)):
        kind = types[anchor]
        if kind > COS:
            continue
        above, describes = heads[anchor], False
        while above >= 0 and types[above] >= CONJ:
            describes |= stands_for[above] != kind and stands_for[above] in (ATTR, LOC)
            is_denied[anchor] |= types[above] == NEGATION
            above = heads[above]
        describes |= above >= 0 and types[above] <= LOC
        governs = False
        for child in children[child_bounds[anchor] : child_bounds[anchor + 1]]:
            governs |= stands_for[child] <= (LOC if kind == COS else ATTR)
        if kind != ATTR and (describes or governs):
            continue

        cos, dhead, negation, cos_negation, coordinator = anchor if kind == COS else -1, -1, -1, -1, -1
        first_pair, waiting, above = len(pairs), [anchor], heads[anchor]
        for _ in range(DEEPEST):
            if above < 0 or types[above] <= LOC:
                break
            if types[above] == COS and cos < 0:
                cos = above
            elif types[above] == DHEAD and dhead < 0:
                dhead = above
            elif types[above] == NEGATION and negation < 0:
                negation, cos_negation = above, above if cos >= 0 else -1
            elif types[above] in (CONJ, VERSUS) and coordinator < 0:
                coordinator = above
            for child in children[child_bounds[above] : child_bounds[above + 1]]:
                is_shared = types[above] in (CONJ, VERSUS) and stands_for[above] == kind != stands_for[child]
                if stands_for[child] == REF or (is_shared and stands_for[child] in (VAL, LOC)):
                    waiting.append(child)
            above = heads[above]
        # An entity has one head, so in "likely resolving pneumonia" the Cos or the Dhead is left with no child.
        before = anchor - 1
        while kind == ATTR and before >= 0 and sentences[before] == sentences[anchor] and types[before] != ATTR:
            is_childless = child_bounds[before] == child_bounds[before + 1]
            if types[before] == COS and cos < 0 and is_childless and heads[before] < 0:
                cos = before
            elif types[before] == DHEAD and dhead < 0 and is_childless:
                dhead = before
            elif types[before] > DHEAD:
                break
            before -= 1
        has_value = False
        while waiting:
            member = waiting.pop()
            if stands_for[member] in (VAL, LOC, REF):
                pairs.append(count << 32 | member)
                has_value |= types[member] != LOC
            for child in children[child_bounds[member] : child_bounds[member + 1]]:
                if stands_for[child] in (VAL, LOC, REF):
                    waiting.append(child)
        if kind == LOC and not has_value and cos < 0 and dhead < 0:  # a place of which nothing is said
            while len(pairs) > first_pair:
                pairs.pop()
            continue
        slots[0, count], slots[1, count], slots[2, count] = anchor, cos, dhead
        slots[3, count], slots[4, count], slots[5, count] = negation, cos_negation, coordinator
        count += 1
    return slots[:, :count].copy(), np.array(pairs[1:], np.int64), is_denied
