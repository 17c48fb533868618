"""Spell a passage's words in the base model's word pieces."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

PLACEHOLDER = re.compile(r"x{4,}")  # a de-identifier's, which the base model reads as a word to guess
MOST_PER_WORD = 6


class WordPieces:
    """The base model's tokenizer, for words that are already split and in lower case."""

    def __init__(self, path: Path) -> None:
        self.tokenizer = Tokenizer.from_file(path).compile()
        self.opening, self.closing, self.hidden, self.unknown = map(
            self.tokenizer.token_to_id, ("[CLS]", "[SEP]", "[MASK]", "[UNK]")
        )
        self.of_word = lru_cache(maxsize=50_000)(self._of_word)

    def of_passage(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The pieces' numbers, and the place at which each word starts, with that of the closing mark last."""
        spelt = list(map(self.of_word, words))
        pieces = [self.opening, *(piece for word in spelt for piece in word), self.closing]
        return np.array(pieces, np.int64), np.cumsum([1, *map(len, spelt)])

    def _of_word(self, word: str) -> Sequence[int | None]:
        if PLACEHOLDER.fullmatch(word):
            return [self.hidden]
        readable = word.encode(errors="ignore").decode()
        pieces = self.tokenizer.encode(readable, add_special_tokens=False, padding=None).ids
        return pieces[:MOST_PER_WORD] or [self.unknown]
