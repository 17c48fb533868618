"""Find a phrase in every report's text, without reading the reports' files again.

The text is kept in memory as word numbers, which take a third of its size. A word keeps the white space after it, so a
report can be put together again exactly. A search marks the few words that can stand at each place of the phrase, and
then passes once over the numbers.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from radevents.web.warehouse import Warehouse

SPACES = " \t\n\v\f\r\N{NO-BREAK SPACE}"
LONGEST_PHRASE = 50  # in words, each of which takes one of 64 bits
BLOCK_REPORTS = 5000  # few enough that two bytes mostly number their distinct words


class Block(NamedTuple):
    """The text of some reports."""

    vocabulary: pa.Array
    words: np.ndarray  # places in the vocabulary
    starts: np.ndarray  # where each report's words start, and where the last one's end


def words_of(phrase: str) -> list[str]:
    """A phrase, cut where the index cuts a report."""
    return re.findall(f"[^{SPACES}]+", phrase)


class TextIndex:
    """The text of one published version. Reports go by their `number` in report_index."""

    def __init__(self, warehouse: "Warehouse") -> None:
        self._blocks, keys = [], []
        for batch in warehouse.batches("select report_key, coalesce(text, '') as text from reports", BLOCK_REPORTS):
            self._blocks.append(_as_block(batch["text"]))
            keys += batch["report_key"].to_pylist()
        indexed = warehouse.index.keys()
        numbers = pc.index_in(pa.array(keys, indexed.type), indexed).to_numpy()
        self._firsts = np.cumsum([0, *(len(block.starts) - 1 for block in self._blocks)])
        self._numbers, self._rows = np.split(numbers, self._firsts[1:-1]), np.argsort(numbers)
        # One list of the words as they are compared, so that a search looks at each only once.
        spellings = [pc.utf8_lower(pc.utf8_rtrim(block.vocabulary, SPACES)) for block in self._blocks]
        folded = pa.chunked_array(spellings, pa.large_string()).combine_chunks().dictionary_encode()
        self._folded = folded.dictionary
        self._folded_of = np.split(folded.indices.to_numpy(), np.cumsum([*map(len, spellings)])[:-1])
        self._first_sentences, self._spans = _sentence_spans(warehouse)
        self.holding(["prepared"], numbers[:0])  # compiles the loop

    def holding(self, phrase: Sequence[str], numbers: np.ndarray) -> np.ndarray:
        """Those of the reports whose text holds the phrase, in any letter case. It may start and end within a word."""
        is_match = np.zeros(len(self._rows), bool)
        is_match[numbers] = True
        places, last = self._places(pc.utf8_lower(pa.array(phrase)).to_pylist()), np.uint64(1 << len(phrase) - 1)
        for block, block_numbers, folded in zip(self._blocks, self._numbers, self._folded_of, strict=False):
            _keep_matches(block.words, block.starts, places[folded], last, block_numbers, is_match)
        return np.flatnonzero(is_match)

    def text(self, number: int) -> str:
        """One report's text."""
        row = self._rows[number]
        block_no = np.searchsorted(self._firsts, row, "right") - 1
        block, at = self._blocks[block_no], row - self._firsts[block_no]
        return "".join(block.vocabulary.take(block.words[block.starts[at] : block.starts[at + 1]]).to_pylist())

    def sentences(self, number: int) -> dict[int, str]:
        """One report's sentences, by their numbers. A copy that holds no text has none."""
        text, spans = self.text(number), self._spans[slice(*self._first_sentences[number : number + 2])].tolist()
        return {sentence_no: text[start:end] for sentence_no, (start, end) in enumerate(spans) if text[start:end]}

    def _places(self, phrase: Sequence[str]) -> np.ndarray:
        """For each word of the reports, a bit for each place in the phrase at which it can stand."""
        places = np.zeros(len(self._folded), np.uint64)
        for place, word in enumerate(phrase):
            tests = {0: pc.ends_with, len(phrase) - 1: pc.starts_with} if phrase[1:] else {0: pc.match_substring}
            fits = tests.get(place, pc.equal)(self._folded, word)
            places[pc.indices_nonzero(fits).to_numpy()] |= np.uint64(1 << place)
        return places


def _sentence_spans(warehouse: "Warehouse") -> tuple[np.ndarray, np.ndarray]:
    """For each report the row of its first sentence, and the rows: where each sentence starts and ends."""
    rows = warehouse.table(f"""
        select number, sentence_no, coalesce(start_char, 0), coalesce(end_char, 0)
        from {warehouse.index.whole("sentences")} join report_index using (report_key)
    """)
    numbers, sentence_nos, starts, ends = (column.to_numpy() for column in rows.columns)
    counts = np.zeros(warehouse.index.size + 1, sentence_nos.dtype)
    np.maximum.at(counts[1:], numbers, sentence_nos + 1)
    firsts = np.cumsum(counts)
    spans = np.zeros((firsts[-1], 2), np.int32)
    spans[firsts[numbers] + sentence_nos] = np.column_stack([starts, ends])
    return firsts, spans


def _as_block(texts: pa.Array) -> Block:
    texts = texts.cast(pa.large_string())
    _, offsets, content = texts.buffers()
    edges = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    cuts, starts = _cut_words(np.frombuffer(content, np.uint8), edges)
    words = pa.LargeStringArray.from_buffers(len(cuts) - 1, pa.py_buffer(cuts), content).dictionary_encode()
    kind = np.uint16 if len(words.dictionary) <= 2**16 else np.uint32
    return Block(words.dictionary, words.indices.to_numpy().astype(kind), starts)


@numba.njit(cache=True, nogil=True)
def _cut_words(content: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The byte at which each word starts, and the word at which each text starts. Words start after any of SPACES."""
    cuts, starts = np.empty((edges[-1] - edges[0]) // 2 + len(edges) + 1, np.int64), np.empty(len(edges), np.int64)
    count = 0
    for text in range(len(edges) - 1):
        starts[text], at, follows_space = count, edges[text], True
        while at < edges[text + 1]:
            byte = content[at]
            is_no_break = byte == 0xC2 and content[at + 1] == 0xA0
            is_space = byte == 32 or 9 <= byte <= 13 or is_no_break
            cuts[count] = at
            count += at == edges[text] or (follows_space and not is_space)
            at, follows_space = at + 1 + is_no_break, is_space
    cuts[count], starts[-1] = edges[-1], count
    return cuts[: count + 1], starts


@numba.njit(cache=True, nogil=True)
def _keep_matches(
    words: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    last: np.uint64,
    numbers: np.ndarray,
    is_match: np.ndarray,
) -> None:
    """Clear is_match for each report that lacks the phrase. This is the shift-and algorithm, over words."""
    is_possible, one = places.any(), np.uint64(1)
    for report, number in enumerate(numbers):
        reached = np.uint64(0)
        if is_match[number] and is_possible:
            for word in words[starts[report] : starts[report + 1]]:
                reached = (reached << one | one) & places[word]
                if reached & last:
                    break
        is_match[number] = reached & last != 0
