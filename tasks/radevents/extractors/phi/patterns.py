"""Identifiers that have a form: of characters, as a date has, or of kinds of word, as "Dr. J. Lind" has."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radevents.extractors.phi.words import Words
from radevents.text.lexicon import read_toml
from radevents.text.tokens import Gap, Shape, Tokens

FULL_DATE = re.compile(r"\d+([-/.])\d+\1\d+")
YEAR = re.compile(r"\d{4}")
LONGEST_LEAD = 12  # tokens of a code or an e-mail address before its first digit or its @


class Identifier(NamedTuple):
    """A span of a text, and what kind of identifier it is."""

    start: int
    end: int
    type: str


def expand(regex: str, parts: Mapping[str, str]) -> str:
    """With each {NAME} replaced by the part of that name."""
    return re.sub(r"\{([A-Z_]+)\}", lambda part: expand(parts[part[1]], parts), regex)


class Patterns:
    """The patterns and sequences of patterns.toml."""

    def __init__(self, folder: Path, words: Words) -> None:
        given = read_toml(folder / "patterns.toml")
        self.cues = words.lists["month"] | words.lists["label"] | words.lists["spelt_out"]
        listed = [(group["type"], regex) for group in given["patterns"] for regex in group["regex"]]
        whole = "|".join(regex.replace("<it>", f"<{kind}_{n}>") for n, (kind, regex) in enumerate(listed))
        self.characters = re.compile(expand(whole, given["parts"]), re.I)
        self.date_before, self.date_after = (
            re.compile(expand(given["date_edges"][side], given["parts"]), re.I) for side in ("before", "after")
        )
        self.initials = re.compile(given["initials"], re.M)
        self.ordinary = words.ordinary
        self.sequences = [(g["type"], re.compile(regex.encode())) for g in given["sequences"] for regex in g["regex"]]

    def in_characters(self, tokens: Tokens) -> Iterator[tuple[int, Identifier]]:
        """Tried only where one can start, which is many times faster than a search."""
        is_tried = (tokens.shapes == Shape.NUMBER) | tokens.where("@".__eq__)
        at = np.flatnonzero(is_tried)
        for _ in range(LONGEST_LEAD):
            at = at[tokens.gaps[at] == Gap.NONE] - 1
            is_tried[at] = True
        at = np.flatnonzero(is_tried | tokens.where(self.cues.__contains__))
        reached, match = (0, 0), self.characters.match
        for text_no, start in zip(tokens.doc_index[at].tolist(), tokens.starts[at].tolist(), strict=True):
            text = tokens.texts[text_no]
            while (text_no, start) >= reached and (matched := match(text, start)):
                name, reached = str(matched.lastgroup), (text_no, matched.end())
                yield text_no, Identifier(*matched.span(name), name.partition("_")[0])
                if text.startswith(",", matched.end()):  # in "3/14/2025,4/16/2025" no token starts after the comma
                    start = matched.end() + 1
        yield from self._typists_initials(tokens)

    def _typists_initials(self, tokens: Tokens) -> Iterator[tuple[int, Identifier]]:
        is_mark = tokens.where({"/", ":"}.__contains__) & (np.roll(tokens.gaps, -1) == Gap.NONE)
        at = np.flatnonzero(
            (np.roll(is_mark, -1) & (tokens.shapes < Shape.NUMBER)) | (is_mark & (tokens.gaps != Gap.NONE))
        )
        for text_no, start in zip(tokens.doc_index[at].tolist(), tokens.starts[at].tolist(), strict=True):
            matched = self.initials.match(tokens.texts[text_no], start)
            if matched and not any(part in self.ordinary for part in re.split("[/:]", matched[0].lower())[1:]):
                yield text_no, Identifier(*matched.span(), "name")

    def with_whole_dates(self, text: str, spans: list[Identifier]) -> list[Identifier]:
        """Each date with the days and the year beside it. One left true beside a shifted date would show the shift."""
        spans = list(spans)
        open_ended = [
            n for n, span in enumerate(spans) if span.type == "date" and not FULL_DATE.match(text, span.start)
        ]
        for n in open_ended:
            start, limit = spans[n].start, spans[n - 1].end if n else 0
            if text[start].isdigit() and (before := self.date_before.search(text, max(limit, start - 40), start)):
                spans[n] = spans[n]._replace(start=before.start())
        for n in open_ended:
            start, end, _ = spans[n]
            limit = spans[n + 1].start if n + 1 < len(spans) else len(text)
            if not YEAR.search(text, start, end) and (after := self.date_after.match(text, end, limit)):
                spans[n] = spans[n]._replace(end=after.end())
        return spans

    def in_sequences(self, tokens: Tokens, letters: np.ndarray) -> Iterator[Identifier]:
        """As ranges of tokens, none of which crosses a line's end."""
        breaks = np.flatnonzero(tokens.gaps >= Gap.LINE)
        line, token_at = np.insert(letters, breaks, ord("|")).tobytes(), np.insert(np.arange(len(letters)), breaks, 0)
        for kind, pattern in self.sequences:
            for match in pattern.finditer(line):
                yield Identifier(int(token_at[match.start("it")]), int(token_at[match.end("it") - 1]) + 1, kind)
