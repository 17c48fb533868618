"""Read each of a batch's distinct sentences once. In radiographs' reports, most sentences are repeats."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.learn.distinct import distinct_rows
from radevents.learn.ranges import group_bounds, group_index, spread
from radevents.tables import REPORT_CONTEXT

OFFSETS = ("start_char", "end_char", "attr_start", "attr_end")


class Repeats:
    """Some of a batch's sentences, and the distinct ones among them."""

    def __init__(self, batch: Batch, which: np.ndarray, *also: np.ndarray) -> None:
        """Two of these sentences are alike when all that their reading depends on is, and also these numbers."""
        self.batch, self.which = batch, which
        tokens, sentences = batch.tokens, batch.sentences.take(which)
        doc_index = tokens.doc_index[sentences.firsts]
        firsts, like = distinct_rows(
            pa.array(batch.unique_sentences[1][which]),
            may_be_chest(batch).take(doc_index),
            pa.array(tokens.gaps[sentences.firsts] == 0),
            *(pa.array(numbers[which]) for numbers in also),
        )
        self.originals, self.distinct_places = which[firsts][like], np.sort(which[firsts])
        self.distinct = batch.sentences.take(self.distinct_places)

    def copy(self, table: pa.Table) -> pa.Table:
        """From the distinct sentences' rows, those of all."""
        if len(self.distinct.firsts) == len(self.which):
            return table
        batch, firsts = self.batch, self.batch.sentences.firsts
        bounds = group_bounds(batch.sentence_rows(table), len(firsts))
        rows, places = spread(bounds[self.originals], bounds[self.originals + 1])
        copies, originals = (numbers[group_index(places)] for numbers in (self.which, self.originals))
        shift = pa.array(batch.tokens.starts[firsts[copies]] - batch.tokens.starts[firsts[originals]])
        sources, reports, sentences = map(pa.array, (rows, batch.tokens.doc_index[firsts[copies]], copies))

        def column(name: str) -> pa.ChunkedArray:
            if name in ("report_key", *REPORT_CONTEXT):
                return batch.reports[name].take(reports)
            if name in ("sentence_no", "section"):
                return batch.tables["sentences"][name].take(sentences)
            return pc.add(table[name].take(sources), shift) if name in OFFSETS else table[name].take(sources)

        return pa.table([column(name) for name in table.column_names], schema=table.schema)


def may_be_chest(batch: Batch) -> pa.Array:
    """For each report, whether it is of the chest or of no known region."""
    return pc.equal(batch.reports["body_region"].fill_null("chest"), "chest").combine_chunks()
