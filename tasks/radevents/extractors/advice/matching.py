"""Which tests and parts of the body a text names, and what closes each test."""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from radevents.errors import UsageError
from radevents.extractors.rows import CACHED
from radevents.text.patterns import NamedPatterns, Pattern, compile_pattern

Parts = frozenset[str]  # of the body, by their names in matching.toml
NO_PARTS: Parts = frozenset()
KINDS = ("imaging", "biopsy", "referral", "lab", "other")
BONE_DENSITY = "BMD"
JOINED = re.compile(r"\b(?:and|with|w)\b|[&+]", re.I)
LETTER = r"(?<![/-])(?-i:{})(?![/-])"
SIDE = compile_pattern(rf"\b(?:(left|lt|{LETTER.format('L')})|(right|rt|{LETTER.format('R')})|bilateral|both)\b", re.I)


class Mention(NamedTuple):
    """Where a text names a test."""

    start: int
    end: int
    test: str


class Matching:
    """The contents of matching.toml."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        self.alternative, self.condition, self.procedure, self.spine = (
            whole_words(source[key]) for key in ("alternative", "condition", "procedure", "spine")
        )
        self.general, self.minor = whole_words(source["general"]), set(source["minor"])
        self.unnamed, self.not_done = whole_words(source["unnamed"]["words"]), whole_words(source["not_done"])
        self.sites = _any_of({name: {"words": words} for name, words in source["sites"].items()})
        levels, alone = (
            {name: whole_words(part[key]) for name, part in source["parts"].items() if key in part}
            for key in ("level", "alone")
        )
        self.levels, self.alone = levels, NamedPatterns(alone)
        self.tests, self.parts = _any_of(source["tests"]), _any_of(source["parts"])
        self.closed_by = {name: list(test["closed_by"]) for name, test in source["tests"].items()}
        self.kinds = {
            name: test.get("kind", "imaging" if test["closed_by"] else "other")
            for name, test in source["tests"].items()
        }
        self.groups = {whole_words(words): names for words, names in source.get("shorthand", {}).items()}
        self.covers = {name: part.get("covers", []) for name, part in source["parts"].items()}
        self.paired, self.followed = set(source["paired"]), set(source["followed"])
        remembered = lru_cache(CACHED)
        self.parts_in, self.sites_in = remembered(self._parts_in), remembered(self._sites_in)
        self.covered, self.test_like = remembered(self._covered), remembered(self._test_like)
        self.names_test = remembered(self._names_test)

    def tests_in(self, text: str, start: int, end: int) -> list[Mention]:
        """The tests that a span of a text names."""
        return [Mention(*match.span(), name) for name, match in self.tests.find(text, start, end)]

    def _names_test(self, text: str) -> bool:
        """Whether a text names any test."""
        return bool(self.tests.names_in(text))

    def kind_of(self, tests: Sequence[str]) -> str:
        """Of alternatives, that of the first."""
        return self.kinds.get(tests[0], tests[0] if tests[0] in KINDS else "other")

    def modalities_of(self, exam: str, modality: str | None) -> frozenset[str]:
        """An exam's own modality, and that of any test that its description joins to the first with "and"."""
        mentions = [m for m in self.tests_in(exam, 0, len(exam)) if self.closed_by[m.test]]
        named = [self.closed_by[mention.test][0] for mention in mentions]
        if BONE_DENSITY in named:  # which feeds code as OT, CR or DX
            return frozenset([BONE_DENSITY])
        is_joined = len(mentions) > 1 and JOINED.search(exam, mentions[0].end, mentions[-1].start)
        return frozenset(filter(None, [modality, *(named if is_joined else ())]))

    def _test_like(self, exam: str | None, modality: str | None) -> str:
        """The test that would repeat an exam."""
        modality = BONE_DENSITY if BONE_DENSITY in self.modalities_of(exam or "", modality) else modality
        return min(
            (name for name, closing in self.closed_by.items() if modality in closing[:2]),
            key=lambda n: (self.closed_by[n][0] != modality, len(self.closed_by[n])),
            default="imaging",
        )

    def overlap(self, parts: Parts, others: Parts, or_unknown: bool = False) -> bool:
        """Whether one of the parts is, holds or lies within one of the others."""
        if not parts or not others:
            return or_unknown
        return not (parts.isdisjoint(self.covered(others)) and others.isdisjoint(self.covered(parts)))

    def _parts_in(self, text: str | None) -> Parts:
        """The parts of the body that a text names."""
        text = " ".join((text or "").replace("_", " ").split())
        for shorthand, names in self.groups.items():
            text = shorthand.sub(names, text)
        parts = [name for name, words in self.levels.items() if words.search(text)] if self.spine.search(text) else []
        for name in parts:
            text = self.levels[name].sub("", text)
        parts += [name for name, _ in self.parts.find(text)]
        return frozenset(parts or self.alone.names_in(text))

    def _sites_in(self, text: str) -> frozenset[str]:
        """The places within a part that a text names."""
        return frozenset(
            re.sub(r"\W", "", match[0].lower()) if name == "numbered" else name
            for name, match in self.sites.find(text.replace("_", " "))
        )

    def _covered(self, parts: Parts) -> Parts:
        """The parts, with all that lie within them."""
        return parts.union(*(self.covered(frozenset(self.covers[part])) for part in parts if self.covers.get(part)))


def joined(names: Iterable[str]) -> str | None:
    """As the tables list them: in order, and joined by spaces."""
    return " ".join(sorted(names)) or None


@lru_cache(CACHED)
def side_in(text: str | None) -> str | None:
    """The side that a text names, if it names just one."""
    words = (text or "").replace("_", " ")
    sides = {"left" if match[1] else "right" if match[2] else None for match in SIDE.finditer(words)}
    return sides.pop() if len(sides) == 1 else None


def whole_words(pattern: str) -> Pattern:
    """A pattern of a data file, made to match whole words in any letter case."""
    return compile_pattern(rf"(?<!\w)(?:{pattern})(?!\w)", re.I)


def _any_of(entries: Mapping[str, Any]) -> NamedPatterns:
    return NamedPatterns({name: whole_words(entry["words"]) for name, entry in entries.items()})


def read_matching(path: Path) -> Matching:
    """Raises UsageError for a file that does not fit."""
    try:
        matching = Matching(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        matching.covered(frozenset(matching.covers))
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError, re.error) as error:
        raise UsageError(f"{path} is not a file of matching rules: {error}") from None
    return matching
