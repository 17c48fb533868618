"""Name an event's concept from its words, and find listed terms in running text. concepts.toml has the rules."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events.lexicons import Lexicons
from radevents.extractors.events.spelling import Spelling
from radevents.extractors.events.vocabulary import read_terms
from radevents.text.lexicon import Lexicon, read_toml
from radevents.text.tokens import Tokens

WORD = re.compile(r"[^\W_]+")
SHORTEST_COMPOUND_HEAD = 5

Words = frozenset[str]


class Term(NamedTuple):
    """One way to name a concept. Terms sort with the best first."""

    rank: tuple[int, ...]
    words: Words
    is_chest: bool  # whether it holds only in the chest
    concept: str


class Concepts:
    """The shipped vocabulary and a site's terms, with the spelling that their words call for."""

    def __init__(self, folder: Path, lexicons: Lexicons) -> None:
        lexicon, anatomy = lexicons.source, lexicons.words["anatomy"]
        shipped, site = (read_terms(folder / name) for name in ("concepts.toml", "terms.toml"))
        self.endings = {language: part["endings"] for language, part in lexicon["inflection"].items()}
        synonyms = {**shipped["synonyms"], **site.get("synonyms", {})}
        self.canonical = {other: word for word, others in synonyms.items() for other in others.split()}
        self.terms: dict[str, list[Term]] = defaultdict(list)  # by each of their words, the best first
        for is_shipped, source in enumerate((site, shipped)):
            for number, (name, kinds) in enumerate(source["concepts"].items()):
                for kind in ("chest", "en"):
                    for term in kinds.get(kind, "").split():
                        words = frozenset(self.canonical.get(word, word) for word in WORD.findall(term.lower()))
                        for word in words:
                            rank = (-len(words), is_shipped, kind != "chest", number)
                            self.terms[word].append(Term(rank, words, kind == "chest", name))
        for terms in self.terms.values():
            terms.sort()
        for word in [*self.terms, *self.canonical]:
            self.canonical.setdefault(word, word)
        self.spelling = Spelling(read_toml(folder / "spelling.toml"), [*self.canonical, *lexicons.vocabulary])
        for word in list(self.canonical):
            for form in self._inflect(word, "en"):
                self.canonical.setdefault(form, self.canonical[word])
        self.anatomy = self.words(anatomy)
        self.outside_chest = self.anatomy - self.words(lexicon["places"]["chest"])
        self.empty_heads = self.words(shipped["heads"]["empty"])
        self.degrees = self.words(lexicons.words["degree"])
        self.exceptions: dict[str, Words] = defaultdict(frozenset)
        for exception in shipped["exceptions"]:
            for name in exception["concepts"].split():
                self.exceptions[name] |= self.words(exception["words"])
        self.own_english = Lexicon(self._listed([site], "en"))
        swedish = self._listed([site, shipped], "sv")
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

    def words(self, text: str) -> Words:
        """The words of a text, each in the form that terms are matched in."""
        spelt = (word if word in self.canonical else self.spelling.plain(word) for word in WORD.findall(text.lower()))
        return frozenset(self.canonical.get(word, word) for word in spelt)

    def names(self, anchor: Words, value: Words, place: Words, is_neutral: bool, may_be_chest: bool) -> list[str]:
        """An event's concepts. A neutral anchor, such as an organ, can have one for each of its values."""
        is_chest = may_be_chest and self.outside_chest.isdisjoint(anchor | value | place)
        if is_neutral:
            head = anchor | value
        else:
            # Without its degree, or "a large area in the heart" would be a large heart.
            head = anchor if self.empty_heads.isdisjoint(anchor) else anchor | (value - self.degrees)
        names: list[str] = []
        while term := self._best_term(head, anchor | value | place, is_chest):
            names.append(term.concept)
            head = (head & value) - term.words if is_neutral else frozenset()
            value -= term.words - self.anatomy
        return list(dict.fromkeys(names))

    def _best_term(self, head: Words, words: Words, is_chest: bool) -> Term | None:
        """The term with most words that has one in the head, and all of them in the event."""
        best = None
        for word in head:
            for term in self.terms.get(word, ()):
                is_found = term.words <= words and (is_chest or not term.is_chest)
                if is_found and self.exceptions[term.concept].isdisjoint(words - term.words):
                    best = min(best or term, term)
                    break
        return best

    def find_swedish(self, tokens: Tokens, breaks: np.ndarray) -> tuple[Ranges, np.ndarray]:
        """Listed terms and their concepts. A compound ("höftfraktur") is a kind of its last part."""
        classes, lengths = self.swedish.find(tokens, breaks)
        tails = ((word[cut:] for cut in range(2, len(word) - SHORTEST_COMPOUND_HEAD + 1)) for word in tokens.lower)
        compounds = [
            next((self.compound_heads[t] for t in endings if t in self.compound_heads), 0) for endings in tails
        ]
        loose = np.where(classes == 0, np.array(compounds, np.int32)[tokens.ids], 0)
        firsts = np.flatnonzero(lengths + loose)
        return Ranges(firsts, firsts + np.maximum(lengths[firsts], 1)), (classes + loose)[firsts]
