"""What kind of word each token is, by the lists and by its letter case."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radevents.learn.tagger import Column
from radevents.text.lexicon import Lexicon, read_toml
from radevents.text.tokens import Gap, Shape, Tokens

LOWER_WORD = re.compile(r"(?<![\w|])[a-zåäö]{2,}\b")
ABBREVIATION = re.compile(r"(?<![\w|])(?<!at )(?<!from )[A-Z]{1,5}\b")
MAY_HOLD_NAMES = re.compile(r"\b(?:dr|mrs?)\.? [a-z]+|<administrative>.*?</>", re.S | re.I)
ANY_CASE = {"title": "T", "degree": "D", "named_thing": "E", "at": "a", "from": "i", "joiner": "&", "telling": "v"}
CAPITALISED = {"unit": "U", "saint": "Z", "street": "R", "month": "M"}
PHRASES = {"": "", "hospital": "H", "town": "P", "state": "S"}


class WordFeatures(NamedTuple):
    """What the patterns and the tagger see of each token."""

    letters: np.ndarray  # for each token, its letter in patterns.toml's sequences
    columns: dict[str, Column]


def learn_ordinary_words(folder: Path, paths: Iterable[Path]) -> None:
    """Store the words that the starter reports write in lower case, and the abbreviations that they use."""
    text = "\n".join(MAY_HOLD_NAMES.sub("", path.read_text(encoding="utf-8")) for path in paths)
    for name, form in (("ordinary", LOWER_WORD), ("abbreviations", ABBREVIATION)):
        (folder / f"{name}.json").write_text(json.dumps(sorted(set(form.findall(text)))), encoding="utf-8")


class Words:
    """The word lists of a model's folder: names, places, cues, months and ordinary words."""

    def __init__(self, folder: Path) -> None:
        lexicon, names = read_toml(folder / "lexicon.toml"), read_toml(folder / "names.toml")["words"]
        self.lists = {
            name: frozenset(words.split()) for name, words in {**names, **lexicon["cues"], **lexicon["lists"]}.items()
        }
        self.months = {language: listed.split() for language, listed in lexicon["months"].items()}
        self.weekdays = [listed.split() for listed in lexicon["weekdays"].values()]
        self.spellings: dict[str, list[str]] = lexicon["spellings"]
        self.ordinary = frozenset(json.loads((folder / "ordinary.json").read_text(encoding="utf-8")))
        self.ordinary |= self.lists["ordinary"] | self.lists["ordinary_sv"]
        self.abbreviations = frozenset(json.loads((folder / "abbreviations.json").read_text(encoding="utf-8")))
        self.cue_of = {word: cue for cue in reversed(lexicon["cues"]) for word in self.lists[cue]}
        self.phrases = Lexicon(
            {"hospital": lexicon["lists"]["hospitals"], "town": names["town"], "state": names["state"]}
        )
        self.on_request = Lexicon(lexicon["on_request"])
        self.endings = tuple(self.lists["swedish_place_endings"])
        self.town_endings = tuple(self.lists["swedish_town_endings"])

    def read(self, tokens: Tokens) -> WordFeatures:
        """The features of each token."""
        of_word = np.array(
            [ord(self._letter(*pair)) for pair in zip(tokens.words, tokens.lower, strict=True)], np.uint8
        )
        letters, (phrases, lengths) = of_word[tokens.ids], self.phrases.find(tokens)
        # One word that is also an ordinary one, such as Reading, is no town by itself.
        is_weak = (lengths == 1) & (np.isin(letters, list(b"OBWGEURTMDaiZ")) | (tokens.shapes == Shape.UPPER))
        is_weak &= (phrases != 1) | (letters != ord("A"))
        is_listed = (phrases > 0) & ~is_weak & (tokens.shapes != Shape.LOWER)
        letters[is_listed] = np.array([ord(PHRASES[name] or "x") for name in self.phrases.names])[phrases[is_listed]]
        opens = (tokens.gaps >= Gap.LINE) | np.roll(tokens.where({".", ":", "?", "!"}.__contains__), 1)
        columns = {
            "word": Column(tokens.ids, lambda n: [tokens.forms[n]], (-2, -1, 0, 1, 2)),
            "spelling": Column(tokens.ids, lambda n: self._spelling(tokens.words[n], tokens.lower[n]), (-1, 0, 1)),
            "letter": Column(letters, offsets=(-2, -1, 0, 1, 2)),
            "opening": Column(letters.astype(np.int64) * 2 + opens),
            "phrase": Column(phrases * 5 + tokens.shapes),
            "joined": Column((tokens.gaps == Gap.NONE) * 5 + tokens.shapes, offsets=(0, 1)),
        }
        return WordFeatures(letters, columns)

    def _letter(self, word: str, lower: str) -> str:
        stem = lower.removesuffix("'s")
        cue, is_upper = self.cue_of.get(stem), len(word) > 1 and word[: len(stem)].isupper()
        if not word[0].isalpha():
            return ("5" if len(word) == 5 else "n") if word.isdigit() else word if word in ".,-&" else "x"
        if len(stem) == 1 and word[0].isupper():
            return "I"
        if cue in ANY_CASE and not (stem in ("mr", "ms", "miss", "doctor", "syster") and not word.istitle()):
            return ANY_CASE[cue]
        if not word[0].isupper():
            return "u" if cue == "unit" else "x" if stem in self.ordinary or cue else "c"
        if cue in CAPITALISED and (not is_upper or stem not in self.ordinary):
            return CAPITALISED[cue]
        listed = "G" if stem in self.lists["given"] else "F" if stem in self.lists["family"] else None
        if stem in self.ordinary:
            return "W" if is_upper else "B" if listed else "O"
        if is_upper:
            return "N" if listed and len(stem) > 3 else "A"
        return listed or ("P" if stem[2:].endswith(self.town_endings) else "C")

    def _spelling(self, word: str, lower: str) -> list[str]:
        if not word[0].isalpha():
            return [f"digits {min(len(word), 7)}" if word.isdigit() else "other"]
        stem = lower.removesuffix("'s")
        features = [name for name in ("given", "family", "eponym") if stem in self.lists[name]]
        features += [self.cue_of.get(stem, "no cue"), "ordinary" if stem in self.ordinary else f"-{stem[-3:]}"]
        return [*features, "place ending"] if stem.endswith(self.endings) else features
