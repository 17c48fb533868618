"""Rows for what a report denies, and the findings that a denial takes back."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from radevents.extractors.events import LEVELS
from radevents.extractors.findings.groups import first_of_group, group_key, marked
from radevents.extractors.findings.mention_table import POSITIVE, Mentions
from radevents.extractors.findings.merging import Findings, surest
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.spans import Spans
from radevents.extractors.sections import ORDER_SECTIONS


class Denials(NamedTuple):
    """One row per report, concept and place that is denied."""

    values: Mentions
    events: np.ndarray  # the rows of events that deny something
    rows: np.ndarray  # and the row that each belongs to


def denying_events(reports: Reports) -> np.ndarray:
    """What is absent or unlikely. What has resolved is a mention instead, since it may have had a size."""
    events = reports.events
    is_denied = reports.is_stated & ~events.among("certainty", POSITIVE) & ~events.has("change", "resolved")
    return reports.in_text_order(is_denied & reports.has_concept)


def merge_denials(reports: Reports, denied: Mentions, events: np.ndarray) -> Denials:
    """From the denying events, which have their places. As for what is present, the surest decides."""
    first_of = first_of_group(group_key(*(denied[n] for n in ("report", "concept", "organ", "site", "laterality"))))
    is_first = first_of == np.arange(len(denied))
    values, rows = denied.take(is_first.nonzero()[0]), (is_first.cumsum() - 1)[first_of]
    vals, which = values.distinct("val")
    values["acuity"][:] = reports.wording.quality_in("acuity", Spans.of(vals), values.vocabularies["acuity"])[which]
    deciding = surest(denied, np.arange(len(denied)), rows)
    for name in ("certainty", "change", "section"):
        values[name][:] = denied[name][deciding]
    return Denials(values, events, rows)


def overruling_denials(findings: Findings, denied: Mentions) -> np.ndarray:
    """For each finding the denial that takes it back, or -1.

    An addendum overrules the report, and the report overrules the order.
    """
    values, overruling = findings.values, np.full(len(findings.values), -1)
    is_in_order, may_overrule = values.among("section", ORDER_SECTIONS), ~denied.has("change", "new")
    is_final = denied.has("section", "addendum") & denied.has("certainty", LEVELS[-1]) & may_overrule
    count = max(values["report"].max(initial=0), denied["report"].max(initial=0)) + 1
    is_open = is_in_order | (marked(denied["report"][is_final], count)[values["report"]] & ~findings.is_in_addendum)
    rows = (marked(values["report"][is_open], count)[denied["report"]] & may_overrule).nonzero()[0]
    denials_of, both_sides = defaultdict(list), (0, values.code("laterality", "bilateral"))
    for row, *key in zip(rows.tolist(), denied["report"][rows].tolist(), denied["concept"][rows].tolist(), strict=True):
        denials_of[tuple(key)].append(row)
    for number in is_open.nonzero()[0].tolist():
        finding = values.rows[number]
        for row in denials_of.get((finding["report"], finding["concept"]), ()):
            denial = denied.rows[row]
            if (
                (is_in_order[number] or is_final[row])
                and denial["laterality"] in (*both_sides, finding["laterality"])
                and denial["site"] in (0, finding["site"])
                and (finding["organ"] in (0, denial["organ"]) or not denial["loc"])
            ):
                overruling[number] = row
    return overruling
