"""From events to one row for each report, concept and side."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.events import LEVELS, REPORT_FINDINGS, SIDES
from radevents.extractors.sections import ORDER_SECTIONS


def report_findings(events: pa.Table, owners: np.ndarray) -> pa.Table:
    """A mention as present wins over one as absent, then an addendum's or the impression's, then the most positive."""

    def holds(column: str, *values: str) -> np.ndarray:
        return pc.is_in(events[column], pa.array(values)).to_numpy()

    def numbered(column: str, values: tuple[str, ...]) -> np.ndarray:
        return pc.index_in(events[column], pa.array(values)).fill_null(-1).to_numpy() + 1

    is_present = events["is_present"].to_numpy()
    is_stated = holds("temporality", "current") & holds("experiencer", "patient") & ~holds("section", *ORDER_SECTIONS)
    rows = np.flatnonzero((is_stated | is_present) & events["concept"].is_valid().to_numpy())
    concepts = events["concept"].combine_chunks().take(rows).dictionary_encode()
    groups = np.unique(
        owners[rows].astype(np.int64) * len(concepts.dictionary) + concepts.indices.to_numpy(), return_inverse=True
    )[1]
    sides, present = numbered("laterality", SIDES)[rows], is_present[rows]

    # A mention with no side repeats one that has a side, and "bilateral" repeats a left and a right.
    said = np.zeros((len(rows), 2), np.int64)
    np.bitwise_or.at(said, (groups, present.astype(int)), (1 << sides) & ~1)
    others = said[groups, present.astype(int)]
    sole = np.select([others == 1 << side for side in (1, 2, 3)], [1, 2, 3], 0)
    is_repeat = present & (((sides == 0) & (others > 0) & (sole == 0)) | ((sides == 3) & (others & 6 == 6)))
    sides = np.where((sides == 0) & present, sole, sides)
    rows, keys, sides, present = (part[~is_repeat] for part in (rows, groups * 4 + sides, sides, present))

    standing = numbered("section", ("impression", "addendum"))[rows]
    order = np.lexsort((numbered("certainty", LEVELS)[rows], -standing, ~present, keys))
    rows, keys, sides, present = rows[order], keys[order], sides[order], present[order]
    _, firsts, group = np.unique(keys, return_index=True, return_inverse=True)
    agrees = present == present[firsts][group]
    sizes = np.full(len(firsts), np.nan)
    np.fmax.at(sizes, group[agrees], events["size_mm"].to_numpy()[rows[agrees]])
    with_change = np.flatnonzero(agrees & events["change"].is_valid().to_numpy()[rows])[::-1]
    change_rows = rows[firsts]
    change_rows[group[with_change]] = rows[with_change]
    chosen = events.select(list(REPORT_FINDINGS.columns)).take(rows[firsts])
    own = {
        "laterality": pa.array([None, *SIDES]).take(sides[firsts]),
        "size_mm": pa.array(sizes, from_pandas=True),
        "change": events["change"].take(change_rows),
    }
    return REPORT_FINDINGS.build({**dict(zip(chosen.column_names, chosen.columns, strict=True)), **own}).take(
        np.argsort(rows[firsts])
    )
