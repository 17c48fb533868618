"""Rows for what a report denies. They are most of a report's findings and have few values, so this works on columns."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.events import LEVELS
from radevents.extractors.findings.mentions import has_concept
from radevents.extractors.findings.places import Place, Places, Words
from radevents.extractors.findings.reports import POSITIVE, Reports, is_among
from radevents.learn.distinct import distinct_rows, each_distinct

COPIED = ("sentence_no", "attr", "loc", "concept", "certainty", "is_present", "change")


class Denials(NamedTuple):
    """One row per report, concept and place that is denied."""

    columns: dict[str, pa.Array]  # of findings, with the report's place in the batch and its section
    events: np.ndarray  # the rows of events that deny something
    rows: np.ndarray  # and the row that each belongs to


def find_denials(reports: Reports, places: Places) -> Denials:
    """What is absent or unlikely. What has resolved is a mention instead, since it may have had a size."""
    events = reports.events
    is_denied = reports.is_stated & ~is_among(events["certainty"], POSITIVE) & ~is_among(events["change"], ["resolved"])
    rows = np.flatnonzero(is_denied & has_concept(reports, places.wording))
    rows = rows[np.argsort(reports.sentence_of_event[rows], kind="stable")]
    denied = {name: events[name].take(rows).combine_chunks() for name in (*COPIED, "laterality", "val", "section")}
    sentences = reports.sentence_of_event[rows]

    settings, setting_of = reports.settings

    def place(concept: str, loc: str | None, side: str | None, setting: int) -> Place:
        return places.locate(Words(concept, None, loc, None, None, side), settings[setting])

    located, which = each_distinct(
        place, denied["concept"], denied["loc"], denied["laterality"], pa.array(setting_of[sentences])
    )
    for number, name in enumerate(("organ", "site", "laterality")):
        denied[name] = pa.array([one[number] for one in located], pa.string()).take(which)
    qualities, which = each_distinct(lambda val: places.wording.qualities(val or ""), denied.pop("val"))
    denied["acuity"] = pa.array([acuity for *_, acuity in qualities], pa.string()).take(which)
    denied["report"] = pa.array(reports.report_of_sentence[sentences])

    firsts, groups = distinct_rows(*(denied[name] for name in ("report", "concept", "organ", "site", "laterality")))
    firsts, groups = np.unique(firsts[groups], return_inverse=True)  # in the order of the text, whatever the batch
    # As for what is present, an addendum's certainty holds, else the impression's, and of those the least negative.
    levels = np.select([is_among(denied["certainty"], [level]) for level in LEVELS], range(len(LEVELS)))
    order = np.lexsort(
        (levels, ~is_among(denied["section"], ["impression"]), ~is_among(denied["section"], ["addendum"]), groups)
    )
    deciding = order[np.diff(groups[order], prepend=-1) != 0]
    columns = {
        name: column.take(deciding if name in ("certainty", "change", "section") else firsts)
        for name, column in denied.items()
    }
    return Denials(columns, rows, groups)
