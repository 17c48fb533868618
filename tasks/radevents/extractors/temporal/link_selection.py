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
    for stretch in np.flatnonzero((np.diff(bounds) >= FEWEST_ITEMS) & (np.diff(link_bounds) > 0)).tolist():
        links = rows[link_bounds[stretch] : link_bounds[stretch + 1]]
        ends, size = pairs[links] - bounds[stretch], bounds[stretch + 1] - bounds[stretch]
        chances = np.cumsum(likely[links], axis=1) * np.minimum(BOOST * related[links], 1)[:, None]
        support, is_taken = np.zeros((2, size, size)), sureness[links] >= SURE
        _add_support(support, ends, chances, ORDERS)
        tried = np.count_nonzero(sureness[links] >= DOUBTFUL)
        _take_worthy(is_taken, ends[:tried], best[links], support / TIMELINES - ENOUGH, ORDERS)
        is_chosen[links] = is_taken
    chosen = order[is_chosen[order]]
    return chosen, best[chosen], shares[chosen]


# These loops are compiled only when a text is long enough to need them. NumPy's functions would make that slow.
@numba.njit(cache=True)
def _take_worthy(
    is_taken: np.ndarray, pairs: np.ndarray, relations: np.ndarray, worth: np.ndarray, orders: np.ndarray
) -> None:
    """Take each further link, the surest first, if what follows from it is worth more than nothing."""
    known, reached, trial = unordered(worth.shape[1]), 0.0, np.zeros((4, 4), np.int8)
    for link in range(len(pairs)):
        tried = known.copy()
        if add_link(tried, pairs[link, 0], pairs[link, 1], orders[relations[link]], trial):
            total = _total(tried, worth)
            if is_taken[link] or total > reached:
                is_taken[link], known, reached = True, tried, total


@numba.njit(cache=True)
def _add_support(support: np.ndarray, pairs: np.ndarray, chances: np.ndarray, orders: np.ndarray) -> None:
    """[before or overlap, item, item]: count the drawn timelines in which it holds."""
    size, trial = support.shape[1], np.zeros((4, 4), np.int8)
    for timeline in range(TIMELINES):
        known = unordered(size)
        for link in range(len(pairs)):
            a, b = pairs[link, 0], pairs[link, 1]
            draw, relation = _draw(a, b, timeline), 0
            if draw < chances[link, -1]:
                while chances[link, relation] < draw:
                    relation += 1
                add_link(known, a, b, orders[relation], trial)
        for a in range(size):
            for b in range(size):
                support[0, a, b] += known[2 * a + 1, 2 * b] > 0
            for b in range(a + 1, size):
                support[1, a, b] += _is_overlap(known[2 * a, 2 * b + 1], known[2 * b, 2 * a + 1])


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
