"""Choose the links to state, by what would follow from them.

One doubtful link can order two whole passages. So timelines are drawn at random from the classifiers' probabilities,
and a doubtful link is stated only if what it adds to the closure holds in enough of them.
"""

import numba
import numpy as np

from radevents.extractors.temporal import RELATIONS, THREE_CLASSES
from radevents.extractors.temporal.closure import EARLIER, ORDERS, add_link, in_stretches, unordered

UNWEIGHED = 0.2  # the threshold in a short text, and from one stretch to the next
DOUBTFUL, SURE = 0.12, 0.4  # a link below the one is never stated, and one above the other always
ENOUGH = 0.15  # of the timelines; to raise F1, an answer must be right about half as often as F1 says
TIMELINES = 48
BOOST = 1.4  # links that are drawn one by one break chains more often than labels do
LONGEST_STRETCH = 128  # items that are weighed together, since the work grows with the cube
FEWEST_ITEMS = 12  # with fewer, too little follows from a link to be worth weighing
COARSE = np.array([THREE_CLASSES[name] for name in RELATIONS])


def choose(
    pairs: np.ndarray, related: np.ndarray, likely: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From rows of two items, the chance that each is linked, and then of each relation. The bounds part the documents.

    Returns the chosen rows, the surest first, with their relations and the chances of those in three classes.
    """
    # The ten ways to overlap share their evidence, so the class of three is chosen first.
    pooled = (likely @ (COARSE[:, None] == COARSE)).round(6)  # the last digits depend on the size of the batch
    shares = pooled.max(axis=1)
    best, sureness = (likely * (pooled == shares[:, None])).argmax(axis=1), related * shares
    order = np.argsort(-sureness, kind="stable")
    within, link_bounds, bounds = in_stretches(pairs[order], bounds, LONGEST_STRETCH)
    rows, is_chosen = order[within], sureness >= UNWEIGHED
    chances = np.cumsum(likely[rows], axis=1) * np.minimum(BOOST * related[rows], 1)[:, None]
    is_chosen[rows] = _choose(
        np.column_stack([pairs, best])[rows], sureness[rows], chances, link_bounds, bounds, ORDERS
    )
    chosen = order[is_chosen[order]]
    return chosen, best[chosen], shares[chosen]


@numba.njit(cache=True)
def _choose(
    links: np.ndarray,
    sureness: np.ndarray,
    chances: np.ndarray,
    link_bounds: np.ndarray,
    bounds: np.ndarray,
    orders: np.ndarray,
) -> np.ndarray:
    is_chosen, trial = sureness >= SURE, np.zeros((4, 4), np.int8)
    for stretch in range(len(bounds) - 1):
        start, end, size = link_bounds[stretch], link_bounds[stretch + 1], bounds[stretch + 1] - bounds[stretch]
        if size < FEWEST_ITEMS:
            is_chosen[start:end] = sureness[start:end] >= UNWEIGHED
            continue
        pairs = links[start:end, :2] - bounds[stretch]
        worth, known, reached = _support(pairs, chances[start:end], size, orders) - ENOUGH, unordered(size), 0.0
        for link in range(start, start + (sureness[start:end] >= DOUBTFUL).sum()):
            tried = known.copy()
            if add_link(tried, pairs[link - start, 0], pairs[link - start, 1], orders[links[link, 2]], trial):
                total = _total(tried, worth)
                if is_chosen[link] or total > reached:
                    is_chosen[link], known, reached = True, tried, total
    return is_chosen


@numba.njit(cache=True)
def _support(pairs: np.ndarray, chances: np.ndarray, size: int, orders: np.ndarray) -> np.ndarray:
    """[before or overlap, item, item]: the share of the drawn timelines in which it holds."""
    support, trial = np.zeros((2, size, size)), np.zeros((4, 4), np.int8)
    for timeline in range(TIMELINES):
        known = unordered(size)
        for link in range(len(pairs)):
            a, b = pairs[link, 0], pairs[link, 1]
            draw = _draw(a, b, timeline)
            if draw < chances[link, -1]:
                add_link(known, a, b, orders[np.searchsorted(chances[link], draw)], trial)
        for a in range(size):
            for b in range(size):
                support[0, a, b] += known[2 * a + 1, 2 * b] > 0
            for b in range(a + 1, size):
                support[1, a, b] += _is_overlap(known[2 * a, 2 * b + 1], known[2 * b, 2 * a + 1])
    return support / TIMELINES


@numba.njit(cache=True)
def _draw(a: int, b: int, timeline: int) -> float:
    """A number from 0 to 1 that depends on nothing else, so that a note gets the same links in any batch."""
    mixed = np.uint64((a * LONGEST_STRETCH + b) * TIMELINES + timeline + 1)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return float(mixed) / 2.0**64


@numba.njit(cache=True)
def _total(known: np.ndarray, worth: np.ndarray) -> float:
    total = 0.0
    size = len(known) // 2
    for a in range(size):
        for b in range(size):
            total += worth[0, a, b] * (known[2 * a + 1, 2 * b] > 0)
        for b in range(a + 1, size):
            total += worth[1, a, b] * _is_overlap(known[2 * a, 2 * b + 1], known[2 * b, 2 * a + 1])
    return total


@numba.njit(cache=True)
def _is_overlap(one: int, other: int) -> bool:
    """From the order of each item's start against the end of the other."""
    return (one == EARLIER) & (other == EARLIER)
