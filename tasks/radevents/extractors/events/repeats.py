"""Read each of a batch's distinct sentences once. In radiographs' reports, most sentences are repeats."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.learn.distinct import distinct_rows


class Repeats:
    """Some of a batch's sentences, and the distinct ones among them."""

    def __init__(self, batch: Batch, which: np.ndarray, *also: np.ndarray) -> None:
        """Two of these sentences are alike when all that their reading depends on is, and also these numbers."""
        self.which = which
        tokens, sentences = batch.tokens, batch.sentences.take(which)
        doc_index = tokens.doc_index[sentences.firsts]
        firsts, like = distinct_rows(
            pa.array(batch.unique_sentences[1][which]),
            may_be_chest(batch).take(doc_index),
            pa.array(tokens.gaps[sentences.firsts] == 0),
            *(pa.array(numbers[which]) for numbers in also),
        )
        self.originals, self.distinct_places = which[firsts][like], np.sort(which[firsts])


def may_be_chest(batch: Batch) -> pa.Array:
    """For each report, whether it is of the chest or of no known region."""
    return pc.equal(batch.reports["body_region"].fill_null("chest"), "chest").combine_chunks()
