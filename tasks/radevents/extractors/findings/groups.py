"""Choose among rows that belong together, such as the mentions of one finding. A group is any whole number."""

import numpy as np


def opens_run(numbers: np.ndarray) -> np.ndarray:
    """For each number, whether it differs from the one before it."""
    is_first = np.ones(len(numbers), bool)
    np.not_equal(numbers[1:], numbers[:-1], out=is_first[1:])
    return is_first


def first_in_groups(groups: np.ndarray, *ranks: np.ndarray) -> np.ndarray:
    """Of each group, the row with the lowest ranks, and of those the earliest. The first rank counts most."""
    order = np.lexsort((*reversed(ranks), groups))
    return order[opens_run(groups[order])]


def first_of_group(groups: np.ndarray) -> np.ndarray:
    """For each row, the earliest row of its group."""
    order, firsts = groups.argsort(kind="stable"), np.empty(len(groups), np.int64)
    firsts[order] = order[run_starts(opens_run(groups[order]))]
    return firsts


def run_starts(is_first: np.ndarray) -> np.ndarray:
    """For each row, the last row up to it that is the first of a run."""
    return np.maximum.accumulate(np.arange(len(is_first)) * is_first)


def marked(rows: np.ndarray, count: int) -> np.ndarray:
    """For each of so many rows, whether it is among these."""
    is_marked = np.zeros(count, bool)
    is_marked[rows] = True
    return is_marked


def group_key(*columns: np.ndarray) -> np.ndarray:
    """One group for each combination of some columns of small codes."""
    keys = columns[0].astype(np.int64)
    for column in columns[1:]:
        keys = keys * (int(column.max(initial=0)) + 1) + column
    return keys
