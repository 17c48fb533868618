"""Close links under Allen's interval algebra.

Each of our relations is an order among the four ends of two intervals. So closing that order finds every relation that
follows, and every contradiction, without a composition table.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from radevents.extractors.temporal import INVERSES, RELATIONS
from radevents.text.labels import Link

LONGEST_STRETCH = 1000  # items that are closed together, since links grow with the square
NO_LATER, EARLIER = 1, 2
ENDS = "aAbB"  # the start and end of the first interval, and of the second
MEANINGS = {
    "before": "A<=b",
    "simultaneous": "a<=b b<=a A<=B B<=A",
    "begins": "a<=b b<=a A<=B",
    "ends": "A<=B B<=A b<=a",
    "during": "b<=a A<=B",
    "before_overlap": "a<b b<A",
    "overlap": "a<B b<A",
}


def _orders() -> np.ndarray:
    """[relation, end, end]: what the relation says of the one end against the other."""
    orders = np.zeros((len(RELATIONS), 4, 4), np.int8)
    for name, meaning in MEANINGS.items():
        for part in meaning.split():
            one, other, order = ENDS.index(part[0]), ENDS.index(part[-1]), NO_LATER if "=" in part else EARLIER
            orders[RELATIONS.index(name), one, other] = order
            orders[RELATIONS.index(INVERSES[name]), one ^ 2, other ^ 2] = order
    return orders


ORDERS = _orders()


class Closure(NamedTuple):
    """What closing a set of links shows."""

    is_contradiction: np.ndarray  # for each stated link
    inferred: np.ndarray  # rows of first item, second item and relation, for pairs with no stated link


def close(stated: np.ndarray, bounds: np.ndarray) -> Closure:
    """From rows of item, item and relation, the surest first. The bounds part the items into documents."""
    if len(stated) < 2:
        return Closure(np.zeros(len(stated), bool), np.zeros((0, 3), np.int64))
    rows, link_bounds, bounds = in_stretches(stated, bounds, LONGEST_STRETCH)
    is_contradiction = np.zeros(len(stated), bool)
    is_contradiction[rows], inferred = _close(stated[rows], link_bounds, bounds, ORDERS)
    return Closure(is_contradiction, inferred.reshape(-1, 3))


def in_stretches(pairs: np.ndarray, bounds: np.ndarray, longest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut long documents. Returns the rows within one stretch, by stretch, and the bounds of those and of the items."""
    long = np.flatnonzero(np.diff(bounds) > longest)
    bounds = np.unique(np.concatenate([bounds, *(np.arange(bounds[n], bounds[n + 1], longest) for n in long)]))
    one, other = np.searchsorted(bounds, pairs[:, :2].T, "right") - 1
    rows = np.flatnonzero(one == other)
    rows = rows[np.argsort(one[rows], kind="stable")]
    return rows, np.searchsorted(one[rows], np.arange(len(bounds))), bounds


def close_links(links: Sequence[Link]) -> tuple[list[Link], list[Link]]:
    """The links that follow from one document's, and those that contradict the ones listed before them."""
    stated = np.array([(k.head, k.child, RELATIONS.index(k.type)) for k in links], np.int64).reshape(-1, 3)
    closure = close(stated, np.array([0, stated[:, :2].max(initial=0) + 1]))
    inferred = [Link(RELATIONS[relation], a, b) for a, b, relation in closure.inferred.tolist()]
    return inferred, [links[n] for n in np.flatnonzero(closure.is_contradiction).tolist()]


def forwards(link: Link) -> Link:
    """The same link, from the item that comes first."""
    return link if link.head <= link.child else Link(INVERSES[link.type], link.child, link.head)


@numba.njit(cache=True)
def _close(
    stated: np.ndarray, link_bounds: np.ndarray, bounds: np.ndarray, orders: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    is_contradiction, inferred = np.zeros(len(stated), np.bool_), list(range(0))  # typed, for numba
    trial = np.zeros((4, 4), np.int8)
    for stretch in range(len(bounds) - 1):
        first, size = bounds[stretch], bounds[stretch + 1] - bounds[stretch]
        known, is_stated = unordered(size), np.zeros((size, size), np.bool_)
        for link in range(link_bounds[stretch], link_bounds[stretch + 1]):
            a, b, order = stated[link, 0] - first, stated[link, 1] - first, orders[stated[link, 2]]
            is_stated[a, b] = is_stated[b, a] = True
            is_contradiction[link] = not add_link(known, a, b, order, trial)
        for a in range(size):
            for b in range(a + 1, size):
                for relation in range(0 if is_stated[a, b] else len(orders)):
                    if _follows(known, a, b, orders[relation]):
                        inferred.append(first + a)
                        inferred.append(first + b)
                        inferred.append(relation)
                        break
    return is_contradiction, np.array(inferred)


@numba.njit(cache=True)
def unordered(size: int) -> np.ndarray:
    """[end, end] for so many items, of which it is only known that each starts before it ends."""
    known = np.zeros((2 * size, 2 * size), np.int8)
    for item in range(0, 2 * size, 2):
        known[item, item] = known[item + 1, item + 1] = NO_LATER
        known[item, item + 1] = EARLIER
    return known


@numba.njit(cache=True)
def add_link(known: np.ndarray, a: int, b: int, order: np.ndarray, trial: np.ndarray) -> bool:
    """Add a link unless it contradicts what is known. The trial is four by four cells of scratch space."""
    for p in range(4):
        for q in range(4):
            trial[p, q] = known[_end(a, b, p), _end(a, b, q)]
    # What is known is closed, so a link that fits its own four ends fits them all.
    return _assume(trial, 0, 1, order) and _assume(known, a, b, order)


@numba.njit(cache=True)
def _end(a: int, b: int, end: int) -> int:
    return 2 * (a if end < 2 else b) + end % 2


@numba.njit(cache=True)
def _follows(known: np.ndarray, a: int, b: int, order: np.ndarray) -> bool:
    for p in range(4):
        for q in range(4):
            if order[p, q] and known[_end(a, b, p), _end(a, b, q)] < order[p, q]:
                return False
    return True


@numba.njit(cache=True)
def _assume(known: np.ndarray, a: int, b: int, order: np.ndarray) -> bool:
    """Add a relation and all that follows from it. False if an end would then lie before itself."""
    for cell in range(16):
        early, late, said = _end(a, b, cell // 4), _end(a, b, cell % 4), order[cell // 4, cell % 4]
        if said <= known[early, late]:
            continue
        if known[late, early] and max(said, known[late, early]) == EARLIER:
            return False
        onward = known[late].copy()
        for p in range(len(known)):
            step = max(known[p, early], said)
            if known[p, early] and step > known[p, late]:
                for q in range(len(known)):  # with no branch, so that it runs on many cells at once
                    known[p, q] = max(known[p, q], max(onward[q], step) * (onward[q] > 0))
    return True
