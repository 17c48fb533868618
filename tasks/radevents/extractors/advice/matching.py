"""Which tests and parts of the body a text names, and what closes each test."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from radevents.errors import UsageError

LETTER = r"(?<![/-])(?-i:{})(?![/-])"
SIDE = re.compile(rf"\b(?:(left|lt|{LETTER.format('L')})|(right|rt|{LETTER.format('R')})|bilateral|both)\b", re.I)


class Mention(NamedTuple):
    start: int
    end: int
    test: str


class Matching:
    def __init__(self, source: Mapping[str, Any]) -> None:
        self.alternative, self.condition, self.procedure, self.spine = (
            _whole_words(source[key]) for key in ("alternative", "condition", "procedure", "spine")
        )
        self.general, self.minor = _whole_words(source["general"]), set(source["minor"])
        self.unnamed, self.not_done = _whole_words(source["unnamed"]["words"]), source["not_done"]
        self.sites = _any_of({name: {"words": words} for name, words in source["sites"].items()})
        self.levels, self.alone = (
            {name: _whole_words(part[key]) for name, part in source["parts"].items() if key in part}
            for key in ("level", "alone")
        )
        self.tests, self.parts = _any_of(source["tests"]), _any_of(source["parts"])
        self.closed_by = {name: list(test["closed_by"]) for name, test in source["tests"].items()}
        self.covers = {name: part.get("covers", []) for name, part in source["parts"].items()}
        self.paired, self.followed = set(source["paired"]), set(source["followed"])

    def tests_in(self, text: str, start: int, end: int) -> list[Mention]:
        return [Mention(*found.span(), str(found.lastgroup)) for found in self.tests.finditer(text, start, end)]

    def test_like(self, modality: str | None) -> str | None:
        return min(
            (name for name, own in self.closed_by.items() if modality in own[:2]),
            key=lambda n: (self.closed_by[n][0] != modality, len(self.closed_by[n])),
            default=None,
        )

    def parts_in(self, text: str | None) -> set[str]:
        text = (text or "").replace("_", " ")
        parts = (
            {name for name, words in self.levels.items() if words.search(text)} if self.spine.search(text) else set()
        )
        for name in parts:
            text = self.levels[name].sub("", text)
        parts |= {str(found.lastgroup) for found in self.parts.finditer(text)}
        return parts or {name for name, words in self.alone.items() if words.search(text)}

    def sites_in(self, text: str | None) -> set[str]:
        return {
            re.sub(r"\W", "", found[0].lower()) if found.lastgroup == "numbered" else str(found.lastgroup)
            for found in self.sites.finditer(text or "")
        }

    def were_done(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.invert(pc.match_substring_regex(texts, rf"\b(?:{self.not_done})\b", ignore_case=True))

    def covered(self, parts: set[str]) -> set[str]:
        return parts.union(*(self.covered(set(self.covers[part])) for part in parts))


def side_in(text: str | None) -> str | None:
    words = (text or "").replace("_", " ")
    sides = {"left" if found[1] else "right" if found[2] else None for found in SIDE.finditer(words)}
    return sides.pop() if len(sides) == 1 else None


def _whole_words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{pattern})(?!\w)", re.I)


def _any_of(entries: Mapping[str, Any]) -> re.Pattern[str]:
    return re.compile(
        rf"\b(?=\w)(?:{'|'.join(f'(?P<{name}>' + entry['words'] + ')' for name, entry in entries.items())})\b", re.I
    )


def read_matching(path: Path) -> Matching:
    try:
        matching = Matching(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        matching.covered(set(matching.covers))
        matching.were_done(pa.chunked_array([[""]]))
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError, re.error) as error:
        raise UsageError(f"{path} is not a file of matching rules: {error}") from None
    return matching
