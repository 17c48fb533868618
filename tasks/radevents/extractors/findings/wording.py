"""The lexicon of the findings extractor, ready for use."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

REMEMBERED = 50_000  # phrases, since reports repeat theirs


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.I | re.X)


class Wording:
    """Says what some words tell of a finding. `words` is the events extractor's list of clinical words."""

    def __init__(self, source: Mapping[str, Any], words: Mapping[str, str]) -> None:
        self.concepts = {name: frozenset(listed.split()) for name, listed in source["concepts"].items()}
        self.kinds: dict[str | None, set[str]] = defaultdict(set)
        for kind, concepts in source["kinds"].items():
            for concept in concepts.split():
                self.kinds[concept].add(kind)
        self.category_organs, self.labels = source["category_organs"], source["labels"]
        self.words = {name: frozenset(listed.split()) for name, listed in words.items()}
        self._tables = {
            table: {name: _compile(pattern) for name, pattern in source[table].items()}
            for table in ("composition", "severity", "acuity", "abnormal")
        }
        patterns = dict(source["wording"])
        self.between_items = [_compile(pattern) for pattern in patterns.pop("between_items")]
        self.patterns = {name: _compile(pattern) for name, pattern in patterns.items()}
        self.label = _compile(rf"\b({'|'.join(self.labels)})(?:e?s\b|\b(?:{patterns['item_number']})?)")
        self._introductions = _compile("|".join(f"(?P<{n}>{p})" for n, p in source["introductions"].items()))
        self.qualities = lru_cache(REMEMBERED)(self._qualities)
        self.described = lru_cache(REMEMBERED)(self._described)
        self.introduction = lru_cache(REMEMBERED)(self._introduction)

    def says(self, name: str, text: str) -> bool:
        """Whether a pattern of [wording] is found in a text."""
        return self.patterns[name].search(text) is not None

    def opens_with(self, name: str, text: str) -> bool:
        """Whether a text begins with a pattern of [wording]."""
        return self.patterns[name].match(text) is not None

    def first_of(self, table: str, text: str) -> str | None:
        """The name of the first pattern of a table that is found in a text."""
        return next((name for name, pattern in self._tables[table].items() if pattern.search(text)), None)

    def _qualities(self, text: str) -> tuple[str | None, str | None, str | None]:
        """The composition, severity and acuity that a text states."""
        text = self.patterns["negated_quality"].sub(" ", text)
        return self.first_of("composition", text), self.first_of("severity", text), self.first_of("acuity", text)

    def _described(self, val: str | None, attr: str | None) -> tuple[str | None, str | None, str | None, bool]:
        """An event's qualities, and whether it speaks of several things."""
        is_multiple = self.says("plural", attr or "") or self.says("several", val or "")
        return *self.qualities(f"{val or ''} {attr or ''}"), is_multiple

    def names_a_finding(self, attr: str | None, val: str | None) -> bool:
        """Whether an event with no concept is a finding all the same."""
        if self.says("normal", val or ""):
            return False
        if not attr:
            return self.first_of("abnormal", val or "") is not None
        head = attr.lower().split()[-1]
        return head in self.words["finding"] and not self.patterns["vague"].fullmatch(head)

    def may_be_a_thing(self, attr: str) -> bool:
        """False for a part of the body, an aspect such as "size", and an abbreviation such as "BPD"."""
        head = attr.split()[-1].lower()
        is_known = head in self.words["anatomy"] or head in self.words["aspect"] or self.says("no_thing", head)
        return head.isalpha() and len(head) > 3 and not is_known

    def _introduction(self, text: str) -> str:
        """How the words before a mention bring it in, as a key of [introductions]. Articles count only when alone."""
        names = [match.lastgroup for match in self._introductions.finditer(text)]
        if "another" in names:
            return "another"
        leading = [name for name in names if name in ("explains", "added")][-1:]
        if leading == ["added"] and names[-1] == "definite":
            return "definite"
        return next(
            filter(None, [*leading, *(name for name in ("alternative", "hedged") if name in names), *names]), "none"
        )


def kind_rows(folder: Path) -> list[dict[str, Any]]:
    """The rows of the table `concept_kinds`, from the lexicon in a folder."""
    source = tomllib.loads((folder / "lexicon.toml").read_text(encoding="utf-8"))
    signs = source["concepts"]["signs"].split()
    return [
        {"concept": concept, "kind": kind, "is_sign": concept in signs}
        for kind, concepts in source["kinds"].items()
        for concept in concepts.split()
    ]
