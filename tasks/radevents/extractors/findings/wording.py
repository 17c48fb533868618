"""The lexicon of the findings extractor, ready for use.

Patterns are searched in a text's lower case, which is twice as quick as ignoring its case.
"""

import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from radevents.extractors.findings.mention_table import Vocabulary
from radevents.extractors.findings.spans import Sieve, Spans

CACHED_PHRASES = 50_000  # since reports repeat theirs
QUALITIES = ("composition", "severity", "acuity")
LONG_WORD = re.compile(r"[a-z]{4,}")


def lower(text: str) -> str:
    """The lower case, with the same offsets. Only a dotted capital I would become two characters."""
    return text.lower() if text.isascii() else text.replace("\u0130", "I").lower()


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.X)


class Wording:
    """Says what some words tell of a finding. `words` is the events extractor's list of clinical words."""

    def __init__(self, source: Mapping[str, Any], words: Mapping[str, str]) -> None:
        self.concepts = {name: frozenset(listed.split()) for name, listed in source["concepts"].items()}
        self.kinds = {kind: frozenset(concepts.split()) for kind, concepts in source["kinds"].items()}
        self._kind_bits: dict[str | None, int] = {}
        for bit, concepts in enumerate(self.kinds.values()):
            self._kind_bits |= {concept: self.kinds_of(concept) | 1 << bit for concept in concepts}
        self.category_organs, self.labels = source["category_organs"], source["labels"]
        self.words = {name: frozenset(listed.split()) for name, listed in words.items()}
        self._tables = {
            table: [(name, _compile(pattern)) for name, pattern in source[table].items()]
            for table in (*QUALITIES, "abnormal")
        }
        self._widths = [(_compile(pattern), *limit) for pattern, limit in source["too_wide"].items()]

        patterns, labels = dict(source["wording"]), "|".join(self.labels)
        self.between_items = [_compile(pattern) for pattern in patterns.pop("between_items")]
        patterns |= {table: "|".join(source[table].values()) for table in self._tables}
        patterns |= {"label": rf"\b(?:{labels})s?\b", "title": rf"\b((?:{labels})s?)\W*$"}
        patterns["numbered_label"] = rf"\b({labels})\b{patterns['item_number']}"
        patterns["too_wide"] = "|".join(source["too_wide"])
        self.patterns = {name: _compile(pattern) for name, pattern in patterns.items()}
        # The look-ahead spares the alternatives all places but the starts of words and punctuation.
        introductions = "|".join(f"(?:{pattern})(?P<{name}>)" for name, pattern in source["introductions"].items())
        self._introductions = _compile(rf"(?!\s|\B\w)(?:{introductions})")

        self.sieve, cached = lru_cache(self._sieve), lru_cache(CACHED_PHRASES)
        self.quality, self.introduction = cached(self._quality), cached(self._introduction)
        self.is_plural, self.is_extent = cached(partial(self.says, "plural")), cached(partial(self.says, "extent"))
        self.names_a_finding, self.place_stems = cached(self._names_a_finding), cached(self._place_stems)

    def kinds_of(self, concept: str | None) -> int:
        """A bit for each of the kinds that a concept is of."""
        return self._kind_bits.get(concept, 0)

    def says(self, name: str, text: str) -> bool:
        """Whether a pattern is found in a text."""
        return self.patterns[name].search(text.lower()) is not None

    def opens_with(self, name: str, text: str) -> bool:
        """Whether a text begins with a pattern."""
        return self.patterns[name].match(text.lower()) is not None

    def _sieve(self, *names: str) -> Sieve:
        return Sieve(*(self.patterns[name] for name in names))

    def is_said_in(self, name: str, spans: Spans) -> np.ndarray:
        """`says` for each of many texts."""
        is_said, search = self.sieve(name).passes(spans), self.patterns[name].search
        is_said[is_said] = [search(text.lower()) is not None for text in spans.take(is_said).texts()]
        return is_said

    def opens(self, name: str, spans: Spans) -> np.ndarray:
        """`opens_with` for each of many texts."""
        matches = map(self.patterns[name].match, map(str.lower, spans.texts()))
        return np.fromiter(map(bool, matches), bool, len(spans.starts))

    def first_of(self, table: str, text: str) -> str | None:
        """The name of the first pattern of a table that is found in a text in lower case."""
        for name, pattern in self._tables[table]:
            if pattern.search(text):
                return name
        return None

    def _quality(self, name: str, text: str) -> str | None:
        """The composition, severity or acuity that a text states."""
        return self.first_of(name, self.affirmed(text.lower()))

    def quality_in(self, name: str, spans: Spans, vocabulary: Vocabulary) -> np.ndarray:
        """The code of the `quality` of each of many texts."""
        codes, may_state = np.zeros(len(spans.starts), np.int32), self.sieve(name).passes(spans)
        codes[may_state] = vocabulary.encode([self.quality(name, text) for text in spans.take(may_state).texts()])
        return codes

    def affirmed(self, text: str) -> str:
        """A text in lower case without the qualities that it denies."""
        return self.patterns["negated_quality"].sub(" ", text)

    def _names_a_finding(self, attr: str) -> bool:
        """Whether an attr with no concept is a finding all the same."""
        head = "".join(attr.lower().split()[-1:])
        return head in self.words["finding"] and not self.patterns["vague"].fullmatch(head)

    def names_anatomy(self, text: str) -> bool:
        """Whether a text holds any anatomical word."""
        return not self.words["anatomy"].isdisjoint(text.lower().split())

    def _place_stems(self, loc: str) -> frozenset[str]:
        """The stems of a place's anatomical words, which tell a canal from a foramen at one level."""
        return frozenset([word[:4] for word in LONG_WORD.findall(loc.lower()) if word in self.words["anatomy"]])

    def concept_of(self, label: str) -> str:
        """The concept of a word of [labels], in the singular or the plural."""
        return self.labels.get(lower(label)) or self.labels[lower(label).removesuffix("s")]

    def too_wide(self, before: str, size_mm: float) -> str | None:
        """The concept of an organ that is abnormal by its size alone, from the lower-case words before that size."""
        for pattern, least, concept in self._widths:
            if pattern.search(before):
                return concept if size_mm >= least else None
        return None

    def is_brought_in(self, before: str, attr: str | None) -> bool:
        """Whether a size is that of something new, and not of an organ as in "the kidney is echogenic at 9 cm"."""
        return self.says("lesion_noun", f"{before} {attr or ''}") or self.says("article", before[-40:])

    def may_be_measured_finding(self, attr: str) -> bool:
        """Whether a measured word with no concept can be a finding, as a needle or a diameter cannot."""
        head = "".join(attr.lower().split()[-1:])
        return (
            head.isalpha() and len(head) > 3 and head not in self.words["aspect"] and not self.says("no_finding", head)
        )

    def is_measured_finding(self, attr: str, before: str) -> bool:
        """Whether such a word is a finding here. A part of the body is not, unless "there is" one."""
        return self.may_be_measured_finding(attr) and (
            attr.split()[-1].lower() not in self.words["anatomy"] or self.says("there_is", before)
        )

    def _introduction(self, text: str) -> str:
        """How the words before a mention bring it in, as a key of [introductions]. Articles count only when alone."""
        names = [match.lastgroup or "" for match in self._introductions.finditer(text.lower())]
        if len(names) < 2:
            return names[0] if names else "none"
        if "another" in names:
            return "another"
        leading = [name for name in names if name in ("explains", "added")][-1:]
        if leading == ["added"] and names[-1] == "definite":
            return "definite"
        return (leading or [name for name in ("alternative", "hedged") if name in names] or names)[0]


def kind_rows(folder: Path) -> list[dict[str, Any]]:
    """The rows of the table `concept_kinds`, from the lexicon in a folder."""
    source = tomllib.loads((folder / "lexicon.toml").read_text(encoding="utf-8"))
    signs = source["concepts"]["signs"].split()
    return [
        {"concept": concept, "kind": kind, "is_sign": concept in signs}
        for kind, concepts in source["kinds"].items()
        for concept in concepts.split()
    ]
