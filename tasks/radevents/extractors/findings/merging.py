"""Merge the mentions of one finding into its row. The first value stands, unless an addendum gives another."""

from typing import NamedTuple

import numba
import numpy as np

from radevents.extractors.findings.groups import first_in_groups, group_key, marked
from radevents.extractors.findings.linking import Links
from radevents.extractors.findings.measurements import Details
from radevents.extractors.findings.mention_table import OFFERED, ONE_SIDE, Mentions
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.wording import QUALITIES, Wording
from radevents.extractors.sections import ORDER_SECTIONS

SMALLEST_CHANGE_MM = 2


class Findings(NamedTuple):
    """Columns with a row for each finding that is present or has resolved."""

    firsts: np.ndarray  # its first mention, by which Links knows it
    values: Mentions  # all that is said of it
    details: Details
    diagnoses: np.ndarray  # the mention that explains it, or -1
    is_in_addendum: np.ndarray


def fold_repeats(mentions: Mentions, links: Links, wording: Wording) -> Links:
    """Drop the findings that only repeat others of their report.

    "Bilateral effusions" repeats a left and a right one. What the order calls known counts only if the report itself is
    silent on it.
    """
    finding_of, count = links.finding_of, len(mentions)
    is_member, is_in_order = finding_of >= 0, mentions.among("section", ORDER_SECTIONS)
    is_first, is_dropped = finding_of == np.arange(count), np.zeros(count + 1, bool)
    if is_in_order.any():
        concepts, lasts = group_key(mentions["report"], mentions["concept"]), np.arange(count + 1)
        lasts[finding_of] = np.arange(count)
        ordered = (is_first & is_in_order[lasts[:-1]]).nonzero()[0]
        is_dropped[ordered] = np.isin(concepts[ordered], concepts[is_member & ~is_in_order], kind="sort")

    is_present, has_size = mentions["is_present"] & is_member, marked(finding_of[mentions["size_mm"] > 0], count + 1)
    is_bilateral = is_first & is_present & mentions.has("laterality", "bilateral") & (mentions["concept"] > 0)
    is_bilateral &= ~(has_size | is_dropped)[:-1]
    on_sides, reports = [is_present & mentions.has("laterality", side) for side in ONE_SIDE], mentions["report"]
    has_all = np.logical_and.reduce([marked(reports[m], reports.max(initial=0) + 1) for m in (*on_sides, is_bilateral)])
    is_lump, organs = mentions.among("concept", wording.kinds["lump"]), group_key(reports, mentions["organ"])
    first_on_side: list[dict[tuple[int, int], int]] = [{}, {}]  # by organ and concept, with -1 for any lump
    for is_on_side, first_with in zip(on_sides, first_on_side, strict=True):
        rows = (is_on_side & has_all[reports]).nonzero()[0]
        for row in rows[finding_of[rows].argsort()].tolist():
            for name in (mentions["concept"][row], *([-1] * int(is_lump[row]))):
                first_with.setdefault((organs[row], name), finding_of[row])

    # An impression may call two nodules "bilateral adenomas".
    is_diagnosis = mentions.has("section", "impression") & ~mentions.among("concept", wording.concepts["signs"])
    names, repeated = np.where(is_diagnosis & is_lump, -1, mentions["concept"]), np.full((count + 1, 2), -1)
    for row in (is_bilateral & has_all[reports]).nonzero()[0].tolist():
        left, right = (first_with.get((organs[row], names[row]), row) for first_with in first_on_side)
        if row not in (left, right):
            repeated[row], is_dropped[row] = (left, right), True
    folded = (repeated[:, 0][finding_of] >= 0).nonzero()[0]
    folded = folded[finding_of[folded].argsort(kind="stable")]
    summarised = np.append(links.summarised, repeated[finding_of[folded]])
    summaries, is_kept = np.append(links.summaries, folded.repeat(2)), ~is_dropped[summarised]
    return Links(np.where(is_dropped[finding_of], -1, finding_of), summarised[is_kept], summaries[is_kept])


