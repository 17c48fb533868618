"""Name an event's concept from its words, and find listed terms in running text. concepts.toml has the rules."""

import re
from collections import defaultdict
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events.lexicons import Lexicons
from radevents.extractors.events.spelling import Spelling
from radevents.extractors.events.terms import Term, Terms
from radevents.extractors.events.vocabulary import read_terms
from radevents.learn.ranges import of_next, of_previous
from radevents.learn.word_tables import WordTable
from radevents.text.lexicon import Lexicon, read_toml
from radevents.text.tokens import Shape, Tokens

# A token, or several with no space or mark between them, as in "t2".
WORD = re.compile(r"[^\W_]+(?:(?:'|(?<=\d)[.,](?=\d))[^\W_]+)*")
SHORTEST_COMPOUND_HEAD = 5
NO_TERM = -1  # the code of a word that is spelt right and stands in no term


class Concepts:
    """The shipped vocabulary and a site's terms, with the spelling that their words call for."""

    def __init__(self, folder: Path, lexicons: Lexicons) -> None:
        lexicon, anatomy = lexicons.source, lexicons.words["anatomy"]
        shipped, site = (read_terms(folder / name) for name in ("concepts.toml", "terms.toml"))
        self.endings = {language: part["endings"] for language, part in lexicon["inflection"].items()}
        synonyms = {**shipped["synonyms"], **site.get("synonyms", {})}
        self.canonical = {other: word for word, others in synonyms.items() for other in others.split()}
        self.names = [None, *dict.fromkeys([*site["concepts"], *shipped["concepts"]])]  # a concept is a place here
        number_of = {name: number for number, name in enumerate(self.names)}
        ranked = []
        for is_shipped, source in enumerate((site, shipped)):
            for number, (name, kinds) in enumerate(source["concepts"].items()):
                for kind in ("chest", "en"):
                    for term in kinds.get(kind, "").split():
                        words = frozenset(self.canonical.get(word, word) for word in _words_in(term))
                        rank = (-len(words), is_shipped, kind != "chest", number)
                        ranked.append((rank, Term(words, kind == "chest", number_of[name])))
        terms = [term for _, term in sorted(ranked, key=itemgetter(0))]
        for word in [*(word for _, term in ranked for word in sorted(term.words)), *self.canonical]:
            self.canonical.setdefault(word, word)
        vocabulary = [*self.canonical, *lexicons.vocabulary]
        self.spelling = Spelling(read_toml(folder / "spelling.toml"), vocabulary, lexicons.known_words)
        for word in list(self.canonical):
            for form in self._inflect(word, "en"):
                self.canonical.setdefault(form, self.canonical[word])
        exceptions: dict[int, frozenset[str]] = defaultdict(frozenset)
        for exception in shipped["exceptions"]:
            for name in exception["concepts"].split():
                exceptions[number_of.get(name, 0)] |= self._words(exception["words"])
        self.terms = Terms(
            terms,
            exceptions,
            anatomy=self._words(anatomy),
            chest=self._words(lexicon["places"]["chest"]),
            empty_heads=self._words(shipped["heads"]["empty"]),
            degrees=self._words(lexicons.words["degree"]),
        )
        codes = self.terms.codes
        self._codes = codes | {word: codes.get(form, NO_TERM) for word, form in self.canonical.items()}
        self._code_table = WordTable(self._codes)
        self.own_english = Lexicon(self._listed([site], "en"))
        swedish = self._listed([site, shipped], "sv")
        self.swedish = Lexicon(swedish)
        self._swedish_concepts = np.array([0, *(number_of[name] for name in swedish)])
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

    def _words(self, text: str) -> frozenset[str]:
        """The words of a list, each in the form that terms are matched in."""
        spelt = (word if word in self.canonical else self.spelling.plain(word) for word in _words_in(text))
        return frozenset(self.canonical.get(word, word) for word in spelt)

    def codes_of(self, written: Tokens, plain: Tokens) -> np.ndarray:
        """For each token its word's code in `terms`, or 0. A word is matched as written, else in plain spelling."""
        words, of_words = written.lower, self._code_table.of(written.lower)
        of_words = np.where(of_words != 0, of_words, self._code_table.of(plain.lower))
        for possessive in [number for number, word in enumerate(words) if "'" in word]:
            of_words[possessive] = self._code(words[possessive].removesuffix("'s"))
        codes = of_words.take(written.ids)
        is_word = written.shapes != Shape.SYMBOL.value
        goes_on = is_word & of_previous(is_word) & (written.gaps == 0)
        is_followed = of_next(goes_on)
        firsts, ends = (is_followed & ~goes_on).nonzero()[0], (goes_on & ~is_followed).nonzero()[0] + 1
        runs = zip(firsts.tolist(), ends.tolist(), strict=True)
        codes[goes_on] = 0
        codes[firsts] = [self._code("".join([words[n] for n in written.ids[a:b].tolist()])) for a, b in runs]
        return np.maximum(codes, 0)

    def _code(self, word: str) -> int:
        return self._codes.get(word) or self._codes.get(self.spelling.plain(word), 0)

    def find_swedish(self, tokens: Tokens, breaks: np.ndarray) -> tuple[Ranges, np.ndarray]:
        """Listed terms and their concepts. A compound ("höftfraktur") is a kind of its last part."""
        classes, lengths = self.swedish.find(tokens, breaks)
        tails = ((word[cut:] for cut in range(2, len(word) - SHORTEST_COMPOUND_HEAD + 1)) for word in tokens.lower)
        compounds = [
            next((self.compound_heads[t] for t in endings if t in self.compound_heads), 0) for endings in tails
        ]
        loose = np.where(classes == 0, np.array(compounds, np.int32)[tokens.ids], 0)
        firsts = np.flatnonzero(lengths + loose)
        return Ranges(firsts, firsts + np.maximum(lengths[firsts], 1)), self._swedish_concepts[
            (classes + loose)[firsts]
        ]


def _words_in(text: str) -> list[str]:
    return [word.removesuffix("'s") for word in WORD.findall(text.lower().replace("\u2019", "'"))]
