"""What a header such as FAMILY HISTORY says of all the sentences under it."""

from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.learn.ranges import group_index, spread

PAST, FAMILY = 1, 2


def read_headings(batch: Batch, words: Mapping[str, str]) -> np.ndarray:
    """For each sentence PAST, FAMILY or 0."""
    sections, firsts = batch.tables["sections"], batch.sentences.firsts
    found, is_history = np.zeros(len(firsts), np.int64), pc.equal(sections["section"], "history")
    if not pc.any(is_history).as_py() or not len(firsts):
        return found
    histories = batch.ranges_of(sections.filter(is_history))
    first, end = np.searchsorted(firsts, histories.firsts), np.searchsorted(firsts, histories.ends)
    header_ends = np.minimum(np.append(firsts, len(batch.tokens))[first], histories.ends)
    kinds = {word: kind for kind, name in ((PAST, "past"), (FAMILY, "family")) for word in words[name].split()}
    positions, bounds = spread(histories.firsts, header_ends)
    said = np.zeros(len(first), np.int64)
    np.maximum.at(said, group_index(bounds), batch.tokens.look_up(kinds)[positions])
    sentences, bounds = spread(first, end)
    found[sentences] = said[group_index(bounds)]
    return found
