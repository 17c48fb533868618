"""From findings to one row for each report, concept and side, with the values of one thing."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.events import LEVELS
from radevents.extractors.findings import REPORT_FINDINGS
from radevents.extractors.findings.mentions import Mention
from radevents.extractors.findings.reports import is_among
from radevents.extractors.findings.things import Thing, surest
from radevents.learn.distinct import distinct_rows

URGENT_CHANGES = ("new", "increased")


def report_findings(
    findings: pa.Table, reports: np.ndarray, things: list[tuple[Thing, Mention]], row_of: np.ndarray
) -> pa.Table:
    """`reports` has each finding's report as a number, and `row_of` each thing's row of findings."""
    table = findings.select(list(REPORT_FINDINGS.columns)).append_column("report", pa.array(reports))
    table = pa.concat_tables(
        [table.filter(table["concept"].is_valid()), _other_names(table, things, row_of)]
    ).combine_chunks()
    if not len(table):
        return REPORT_FINDINGS.empty
    report, concept, side = (table[name].chunk(0) for name in ("report", "concept", "laterality"))
    _, same_concept = distinct_rows(report, concept)
    _, same_row = distinct_rows(pa.array(same_concept), side)
    is_present, sizes = table["is_present"].to_numpy(), table["size_mm"].fill_null(0).to_numpy()

    # Of the things that share a row, it shows the first by these, in this order.
    preferences = (
        is_present,
        is_among(table["change"], URGENT_CHANGES),
        is_among(table["organ"], ["lung"]),
        sizes,
        -pc.index_in(table["certainty"], pa.array(LEVELS)).to_numpy(),
        table["change"].is_valid().to_numpy(),
    )
    order = np.lexsort((*(-preference.astype(float) for preference in reversed(preferences)), same_row))
    shown = order[np.diff(same_row[order], prepend=-1) != 0]

    # A mention with no side, size or change adds nothing to one with a side.
    has_side = table["laterality"].is_valid().to_numpy()
    is_vague = is_present & ~has_side & (sizes == 0) & table["change"].is_null().to_numpy()
    _, same_organ = distinct_rows(pa.array(same_concept), table["organ"].chunk(0))
    shown = shown[~(is_vague & np.isin(same_organ, same_organ[is_present & has_side]))[shown]]
    return table.take(shown[np.lexsort((shown, report.to_numpy()[shown]))]).drop_columns("report")


def _other_names(table: pa.Table, things: list[tuple[Thing, Mention]], row_of: np.ndarray) -> pa.Table:
    """A row for each further concept of a thing, such as its diagnoses, with the thing's side and size."""
    numbers, mentions = [], []
    for number, (thing, merged) in enumerate(things):
        if len(thing.mentions) > 1 or thing.summaries:
            named = [m for m in (*thing.mentions, *thing.summaries) if m.concept not in (None, merged.concept)]
            for concept in dict.fromkeys(mention.concept for mention in named):
                numbers.append(number)
                mentions.append(surest([mention for mention in named if mention.concept == concept]))
    rows = table.take(row_of[np.array(numbers, np.int64)])
    for name in ("concept", "certainty"):
        column = pa.array([getattr(mention, name) for mention in mentions], pa.string())
        rows = rows.set_column(rows.column_names.index(name), name, column)
    changes = pc.coalesce(pa.array([mention.change for mention in mentions], pa.string()), rows["change"])
    return rows.set_column(rows.column_names.index("change"), "change", changes)
