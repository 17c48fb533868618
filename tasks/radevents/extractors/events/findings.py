"""From events to one row for each report, concept and side."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.events import FURTHER_FINDINGS, LEVELS, REPORT_FINDINGS, SIDES
from radevents.extractors.events.organs import Organs
from radevents.extractors.events.repeats import may_be_chest
from radevents.extractors.sections import ORDER_SECTIONS

# When mentions differ, the one that calls for action shows.
CHANGES_BY_URGENCY = ("increased", "new", "changed", "decreased", "stable", "resolved")
BILATERAL = 3


def report_findings(batch: Batch, events: pa.Table, organs: Organs) -> dict[str, pa.Table]:
    doc_index = batch.doc_index_of(events)
    rows = np.flatnonzero(events["concept"].is_valid().to_numpy())

    def numbered(column: str, *values: str) -> np.ndarray:
        """From 1, and 0 for any other value."""
        return pc.index_in(events[column], pa.array(values)).fill_null(-1).to_numpy()[rows] + 1

    concepts = events["concept"].combine_chunks().take(rows).dictionary_encode()
    keys = doc_index[rows].astype(np.int64) * len(concepts.dictionary) + concepts.indices.to_numpy()
    groups = by_concept = np.unique(keys, return_inverse=True)[1]

    def in_group(combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        found = np.zeros(len(rows), values.dtype)
        combine.at(found, groups, values)
        return found[groups]

    present, sizes = events["is_present"].to_numpy()[rows], np.nan_to_num(events["size_mm"].to_numpy()[rows])
    # A mention with no organ is of the lung in a chest exam, unless it only repeats one with an organ.
    places, is_chest = organs.named(events, rows), may_be_chest(batch).to_numpy(zero_copy_only=False)[doc_index[rows]]
    named, last = in_group(np.bitwise_or, (1 << places) * (places > 0)), in_group(np.maximum, places)
    repeats = present & ((sizes == 0) | (sizes == in_group(np.maximum, sizes * (places > 0))))
    places = np.select(
        [places > 0, is_chest & (named >> organs.lung & 1 > 0), (named == 1 << last) & (repeats | ~is_chest)],
        [places, organs.lung, last],
    )
    groups = np.unique(groups * len(organs.names) + places, return_inverse=True)[1]

    sides, changes = numbered("laterality", *SIDES), numbered("change", *CHANGES_BY_URGENCY)
    levels, standing = numbered("certainty", *LEVELS), numbered("section", "impression", "addendum")
    is_stated = (numbered("temporality", "current") * numbered("experiencer", "patient") > 0) & (
        numbered("section", *ORDER_SECTIONS) == 0
    )
    # What the order calls known counts only if the report itself is silent, and an addendum can take a finding back.
    is_kept = is_stated | (present & ~in_group(np.logical_or, is_stated))
    is_denial = is_stated & (standing == 2) & (levels == len(LEVELS)) & (changes != CHANGES_BY_URGENCY.index("new") + 1)
    covered = np.where(sides == 0, BILATERAL, sides)
    is_kept &= (standing == 2) | (covered & ~in_group(np.bitwise_or, covered * is_denial) > 0)

    # A mention with no side and no size of its own repeats one with a side. "Bilateral" repeats a left and a right.
    is_sided = is_kept & present & (sides > 0)
    others = in_group(np.bitwise_or, (1 << sides) * is_sided)
    is_loose = present & (sides == 0) & (others > 0) & (sizes <= in_group(np.maximum, sizes * is_sided))
    sole = np.select([others == 1 << side for side in (1, 2, 3)], [1, 2, 3], 0)
    is_kept &= ~(is_loose & (sole == 0)) & ~(present & (sides == BILATERAL) & (others & 6 == 6))
    sides = np.where(is_loose, sole, sides)

    order = np.lexsort((levels, -standing, ~present, groups * 4 + sides))
    order = order[is_kept[order]]
    _, firsts, finding = np.unique((groups * 4 + sides)[order], return_index=True, return_inverse=True)
    best = order[firsts]
    agrees = present[order] == present[best][finding]
    largest, urgency = np.zeros(len(best)), np.full(len(best), len(CHANGES_BY_URGENCY))
    np.maximum.at(largest, finding[agrees], sizes[order][agrees])
    np.minimum.at(urgency, finding[agrees], (changes[order][agrees] - 1) % (len(CHANGES_BY_URGENCY) + 1))
    own = {
        "laterality": pa.array([None, *SIDES]).take(sides[best]),
        "size_mm": pa.array(largest, mask=largest == 0),
        "change": pa.array([*CHANGES_BY_URGENCY, None]).take(urgency),
        "organ": pa.array(organs.names, pa.string()).take(places[best]),
    }
    chosen = {name: events[name].take(rows[best]) for name in REPORT_FINDINGS.columns if name not in own}
    table, alike = REPORT_FINDINGS.build({**chosen, **own}), (by_concept * 4 + sides)[best]
    is_calm = urgency > CHANGES_BY_URGENCY.index("new")
    ranked = np.lexsort((-largest, places[best] != organs.lung, is_calm, ~present[best], alike))
    is_first = np.diff(alike[ranked], prepend=-1) != 0
    parts = {REPORT_FINDINGS.name: ranked[is_first], FURTHER_FINDINGS.name: ranked[~is_first]}
    return {name: table.take(some[np.argsort(best[some])]) for name, some in parts.items()}
