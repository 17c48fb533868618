"""Identifiers that have a form: of characters, as a date has, or of kinds of word, as "Dr. J. Lind" has."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radevents.extractors.phi.words import Words
from radevents.text.lexicon import read_toml
from radevents.text.tokens import Gap, Shape, Tokens

LONGEST_LEAD = 12  # tokens of a code or an e-mail address before its first digit or its @


class Found(NamedTuple):
    start: int
    end: int
    type: str


class Patterns:
    def __init__(self, folder: Path, words: Words) -> None:
        given = read_toml(folder / "patterns.toml")
        self.cues = words.lists["month"] | words.lists["label"] | words.lists["telling"]
        listed = [(group["type"], regex) for group in given["patterns"] for regex in group["regex"]]
        whole = "|".join(regex.replace("<it>", f"<{kind}_{n}>") for n, (kind, regex) in enumerate(listed))
        self.characters = re.compile(re.sub(r"\{([A-Z_]+)\}", lambda part: given["parts"][part[1]], whole), re.I)
        self.sequences = [(g["type"], re.compile(regex.encode())) for g in given["sequences"] for regex in g["regex"]]

    def in_characters(self, tokens: Tokens) -> Iterator[tuple[int, Found]]:
        """Tried only where one can start, which is many times faster than a search."""
        is_tried = (tokens.shapes == Shape.NUMBER) | tokens.where("@".__eq__)
        at = np.flatnonzero(is_tried)
        for _ in range(LONGEST_LEAD):
            at = at[tokens.gaps[at] == Gap.NONE] - 1
            is_tried[at] = True
        at = np.flatnonzero(is_tried | tokens.where(self.cues.__contains__))
        reached, match = (0, 0), self.characters.match
        for place in zip(tokens.doc_index[at].tolist(), tokens.starts[at].tolist(), strict=True):
            if place >= reached and (found := match(tokens.texts[place[0]], place[1])):
                name, reached = str(found.lastgroup), (place[0], found.end())
                yield place[0], Found(*found.span(name), name.partition("_")[0])

    def in_sequences(self, tokens: Tokens, letters: np.ndarray) -> Iterator[Found]:
        """As ranges of tokens, none of which crosses a line's end."""
        breaks = np.flatnonzero(tokens.gaps >= Gap.LINE)
        line, token_at = np.insert(letters, breaks, ord("|")).tobytes(), np.insert(np.arange(len(letters)), breaks, 0)
        for kind, pattern in self.sequences:
            for found in pattern.finditer(line):
                yield Found(int(token_at[found.start("it")]), int(token_at[found.end("it") - 1]) + 1, kind)
