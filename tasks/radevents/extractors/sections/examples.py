"""Find the blocks of text that a site has given as examples, whatever their wrapping, case and punctuation."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from radevents.text.sentences import Sentences
from radevents.text.tokens import Shape, Tokens

# Real advice may repeat one line of a pasted table word for word, so a run of sentences must hold much of the block.
SMALLEST_SHARE, ENOUGH_WORDS = 0.5, 30


class Examples:
    """A run of sentences takes a block's role when each of them stands in the block."""

    def __init__(self, blocks: Mapping[str, Sequence[str]]) -> None:
        self.blocks = [(role, _words(Tokens([text]))) for role, texts in blocks.items() for text in texts]
        self.vocabulary = {word for _, words in self.blocks for word in words}

    def matches(self, tokens: Tokens, sentences: Sentences) -> Iterator[tuple[str, list[int]]]:
        """Each block's role, with the sentences that it covers."""
        if not self.blocks:
            return
        unknown = np.flatnonzero(~tokens.among(self.vocabulary) & (tokens.shapes != Shape.SYMBOL))
        which = np.flatnonzero(np.searchsorted(unknown, sentences.firsts) == np.searchsorted(unknown, sentences.ends))
        candidates = {at: _words(tokens, sentences.firsts[at], sentences.ends[at]) for at in which.tolist()}
        phrases = {at: f" {' '.join(words)} " for at, words in candidates.items()}
        reports = tokens.doc_index[sentences.firsts]
        for role, words in self.blocks:
            block, needed = f" {' '.join(words)} ", min(SMALLEST_SHARE * len(words), ENOUGH_WORDS)
            inside = [at for at, phrase in phrases.items() if phrase in block]
            for _, pairs in groupby(enumerate(inside), lambda pair: (pair[1] - pair[0], reports[pair[1]])):
                run = [at for _, at in pairs]
                if sum(len(candidates[at]) for at in run) > needed:
                    yield role, run


def _words(tokens: Tokens, first: int = 0, end: int | None = None) -> list[str]:
    ids = tokens.ids[first:end][tokens.shapes[first:end] != Shape.SYMBOL]
    return [tokens.lower[word] for word in ids.tolist()]
