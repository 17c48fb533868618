"""Index arithmetic on many ranges at once."""

import numpy as np


def bounds_of(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts when runs of these lengths lie end to end, and then where the last one ends."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return bounds


def group_index(bounds: np.ndarray) -> np.ndarray:
    """The run that each position lies in."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def spread(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every position in the ranges, end to end, and the bounds of each range among them."""
    lengths = ends - starts
    bounds = bounds_of(lengths)
    positions = np.repeat(starts - bounds[:-1], lengths)
    positions += np.arange(bounds[-1])
    return positions, bounds


def holds_any(places: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether each range holds one of the places, which are in order."""
    return places.searchsorted(starts) < places.searchsorted(ends)


def group_bounds(doc_index: np.ndarray, groups: int) -> np.ndarray:
    """The inverse of group_index."""
    return bounds_of(np.bincount(doc_index, minlength=groups)[:groups])


def rank_in_group(doc_index: np.ndarray) -> np.ndarray:
    """Count from 0 within each run of equal, ascending numbers."""
    places = np.arange(len(doc_index))
    return places - np.maximum.accumulate(np.where(np.diff(doc_index, prepend=-1) != 0, places, 0))


def of_previous(values: np.ndarray) -> np.ndarray:
    """At each place the value of the place before, and 0 at the first."""
    shifted = np.zeros(len(values), values.dtype)
    shifted[1:] = values[:-1]
    return shifted


def of_next(values: np.ndarray) -> np.ndarray:
    """At each place the value of the place after, and 0 at the last."""
    shifted = np.zeros(len(values), values.dtype)
    shifted[:-1] = values[1:]
    return shifted
