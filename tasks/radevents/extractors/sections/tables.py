"""Find tables: runs of lines whose cells are parted by bars, tabs or wide gaps."""

import re
from typing import NamedTuple

import numpy as np

from radevents.text.tokens import Gap, Shape, Tokens

LONGEST_CELL = 8  # tokens, on average: justified prose has wide gaps too
# A measurement, a decimal, or a whole number alone in its cell. A header holds none of these, though it may hold dates.
VALUE = re.compile(
    r"\d ?(?:[mc]m\b|%)|(?<![\d.])\d+\.\d+(?![.\d])|(?:^|[|\t]|  ) ?\d{1,3} ?(?:$|[|\t]|  )", re.IGNORECASE
)


class Rows(NamedTuple):
    """The rows of all tables, as ranges of tokens."""

    firsts: np.ndarray
    ends: np.ndarray
    is_header: np.ndarray


def find_rows(tokens: Tokens) -> Rows:
    """A table has two rows or more, at least two of which have three cells or a bar."""
    firsts = np.flatnonzero(tokens.gaps >= Gap.LINE)
    ends = np.append(firsts[1:], len(tokens))[: len(firsts)]
    is_bar, wide = tokens.equal_to("|"), np.flatnonzero(tokens.gaps == Gap.WIDE)
    wide = wide[~is_bar[wide] & ~tokens.among({".", ":", "|", "?"})[wide - 1]]

    def per_line(places: np.ndarray) -> np.ndarray:
        return np.bincount(np.searchsorted(firsts, places, "right") - 1, minlength=len(firsts))

    bars = per_line(np.flatnonzero(is_bar))
    partings = bars + per_line(wide)
    rows: list[tuple[int, int, bool]] = []
    if np.count_nonzero(partings) > 1:
        is_ruler = np.minimum.reduceat(tokens.shapes, firsts) == Shape.SYMBOL  # such as "-----+-----"
        is_row = (partings > 0) & (ends - firsts <= LONGEST_CELL * (partings + 1)) & ~is_ruler
        is_row &= per_line(np.flatnonzero(tokens.equal_to(":") & (np.roll(tokens.gaps, -1) > Gap.NONE))) < 2
        paragraphs = np.cumsum((tokens.gaps[firsts] > Gap.LINE) | ~(is_row | is_ruler))
        lines = np.flatnonzero(is_row)
        for run in np.split(lines, np.flatnonzero(np.diff(paragraphs[lines])) + 1):
            if np.count_nonzero((partings[run] > 1) | (bars[run] > 0)) > 1:
                has_values = [bool(VALUE.search(text)) for text in tokens.read(firsts[run], ends[run])]
                if any(has_values) or bars[run].all():
                    rows += [(firsts[line], ends[line], line == run[0] and not has_values[0]) for line in run]
    columns = np.array(rows, np.int64).reshape(-1, 3).T
    return Rows(columns[0], columns[1], columns[2] > 0)
