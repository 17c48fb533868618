"""Give a finding the size and change that the next sentence states of it: "A nodule. It measures 8 mm." """

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch

CARRIED = ("size_mm", "change")


def carry_back(batch: Batch, events: pa.Table, openings: str) -> pa.Table:
    """Only when the sentence before has one finding that it could be about."""
    is_present, has_attr = events["is_present"].to_numpy(), events["attr"].is_valid().to_numpy()
    is_bare = (
        pc.equal(events["temporality"], "current").to_numpy()
        & ~has_attr
        & events["loc"].is_null().to_numpy()
        & pc.equal(events["assertion"], "affirmed").to_numpy()
    )
    bare = np.flatnonzero(is_bare & np.any([events[name].is_valid().to_numpy() for name in CARRIED], axis=0))
    if not len(bare):
        return events
    sentences, table = batch.sentence_rows(events), batch.tables["sentences"]
    current, before = table.take(sentences[bare]), table.take(np.maximum(sentences[bare] - 1, 0))
    refers = pc.match_substring_regex(current["text"], rf"^(?:{openings})\b", ignore_case=True).to_numpy()
    refers &= (current["sentence_no"].to_numpy() > 0) & pc.equal(current["section"], before["section"]).to_numpy()
    findings = np.flatnonzero(is_present & has_attr & pc.not_equal(events["kind"], "diagnosis").to_numpy())
    counts, finding_in = np.bincount(sentences[findings], minlength=len(table)), np.zeros(len(table), np.int64)
    finding_in[sentences[findings]] = findings
    bare = bare[refers & (counts[sentences[bare] - 1] == 1)]
    for name in CARRIED:
        stating, sources = bare[events[name].is_valid().to_numpy()[bare]][::-1], np.arange(len(events))
        sources[finding_in[sentences[stating] - 1]] = stating
        column = pc.coalesce(events[name], events[name].take(sources))
        events = events.set_column(events.column_names.index(name), name, column)
    return events
