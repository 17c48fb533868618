"""From findings to one row for each report, concept and side, with the values of one finding."""

import numpy as np
import pyarrow as pa

from radevents.extractors.findings import REPORT_FINDINGS
from radevents.extractors.findings.groups import first_in_groups, first_of_group, group_key, marked
from radevents.extractors.findings.mention_table import Mentions
from radevents.extractors.findings.merging import surest
from radevents.tables import TEXT

URGENT_CHANGES = ("new", "increased")
OF_EACH_NAME = ("concept", "certainty", "change")


def report_findings(
    findings: pa.Table, values: Mentions, mentions: Mentions, speaking: np.ndarray, rows: np.ndarray
) -> pa.Table:
    """`values` are those of `findings`. The mentions `speaking` each speak of one of its `rows`, or of none at -1."""
    named = (values["concept"] > 0).nonzero()[0]
    speaking, rows = _other_names(values, mentions, speaking, rows)
    sources = np.append(named, rows)
    candidates = values.take(sources)
    for name in OF_EACH_NAME:
        stated = mentions[name][speaking]
        np.copyto(candidates[name][len(named) :], stated, where=stated > 0)

    # Of the findings that share a row, it shows the first by these, in this order.
    is_present, sizes, sides = candidates["is_present"], np.fmax(candidates["size_mm"], 0), candidates["laterality"]
    concepts, has_no_change = group_key(candidates["report"], candidates["concept"]), candidates["change"] == 0
    shown = first_in_groups(
        group_key(concepts, sides),
        ~is_present,
        ~candidates.among("change", URGENT_CHANGES),
        ~candidates.has("organ", "lung"),
        -sizes,
        candidates["certainty"].astype(np.int8),
        has_no_change,
    )

    # A finding with no side, size or change adds nothing to one with a side.
    same_organ = first_of_group(group_key(concepts, candidates["organ"]))
    has_sided = marked(same_organ[is_present & (sides > 0)], len(sides))[same_organ]
    is_vague = is_present & (sides == 0) & (sizes == 0) & has_no_change & has_sided
    shown = (marked(shown, len(sides)) & ~is_vague).nonzero()[0]
    shown = shown[candidates["report"][shown].argsort(kind="stable")]
    copied = findings.select([name for name in REPORT_FINDINGS.columns if name not in OF_EACH_NAME]).take(
        sources[shown]
    )
    columns = {name: values.vocabularies[name].to_arrow(candidates[name][shown], TEXT) for name in OF_EACH_NAME}
    return REPORT_FINDINGS.build(columns | dict(zip(copied.column_names, copied.columns, strict=True)))


def _other_names(
    values: Mentions, mentions: Mentions, speaking: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The surest mention of each further concept of a finding, such as its diagnoses, and the finding's row."""
    concepts = mentions["concept"][speaking]
    others = ((rows >= 0) & (concepts > 0) & (concepts != np.append(values["concept"], 0)[rows])).nonzero()[0]
    others = others[rows[others].argsort(kind="stable")]
    chosen = others[surest(mentions, speaking[others], first_of_group(group_key(rows[others], concepts[others])))]
    return speaking[chosen], rows[chosen]
