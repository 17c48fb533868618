"""The word lists of a model's folder, ready for use."""

from functools import lru_cache
from pathlib import Path

from radevents.extractors.events import LANGUAGES
from radevents.extractors.events.scopes import Cues
from radevents.text.lexicon import Lexicon, read_toml

UNKNOWN = 1  # the class of a word that is in no list and has no telling ending


class Lexicons:
    """From lexicon.toml, words.toml and the cues of each language."""

    def __init__(self, folder: Path) -> None:
        self.source = source = read_toml(folder / "lexicon.toml")
        self.words = read_toml(folder / "words.toml")["words"]
        self.cues = {language: Cues(read_toml(folder / f"cues_{language}.toml")) for language in LANGUAGES}
        self.phrases = Lexicon({**source["phrases"], **self.cues["en"].phrases["certainty"]}, spans_stops=True)
        self.coordinators = source["coordinators"]
        self.change_names = ["", *source["change_words"]]
        self.change_words = {
            w: n for n, listed in enumerate(source["change_words"].values(), 1) for w in listed.split()
        }
        self.marks = {word: 1 << bit for bit, listed in enumerate(source["marks"].values()) for word in listed.split()}
        classes = {**source["grammar"], **self.words}
        self.class_names = list(dict.fromkeys(["", "unknown", *classes, *source["guesses"]]))
        number_of = self.class_names.index
        self._classes = {word: number_of(name) for name in reversed(classes) for word in classes[name].split()}
        self._guesses = [(number_of(name), tuple(endings.split())) for name, endings in source["guesses"].items()]
        self.class_of = lru_cache(maxsize=1 << 17)(self._class_of)

    @property
    def vocabulary(self) -> list[str]:
        """Every English word that a list names."""
        return [*self._classes, *self.change_words, *self.cues["en"].vocabulary]

    def _class_of(self, word: str) -> int:
        listed = self._classes.get(word) or self._classes.get(word.removesuffix("s"))
        return listed or next((number for number, endings in self._guesses if word.endswith(endings)), UNKNOWN)
