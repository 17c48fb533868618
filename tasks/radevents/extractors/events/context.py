"""What a report's layout says of a sentence: the header above it, the lead-in of its list, and a field's answer."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events.lexicons import Lexicons
from radevents.extractors.events.rules import LAYOUT_CONDITIONS
from radevents.learn.ranges import group_index, spread

BIT = {name: 1 << n for n, name in enumerate(LAYOUT_CONDITIONS)}
ANSWERED = BIT["answered_yes"] | BIT["answered_no"]


class Context(NamedTuple):
    """For each sentence."""

    bits: np.ndarray  # a BIT for each condition that holds
    value_firsts: np.ndarray  # the token at which a field's value starts, since its answer is of what stands before

    @classmethod
    def plain(cls, sentences: int) -> Self:
        """Of sentences that stand by themselves."""
        return cls(np.zeros(sentences, np.int64), np.zeros(sentences, np.int64))

    @classmethod
    def read(cls, batch: Batch, lexicons: Lexicons) -> Self:
        """Of all the batch's sentences."""
        context = cls.plain(len(batch.sentences.firsts))
        context.bits[:] = _under_headers(batch, lexicons.source["headings"])
        return context

    def take(self, sentences: np.ndarray) -> "Context":
        """Of some of the sentences."""
        return Context(self.bits[sentences], self.value_firsts[sentences])

    def bits_at(self, sentences: np.ndarray, mentions: Ranges) -> np.ndarray:
        """For mentions in these sentences, the bits that hold of them."""
        bits, value_firsts = (np.append(column, 0)[sentences] for column in self)
        return np.where(mentions.firsts < value_firsts, bits, bits & ~ANSWERED)

    @staticmethod
    def conditions(bits: np.ndarray) -> dict[str, np.ndarray]:
        """The bits by name."""
        return {name: bits & bit > 0 for name, bit in BIT.items()}


def _under_headers(batch: Batch, words: Mapping[str, str]) -> np.ndarray:
    sections, firsts = batch.tables["sections"], batch.sentences.firsts
    bits, is_history = np.zeros(len(firsts), np.int64), pc.equal(sections["section"], "history")
    if not pc.any(is_history).as_py() or not len(firsts):
        return bits
    histories = batch.ranges_of(sections.filter(is_history))
    first, end = np.searchsorted(firsts, histories.firsts), np.searchsorted(firsts, histories.ends)
    header_ends = np.minimum(np.append(firsts, len(batch.tokens))[first], histories.ends)
    meanings = {"past": BIT["under_history"], "family": BIT["under_history"] | BIT["under_family_history"]}
    bits_of = {word: meaning for name, meaning in meanings.items() for word in words[name].split()}
    positions, bounds = spread(histories.firsts, header_ends)
    headers = np.zeros(len(first), np.int64)
    np.bitwise_or.at(headers, group_index(bounds), batch.tokens.look_up(bits_of)[positions])
    sentences, bounds = spread(first, end)
    bits[sentences] = headers[group_index(bounds)]
    return bits
