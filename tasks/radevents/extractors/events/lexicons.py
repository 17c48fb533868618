"""The word lists of a model's folder, ready for use."""

import json
from functools import lru_cache
from pathlib import Path

import numpy as np

from radevents.extractors.events import LANGUAGES
from radevents.extractors.events.scopes import Cues
from radevents.learn.word_tables import Words, WordTable
from radevents.text.lexicon import Lexicon, read_toml
from radevents.text.tokens import Tokens
from radevents.text.trees import COORDINATIONS

KNOWN_WORDS = "known_words.json"
UNKNOWN = 1  # the class of a word that is in no list and has no telling ending


class Lexicons:
    """From lexicon.toml, words.toml and the cues of each language."""

    def __init__(self, folder: Path) -> None:
        self.source = source = read_toml(folder / "lexicon.toml")
        self.words = read_toml(folder / "words.toml")["words"]
        self.cues = {language: Cues(read_toml(folder / f"cues_{language}.toml")) for language in LANGUAGES}
        self.phrases = Lexicon({**source["phrases"], **self.cues["en"].phrases["certainty"]}, spans_stops=True)
        self.coordinators = WordTable(
            {
                word: COORDINATIONS.index(name)
                for name, words in source["coordinators"].items()
                for word in words.split()
            }
        )
        self.change_names = Words(["", *source["change_words"]])
        self._change_words = {w: n for n, words in enumerate(source["change_words"].values(), 1) for w in words.split()}
        self.change_words = WordTable(self._change_words)
        self.marks = WordTable({w: 1 << n for n, words in enumerate(source["marks"].values()) for w in words.split()})
        classes = {**source["grammar"], **self.words}
        self.class_names = Words(dict.fromkeys(["", "unknown", *classes, *source["guesses"]]))
        number_of = self.class_names.index
        self._classes = {word: number_of(name) for name in reversed(classes) for word in classes[name].split()}
        # The words of the starter labels that are spelt right, with the classes that training worked out for them.
        path = folder / KNOWN_WORDS
        self.known_words: dict[str, int] = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        plurals = {f"{word}s": number for word, number in self._classes.items()}
        self._listed_classes = WordTable(self.known_words | plurals | self._classes)
        self._guesses = [(number_of(name), tuple(endings.split())) for name, endings in source["guesses"].items()]
        self._guess = lru_cache(maxsize=1 << 17)(self._guess_class)

    @property
    def vocabulary(self) -> list[str]:
        """Every English word that a list names."""
        return [*self._classes, *self._change_words, *self.cues["en"].vocabulary]

    def classes_of(self, tokens: Tokens) -> np.ndarray:
        """For each token, a place in class_names."""
        classes, forms = self._listed_classes.of(tokens.forms).astype(np.int64), tokens.forms
        unlisted = (classes == 0).nonzero()[0]
        classes[unlisted] = [self._guess(forms[word]) for word in unlisted.tolist()]
        return classes.take(tokens.ids)

    def _guess_class(self, word: str) -> int:
        for number, endings in self._guesses:
            if word.endswith(endings):
                return number
        return UNKNOWN
