"""Give a finding the size and change that the next sentence states of it: "A nodule. It measures 8 mm." """

import re

import numpy as np
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.events.readings import DIAGNOSIS, Events


class Referring:
    """Knows how a sentence opens that goes on about the one before."""

    def __init__(self, openings: str) -> None:
        self.opening = re.compile(rf"(?:{openings})\b", re.I)

    def carry_back(self, batch: Batch, events: Events, has_place: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
        """The columns, in which 0 is no value, filled in where the sentence before has just one finding."""
        table, sentences = batch.tables["sentences"], events.sentence
        findings = ((events.is_present > 0) & (events.is_attr > 0) & (events.kind != DIAGNOSIS)).nonzero()[0]
        counts, finding_in = np.bincount(sentences[findings], minlength=len(table)), np.zeros(len(table), np.int64)
        finding_in[sentences[findings]] = findings
        is_bare = (events.temporality == 0) & (events.certainty == 0) & (events.is_attr == 0) & ~has_place
        bare = (is_bare & np.any(columns, axis=0) & (counts[sentences - 1] == 1) & (sentences > 0)).nonzero()[0]
        current, sections = table.select(["text", "sentence_no"]).take(sentences[bare]), table["section"]
        refers = np.array([bool(self.opening.match(text)) for text in current["text"].to_pylist()], bool)
        refers &= current["sentence_no"].to_numpy() > 0
        refers &= pc.equal(sections.take(sentences[bare]), sections.take(sentences[bare] - 1)).to_numpy()
        bare, filled = bare[refers], []
        for column in columns:
            stating, carried = bare[column[bare] > 0][::-1], np.zeros_like(column)
            carried[finding_in[sentences[stating] - 1]] = column[stating]
            filled.append(np.where(column > 0, column, carried))
        return filled
