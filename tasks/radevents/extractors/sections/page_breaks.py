"""Find the footers and banners that printing leaves in a report's text."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from radevents.text.sentences import wrapped
from radevents.text.tokens import Gap, Shape, Tokens

MOST_BANNER_LINES = 4  # on each side of the page number
LONGEST_LINE = 40  # tokens


class PageBreak(NamedTuple):
    """A range of tokens: whole lines."""

    first: int
    end: int
    is_in_sentence: bool


class PageBreakFinder:
    """A page break is a line with a page number, and the banner lines that stand next to it."""

    def __init__(self, patterns: Mapping[str, str], open_ended: str) -> None:
        self.words, self.open_ended = set(patterns["words"].split()), set(open_ended.split())
        self.page_line, self.banner = (re.compile(patterns[name], re.I | re.X) for name in ("page_line", "banner"))

    def find(self, tokens: Tokens) -> list[PageBreak]:
        """In the order of the text."""
        places = np.flatnonzero(tokens.among(self.words))
        if not len(places):
            return []
        lines = np.append(np.flatnonzero(tokens.gaps >= Gap.LINE), len(tokens))

        def matches(line: int, *patterns: re.Pattern[str]) -> bool:
            first, end = lines[line : line + 2]
            text = tokens.texts[tokens.doc_index[first]]
            return end - first <= LONGEST_LINE and any(
                pattern.fullmatch(text[tokens.starts[first] : tokens.ends[end - 1]]) for pattern in patterns
            )

        def starts_report(line: int) -> bool:
            return line == len(lines) - 1 or tokens.gaps[lines[line]] == Gap.START

        breaks, done, is_wrapped = [], 0, wrapped(tokens)
        for line in np.unique(np.searchsorted(lines, places, "right") - 1).tolist():
            if line >= done and matches(line, self.page_line):
                top, bottom = line, line + 1
                while (
                    top > max(done, line - MOST_BANNER_LINES)
                    and not starts_report(top)
                    and matches(top - 1, self.banner)
                ):
                    top -= 1
                while not starts_report(bottom) and matches(bottom, self.banner, self.page_line):
                    bottom += 1
                first, end, done = int(lines[top]), int(lines[bottom]), bottom
                is_inside = not starts_report(top) and not starts_report(bottom)
                breaks.append(PageBreak(first, end, is_inside and self._goes_on(tokens, first, end, is_wrapped)))
        return breaks

    def _goes_on(self, tokens: Tokens, first: int, end: int, is_wrapped: np.ndarray) -> bool:
        last = tokens.lower[tokens.ids[first - 1]]
        if last in self.open_ended:
            return True
        is_capitals = tokens.shapes[end] != Shape.TITLE and is_wrapped[first]
        return last not in ".?!" and bool(tokens.shapes[end] == Shape.LOWER or is_capitals)
