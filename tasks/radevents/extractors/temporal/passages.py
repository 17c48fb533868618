"""The sentences that are read, their words as numbers, and the events and times in them."""

from functools import cached_property
from typing import NamedTuple
from zlib import crc32

import numpy as np

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.sections import BOILERPLATE
from radevents.extractors.temporal import TYPES
from radevents.extractors.training_data import EvaluationBatch
from radevents.learn.ranges import group_index, spread
from radevents.learn.tagger import Column
from radevents.text.lexicon import Lexicon

HISTORY = ("history", "indication")
WORD_PARTS = slice(None), slice(-2, None), slice(-4, None), slice(5)


class Mentions(NamedTuple):
    """Events and times, in the order of the text."""

    spans: Ranges
    types: np.ndarray  # places in TYPES


def readable(batch: Batch) -> tuple[Ranges, np.ndarray]:
    """The sentences of English notes and histories but for boilerplate, and whether each is in a note."""
    doc_index = batch.report_of_sentence
    is_note = batch.reports_where("report_type", "note")[doc_index]
    is_history = batch.in_sections(*HISTORY)
    chosen = (is_note | is_history) & batch.reports_where("language", "en")[doc_index] & ~batch.has_role(*BOILERPLATE)
    return batch.sentences.take(chosen), is_note[chosen]


def gold_mentions(items: EvaluationBatch) -> tuple[Mentions, np.ndarray]:
    """The labels' own marks, and where those of each label start among them."""
    marks = [label.flat()[0] for label in items.labels]
    rows = [
        (o, m.start, m.end, TYPES.index(m.type))
        for o, marked in zip(items.doc_index, marks, strict=True)
        for m in marked
    ]
    doc_index, starts, ends, types = np.array(rows, np.int64).reshape(-1, 4).T
    spans = Ranges(*items.batch.tokens.covering(doc_index, starts, ends))
    return Mentions(spans, types), np.cumsum([0, *map(len, marks)])


class Passages:
    """A batch's tokens, each with its class in the lexicon."""

    def __init__(self, batch: Batch, lexicon: Lexicon) -> None:
        self.batch, self.tokens, self.names = batch, batch.tokens, lexicon.names
        self._lexicon = lexicon

    @cached_property
    def classes(self) -> np.ndarray:
        """For each token, its class as an index into `names`."""
        return self._lexicon.find(self.tokens)[0]

    def is_class(self, places: np.ndarray, *names: str) -> np.ndarray:
        """For each of some tokens, whether it is of one of these classes."""
        return np.array([name in names for name in self.names])[self.classes[places]]

    def codes(self, places: np.ndarray) -> np.ndarray:
        """For some tokens, numbers for their forms, endings, suffixes and stems, which are the same in every batch."""
        used, ids = np.unique(self.tokens.ids[places], return_inverse=True)
        forms = [self.tokens.forms[word] for word in used.tolist()]
        return np.array([[code_of(form[part]) for form in forms] for part in WORD_PARTS], np.int64)[:, ids]

    def columns(
        self, sentences: Ranges, times: Ranges, is_own: np.ndarray | None
    ) -> tuple[dict[str, Column], np.ndarray, np.ndarray]:
        """What the tagger sees, the tokens that it sees, and the bounds of the sentences among them.

        The words of a site's own sentences stand twice, so that its conventions can differ from the starter corpus's.
        """
        positions, bounds = spread(*sentences)
        forms, ids = self.tokens.forms, self.tokens.ids[positions]
        is_time = np.zeros(len(self.tokens), bool)
        is_time[spread(*times)[0]] = True
        columns = {
            "word": Column(ids, lambda n: (forms[n],), (-1, 0, 1)),
            "ending": Column(ids, lambda n: (forms[n][-2:], forms[n][-3:], forms[n][-4:], f"{forms[n][:4]}-")),
            "class": Column(self.classes[positions], lambda n: (self.names[n],), (-2, -1, 0, 1, 2)),
            "shape": Column(self.tokens.shapes[positions] * 2 + (positions == sentences.firsts[group_index(bounds)])),
            "time": Column(is_time[positions]),
        }
        if is_own is not None:
            site_ids = np.where(is_own[group_index(bounds)], ids + 1, 0)
            columns["own"] = Column(
                site_ids, lambda n: ("", forms[n - 1], f"-{forms[n - 1][-3:]}") if n else (), (-1, 0, 1)
            )
        return columns, positions, bounds


def code_of(word: str) -> int:
    """A number for a word that is the same in every process."""
    return crc32(word.encode("utf-8", "replace"))
