"""Name an event's concept, and find listed terms in running text."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events.lexicons import Lexicons
from radevents.extractors.events.spelling import Spelling
from radevents.extractors.events.vocabulary import read_terms
from radevents.text.lexicon import Lexicon, read_toml
from radevents.text.tokens import Tokens

WORD = re.compile(r"[^\W_]+")
SHORTEST_COMPOUND_HEAD = 5


class Concepts:
    """The shipped vocabulary and a site's terms, with the spelling that their words call for."""

    def __init__(self, folder: Path, lexicons: Lexicons) -> None:
        lexicon, anatomy = lexicons.source, lexicons.words["anatomy"]
        shipped, own = (read_terms(folder / name) for name in ("concepts.toml", "terms.toml"))
        self.endings = {language: part["endings"] for language, part in lexicon["inflection"].items()}
        synonyms = {**shipped["synonyms"], **own.get("synonyms", {})}
        self.canonical = {other: word for word, others in synonyms.items() for other in others.split()}
        # A word -> the terms that hold it, the best first: their words, whether only for the chest, and the concept.
        self.terms: dict[str, list[tuple[frozenset[str], bool, str]]] = defaultdict(list)
        entries = [
            (
                frozenset(self.canonical.get(w, w) for w in WORD.findall(term.lower())),
                kind == "chest",
                name,
                source is own,
            )
            for source in (own, shipped)
            for name, kinds in source["concepts"].items()
            for kind in ("chest", "en")
            for term in kinds.get(kind, "").split()
        ]
        self.ranks = {}
        for rank, (words, is_chest, name, _) in enumerate(
            sorted(entries, key=lambda e: (-len(e[0]), not e[3], not e[1]))
        ):
            self.ranks[words, is_chest, name] = rank
            for word in words:
                self.terms[word].append((words, is_chest, name))
        for word in [*self.terms, *self.canonical]:
            self.canonical.setdefault(word, word)
        self.spelling = Spelling(read_toml(folder / "spelling.toml"), [*self.canonical, *lexicons.vocabulary])
        for word in list(self.canonical):
            for form in self._inflect(word, "en"):
                self.canonical.setdefault(form, self.canonical[word])
        self.outside_chest = self.words(anatomy) - self.words(lexicon["places"]["chest"])
        self.own_english = Lexicon(self._listed([own], "en"))
        swedish = self._listed([own, shipped], "sv")
        self.swedish = Lexicon(swedish)
        self.compound_heads = {t: n for n, terms in enumerate(swedish.values(), 1) for t in terms.lower().split()}

    def _inflect(self, word: str, language: str) -> list[str]:
        endings = self.endings[language].items()
        return [word.removesuffix(old) + new for old, listed in endings if word.endswith(old) for new in listed.split()]

    def _listed(self, sources: list[dict[str, Any]], language: str) -> dict[str, str]:
        listed: dict[str, str] = defaultdict(str)
        for source in sources:
            for name, kinds in source["concepts"].items():
                for term in kinds.get(language, "").split():
                    listed[name] += " ".join(["", term, *self._inflect(term.lower(), language)])
        return listed

    def words(self, text: str) -> frozenset[str]:
        """The words of a text, each in the form that terms are matched in."""
        spelt = (word if word in self.canonical else self.spelling.plain(word) for word in WORD.findall(text.lower()))
        return frozenset(self.canonical.get(word, word) for word in spelt)

    def name(self, head: frozenset[str], around: frozenset[str], may_be_chest: bool) -> str | None:
        """The term with most words that has one in the head, and all of them in the event."""
        words, best = head | around, None
        is_chest = may_be_chest and self.outside_chest.isdisjoint(words)
        for word in head:
            for term in self.terms.get(word, ()):
                if term[0] <= words and (is_chest or not term[1]):
                    best = term if best is None or self.ranks[term] < self.ranks[best] else best
                    break
        return best[2] if best else None

    def find_swedish(self, tokens: Tokens, breaks: np.ndarray) -> tuple[Ranges, np.ndarray]:
        """Listed terms and their concepts. A compound ("höftfraktur") is a kind of its last part."""
        classes, lengths = self.swedish.find(tokens, breaks)
        tails = ((word[cut:] for cut in range(2, len(word) - SHORTEST_COMPOUND_HEAD + 1)) for word in tokens.lower)
        compounds = [next((self.compound_heads[t] for t in some if t in self.compound_heads), 0) for some in tails]
        loose = np.where(classes == 0, np.array(compounds, np.int32)[tokens.ids], 0)
        firsts = np.flatnonzero(lengths + loose)
        return Ranges(firsts, firsts + np.maximum(lengths[firsts], 1)), (classes + loose)[firsts]
