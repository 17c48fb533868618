"""Edits that write a text in another way and keep its meaning, for training and for property tests."""

import re
from collections.abc import Iterable, Mapping
from random import Random
from typing import NamedTuple

WORD = re.compile(r"[A-Za-z]+")


class Edit(NamedTuple):
    """Words to put in the place of some characters."""

    start: int
    end: int
    words: str


def contractions(text: str, contracted: Mapping[str, str]) -> list[Edit]:
    """Such as "doesn't" for "does not"."""
    edits = []
    for match in re.finditer(rf"\b(?:{'|'.join(contracted)})\b", text, re.I):
        words = contracted[match[0].lower()]
        edits.append(Edit(*match.span(), words.capitalize() if match[0][0].isupper() else words))
    return edits


def abbreviations(text: str, short_forms: Mapping[str, str], random: Random) -> list[Edit]:
    """Such as "signif." for "significant". Each word's short forms are parted by spaces."""
    edits = []
    for match in WORD.finditer(text):
        if listed := short_forms.get(match[0].lower()):
            may_have_dot = re.match(r" [a-z]", text[match.end() : match.end() + 2])
            dot = "." if may_have_dot and random.random() < 0.5 else ""
            edits.append(Edit(*match.span(), random.choice(listed.split()) + dot))
    return edits


def misspelling(text: str, start: int, end: int, random: Random) -> Edit:
    """A letter inside a word of four or more is dropped, doubled or swapped."""
    at = random.randrange(start + 1, end - 2)
    one, other = text[at], text[at + 1]
    return Edit(at, at + 2, random.choice([other, one + one + other, other + one]))


def line_breaks(text: str, width: int) -> list[Edit]:
    """Break each line that is longer than the width."""
    edits = []
    for line in re.finditer(r".+", text):
        start = line.start()
        while line.end() - start > width and (space := text.rfind(" ", start, start + width)) > start:
            edits.append(Edit(space, space + 1, "\n"))
            start = space + 1
    return edits


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The text with some edits, which do not overlap."""
    for start, end, words in sorted(edits, reverse=True):
        text = text[:start] + words + text[end:]
    return text
