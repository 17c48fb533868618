"""The lexicon of the findings extractor, ready for use."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

REMEMBERED = 50_000  # phrases, since reports repeat theirs


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.I | re.X)


def _either(one: str | None, other: str | None) -> str | None:
    return one or other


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
        self.label = _compile(rf"\b(?:{'|'.join(self.labels)})s?\b")
        self.title = _compile(rf"\b((?:{'|'.join(self.labels)})s?)\W*$")
        self._widths = [(_compile(pattern), *limit) for pattern, limit in source["too_wide"].items()]
        self.numbered_label = _compile(rf"\b({'|'.join(self.labels)})\b{patterns['item_number']}")
        qualities = (pattern for table in ("composition", "severity", "acuity") for pattern in source[table].values())
        self._any_quality = re.compile("|".join(qualities), re.X)
        self.is_on_both_sides = lru_cache(REMEMBERED)(partial(self.says, "both_sides"))
        self._is_plural = lru_cache(REMEMBERED)(partial(self.says, "plural"))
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
        if not self._any_quality.search(text.lower()):
            return None, None, None
        text = self.affirmed(text)
        return self.first_of("composition", text), self.first_of("severity", text), self.first_of("acuity", text)

    def _described(self, val: str | None, attr: str | None) -> tuple[str | None, str | None, str | None, bool]:
        """An event's qualities, and whether it speaks of several things."""
        is_multiple = self._is_plural(attr or "") or self.says("several", val or "")
        return *map(_either, self.qualities(val or ""), self.qualities(attr or "")), is_multiple  # type: ignore[return-value]

    def names_a_finding(self, attr: str | None, val: str | None) -> bool:
        """Whether an event with no concept is a finding all the same."""
        if self.says("normal", val or ""):
            return False
        if not attr:
            return self.first_of("abnormal", val or "") is not None
        head = attr.lower().split()[-1]
        return head in self.words["finding"] and not self.patterns["vague"].fullmatch(head)

    def are_alike(self, concept: str | None, other: str | None) -> bool:
        """Whether two concepts are signs of one kind, such as a mass and a lesion."""
        return self.concepts["signs"].issuperset((concept, other)) and not self.kinds[concept].isdisjoint(
            self.kinds[other]
        )

    def names_anatomy(self, text: str | None) -> bool:
        """Whether a text holds any anatomical word."""
        return not self.words["anatomy"].isdisjoint((text or "").lower().split())

    def is_finding_by_itself(self, attr: str | None) -> bool:
        """False for a word, such as "fluid" or "density", that may as well name a feature of another finding."""
        return not attr or not self.says("feature", attr)

    def concept_of(self, label: str) -> str:
        """The concept of a word of [labels], in the singular or the plural."""
        return self.labels.get(label.lower()) or self.labels[label.lower().removesuffix("s")]

    def too_wide(self, before: str, size_mm: float) -> str | None:
        """The concept of an organ that is abnormal by its size alone, from the words before that size."""
        limits = ((least, concept) for pattern, least, concept in self._widths if pattern.search(before))
        least, concept = next(limits, (0, None))
        return concept if size_mm >= least else None

    def affirmed(self, text: str) -> str:
        """A text without the qualities that it denies."""
        return self.patterns["negated_quality"].sub(" ", text)

    def is_brought_in(self, before: str, attr: str | None) -> bool:
        """Whether a size is that of something new, and not of an organ as in "the kidney is echogenic at 9 cm"."""
        return self.says("lesion_noun", f"{before} {attr or ''}") or self.says("article", before[-40:])

    def may_be_a_thing(self, attr: str, before: str) -> bool:
        """Whether a measured word with no concept is a finding. A part of the body is not, unless "there is" one."""
        head = attr.split()[-1].lower()
        if not head.isalpha() or len(head) <= 3 or head in self.words["aspect"] or self.says("no_thing", head):
            return False
        return head not in self.words["anatomy"] or self.says("there_is", before)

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
