"""Cut a text into pieces, each with the spans that cover it, so that spans may overlap and text stays text."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple


class Span(NamedTuple):
    """A stretch of text to highlight, with its CSS class."""

    start: int
    end: int
    style: str
    tip: str = ""
    anchor: str = ""


class Piece(NamedTuple):
    """A stretch of text that the same spans cover from end to end."""

    text: str
    styles: str
    tip: str
    anchor: str


def pieces(text: str, spans: Iterable[Span], start: int = 0, end: int | None = None) -> list[Piece]:
    """The text from start to end, cut wherever a span starts or ends."""
    end = len(text) if end is None else end
    opening: dict[int, list[Span]] = defaultdict(list)
    cuts = {start, end}
    for span in spans:
        if max(span.start, start) < min(span.end, end):
            opening[max(span.start, start)].append(span)
            cuts |= {max(span.start, start), min(span.end, end)}
    covering: list[Span] = []
    cut_text = []
    for first, last in pairwise(sorted(cuts)):
        covering = [span for span in covering + opening[first] if span.end > first]
        styles, tips = " ".join(s.style for s in covering if s.style), "; ".join(s.tip for s in covering if s.tip)
        anchor = next((span.anchor for span in opening[first] if span.anchor), "")
        cut_text.append(Piece(text[first:last], styles, tips, anchor))
    return cut_text