def surest(mentions: Mentions, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Of each group of some rows, the place of the one whose certainty holds.

    That is an addendum's, else the impression's, and of those the most positive.
    """
    sections = mentions["section"][rows]
    is_earlier = (sections != mentions.code("section", name) for name in ("addendum", "impression"))
    return first_in_groups(groups, *is_earlier, mentions["certainty"][rows].astype(np.int8))


def merge(reports: Reports, mentions: Mentions, details: Details, links: Links) -> Findings:
    """The findings, in the order of their first mentions."""
    is_first, count = links.finding_of == np.arange(len(mentions)), len(mentions)
    firsts, number_of = is_first.nonzero()[0], np.append(is_first.cumsum() - 1, -1)
    finding_of, summarised = number_of[links.finding_of], number_of[links.summarised]

    # A mention in the order or after the report's end counts only for a finding that has no other.
    is_inside = ~mentions.among("section", (*ORDER_SECTIONS, "other"))
    counts = is_inside | ~marked(finding_of[is_inside], len(firsts) + 1)[finding_of]
    rows, leading = (counts & (finding_of >= 0)).nonzero()[0], firsts.copy()
    leading[finding_of[rows[::-1]]] = rows[::-1]
    values, lasts = mentions.take(leading), np.zeros(len(firsts) + 1, np.int64)
    lasts[finding_of] = np.arange(count)
    is_in_addendum = values.has("section", "addendum") | mentions.has("section", "addendum")[lasts[:-1]]
    merged = {name: column[leading] for name, column in details.items()}
    findings = Findings(firsts, values, merged, np.full(len(firsts), -1), is_in_addendum)

    later = rows[rows != leading[finding_of[rows]]]
    rows = rows[marked(np.append(finding_of[later], summarised), len(firsts))[finding_of[rows]]]
    first_concepts = values["concept"].copy()
    _add_later_values(reports, findings, mentions, details, later, finding_of[later])
    _choose_certainty_and_change(findings, mentions, rows, finding_of[rows])
    _take_change_of_summaries(findings, mentions, links.summaries, summarised)

    rows, numbers = np.append(rows, links.summaries), np.append(finding_of[rows], summarised)
    is_sign = mentions.among("concept", reports.wording.concepts["signs"] - {"cyst"})
    is_offered = ((mentions["concept"] > 0) & (~is_sign | mentions.among("introduction", OFFERED)))[rows]
    is_offered &= mentions["concept"][rows] != first_concepts[numbers]
    chosen = is_offered.nonzero()[0][surest(mentions, rows[is_offered], numbers[is_offered])]
    findings.diagnoses[numbers[chosen]] = rows[chosen]
    _apply_rules(reports, findings)
    return findings


def _add_later_values(
    reports: Reports, findings: Findings, mentions: Mentions, details: Details, rows: np.ndarray, numbers: np.ndarray
) -> None:
    """`rows` are the mentions after each finding's first, and `numbers` their findings."""
    values, later, anatomy = findings.values, mentions.take(rows), reports.anatomy
    corrects = later.has("section", "addendum") & ~values.has("section", "addendum")[numbers]
    is_corrected = corrects.any()

    def fill(column: np.ndarray, given: np.ndarray, may_correct: bool = True) -> None:
        has_one, lacks_one = (
            (given > 0, column[numbers] == 0)
            if given.dtype.kind == "i"
            else (given == given, np.isnan(column[numbers]))
        )
        filling = (has_one & lacks_one).nonzero()[0][::-1]
        column[numbers[filling]] = given[filling]
        if is_corrected and may_correct:
            column[numbers[has_one & corrects]] = given[has_one & corrects]

    first_sizes = values["size_mm"].copy()
    for name in ("size_mm", "list_no", *QUALITIES):
        fill(values[name], later[name])
    fill(values["concept"], later["concept"], may_correct=False)

    # A mean belongs to its size, and so does a short axis when an addendum has put another size in its place.
    is_resized, is_other_size = (
        (first_sizes > 0) & (first_sizes != values["size_mm"]),
        later["size_mm"] != values["size_mm"][numbers],
    )
    is_outdated = {"mean_size_mm": is_other_size, "short_axis_mm": is_other_size & is_resized[numbers]}
    for name, column in findings.details.items():
        given = details[name][rows]
        if name in is_outdated:
            column[is_resized] = given[is_outdated[name]] = np.nan
        fill(column, given)
    _merge_places(values.rows, later.rows, numbers, corrects, anatomy.is_within, anatomy.mirrored)
    values["laterality"][anatomy.is_in["without_side"].take(values["organ"])] = 0


@numba.njit(cache=True)
def _merge_places(
    findings: np.ndarray,
    mentions: np.ndarray,
    numbers: np.ndarray,
    corrects: np.ndarray,
    is_within: np.ndarray,
    mirrored: np.ndarray,
) -> None:
    """A stated organ replaces an assumed one, and a finer site the site that holds it."""
    for row in range(len(mentions)):
        mention, finding, is_correction = mentions[row], findings[numbers[row]], corrects[row]
        if is_correction and mention.laterality and mention.laterality != finding.laterality:
            finding.site, finding.loc = mirrored[mention.laterality, finding.site], mention.loc
        if mention.is_organ_stated and not finding.is_organ_stated and mention.organ != finding.organ:
            finding.organ, finding.site, finding.is_organ_stated = mention.organ, mention.site, True
        is_finer = is_correction or not finding.site or is_within[mention.site, finding.site]
        if mention.site and mention.organ == finding.organ and is_finer:
            finding.site = mention.site
        if mention.laterality and (is_correction or not finding.laterality):
            finding.laterality = mention.laterality
        if mention.loc and (is_correction or not finding.loc):
            finding.loc = mention.loc


def _choose_certainty_and_change(findings: Findings, mentions: Mentions, rows: np.ndarray, numbers: np.ndarray) -> None:
    """The certainty and change of a diagnosis, as in "likely resolving pneumonia", are not those of the finding."""
    values, changes = findings.values, mentions["change"][rows]
    is_named = mentions["concept"][rows] == values["concept"][numbers]
    chosen = is_named.nonzero()[0][surest(mentions, rows[is_named], numbers[is_named])]
    values["certainty"][numbers[chosen]] = mentions["certainty"][rows[chosen]]

    changed = ((changes > 0) & (is_named | ~mentions.among("introduction", OFFERED)[rows])).nonzero()[0]
    is_earlier = ~mentions.has("section", "addendum")[rows[changed]]
    chosen = changed[first_in_groups(numbers[changed], is_earlier, changes[changed])]
    values["change"][numbers] = 0
    values["change"][numbers[chosen]] = changes[chosen]


def _take_change_of_summaries(findings: Findings, mentions: Mentions, rows: np.ndarray, numbers: np.ndarray) -> None:
    """ "Stable nodules" is true of each. "Enlarging nodules" need not be, so it is said only of one with no size."""
    values, changes = findings.values, mentions["change"][rows]
    is_open = (values["change"][numbers] == 0) & np.isnan(findings.details["prior_size_mm"][numbers])
    holds = (changes == mentions.code("change", "stable")) | ~(values["size_mm"][numbers] > 0)
    giving = (is_open & holds & (changes > 0) & mentions["is_multiple"][rows]).nonzero()[0][::-1]
    values["change"][numbers[giving]] = changes[giving]


def _apply_rules(reports: Reports, findings: Findings) -> None:
    """What follows from a finding's measurements, and which of them it can have."""
    values, details, wording = findings.values, findings.details, reports.wording
    sizes, prior_sizes = values["size_mm"], details["prior_size_mm"]
    is_gone = ~values["is_present"] & (sizes > 0)  # "the 5 mm nodule has resolved"
    prior_sizes[is_gone] = sizes[is_gone]
    sizes[is_gone] = details["mean_size_mm"][is_gone] = np.nan

    compared = ((sizes > 0) & ~np.isnan(prior_sizes) & values.among("change", (None, "changed"))).nonzero()[0]
    growth = (sizes[compared] - prior_sizes[compared]).round(3)
    changes = values.vocabularies["change"].encode(("decreased", "stable", "increased"))
    values["change"][compared] = changes[1 + (growth >= SMALLEST_CHANGE_MM) - (growth <= -SMALLEST_CHANGE_MM)]

    has_solid_part = ~np.isnan(details["solid_size_mm"]) & values.has("organ", "lung")
    values["composition"][has_solid_part] = values.code("composition", "part_solid")
    values["composition"][values.among("concept", wording.concepts["cystic"])] = values.code("composition", "cystic")
    can_narrow = (
        values.among("concept", wording.concepts["narrowings"]) | reports.anatomy.is_in["vessels"][values["organ"]]
    )
    details["percent"][~can_narrow] = np.nan

    rows = (~np.isnan(details["category"]) & (values["organ"] > 0)).nonzero()[0]
    if len(rows):
        systems = reports.batch.coded(reports.batch.tables["assessments"], "system")
        meant = reports.anatomy.places.encode(map(wording.category_organs.get, systems.values))[systems.codes]
        organs = meant[details["category"][rows].astype(np.int64)]
        details["category"][rows[(organs > 0) & (organs != values["organ"][rows])]] = np.nan
