"""Carry a label over to the text that its report has after an addendum or a correction."""

import re
from dataclasses import replace
from os.path import commonprefix

from radevents.text.labels import Label

# A line that starts with a small letter goes on from the one before.
SENTENCE_END = re.compile(r"[.!?](?=\s)|(?=\n(?![ \t]*[a-zåäö]))|\Z")
# A heading before a colon is no part of a sentence, but a value after one is: "Pneumothorax: No".
SENTENCE_START = re.compile(r"(?:\A|[.!?:]\s|\n(?![ \t]*[a-zåäö]))\s*")


def follow_span(label: Label, text: str) -> Label | None:
    """A label of a sentence or a mention, at its place in the new text. None if its sentence has changed or gone."""
    old = label.text
    start, end = _sentence_around(old, label.start, label.end)
    before, after = (_occurrences(old[start:end], within) for within in (old, text))
    if not after:
        return None
    if len(before) == len(after) and start in before:
        new_start = after[before.index(start)]
    else:
        new_start = max(after, key=lambda at: _likeness(old[:start][::-1], text[:at][::-1]))
    # Lines may be wrapped anew, so places are counted without white space.
    letters = [at for at in range(new_start, len(text)) if not text[at].isspace()]
    first, last = (len("".join(old[start:at].split())) for at in (label.start, label.end))
    marks = [mark for mark in label.marks if old[mark.start : mark.end] == text[mark.start : mark.end]]
    report = {**label.report, "text": text}
    return replace(label, report=report, start=letters[first], end=letters[last - 1] + 1, marks=marks)


def follow_whole(label: Label, text: str) -> Label | None:
    """A label of a whole report outlasts an addendum, and keeps the text that was read. A correction ends it."""
    read = label.text.rstrip()
    is_added_to = text.startswith(read) and text[len(read) :].lstrip(" \t\r").startswith("\n")
    return label if is_added_to or text.split() == read.split() else None


def _sentence_around(text: str, start: int, end: int) -> tuple[int, int]:
    words = text[start:end]
    start, end = end - len(words.lstrip()), start + len(words.rstrip())
    opening = max((match.end() for match in SENTENCE_START.finditer(text) if match.end() <= start), default=start)
    closing = next(match.end() for match in SENTENCE_END.finditer(text, max(end - 1, 0)) if match.end() >= end)
    return opening, len(text[:closing].rstrip())


def _occurrences(sentence: str, text: str) -> list[int]:
    """Where those words stand as a whole sentence."""
    matches = re.finditer(r"\s+".join(map(re.escape, sentence.split())), text)
    return [match.start() for match in matches if match[0] and _sentence_around(text, *match.span()) == match.span()]


def _likeness(first: str, second: str) -> int:
    return len(commonprefix([first, second]))  # noqa: RUF071 (these are no paths)
