"""Merge the mentions of one finding into its row. The first value stands, unless an addendum gives another."""

from collections.abc import Iterator
from typing import NamedTuple

import numba
import numpy as np

from radevents.extractors.events import SIDES
from radevents.extractors.findings.groups import first_in_groups, group_key, marked
from radevents.extractors.findings.linking import Links
from radevents.extractors.findings.measurements import Details
from radevents.extractors.findings.mention_table import OFFERED, Mentions
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.wording import QUALITIES, Wording
from radevents.extractors.sections import ORDER_SECTIONS

SMALLEST_CHANGE_MM = 2
ANY_LUMP = -1  # in place of a concept's code


class Findings(NamedTuple):
    """Columns with a row for each finding that is present or has resolved."""

    firsts: np.ndarray  # its first mention, by which Links knows it
    values: Mentions  # all that is said of it
    details: Details
    diagnoses: np.ndarray  # the mention that explains it, or -1
    is_in_addendum: np.ndarray


def fold_repeats(mentions: Mentions, links: Links, wording: Wording) -> Links:
    """Drop the findings that only repeat others of their report. A bilateral one becomes a summary of its two sides."""
    finding_of, is_dropped = links.finding_of, np.zeros(len(mentions) + 1, bool)
    is_dropped[_repeats_in_order(mentions, finding_of)] = True
    sides_of = np.full((len(mentions) + 1, 2), -1)
    for finding, sides in _bilateral_repeats(mentions, finding_of, wording):
        if not is_dropped[finding]:
            sides_of[finding], is_dropped[finding] = sides, True
    folded = (sides_of[:, 0][finding_of] >= 0).nonzero()[0]
    folded = folded[finding_of[folded].argsort(kind="stable")]
    summarised = np.append(links.summarised, sides_of[finding_of[folded]])
    summaries, is_kept = np.append(links.summaries, folded.repeat(2)), ~is_dropped[summarised]
    return Links(np.where(is_dropped[finding_of], -1, finding_of), summarised[is_kept], summaries[is_kept])


def _repeats_in_order(mentions: Mentions, finding_of: np.ndarray) -> np.ndarray:
    """What the order calls known counts only if the report itself is silent on it."""
    rows, is_in_order = np.arange(len(mentions)), mentions.among("section", ORDER_SECTIONS)
    lasts = np.append(rows, -1)
    lasts[finding_of] = rows
    known = ((finding_of == rows) & is_in_order[lasts[:-1]]).nonzero()[0]
    concepts = group_key(mentions["report"], mentions["concept"])
    return known[np.isin(concepts[known], concepts[(finding_of >= 0) & ~is_in_order], kind="sort")]


def _bilateral_repeats(mentions: Mentions, finding_of: np.ndarray, wording: Wording) -> Iterator[tuple[int, list[int]]]:
    """Each finding such as "bilateral effusions", with the left and the right one that it repeats."""
    count, reports, concepts = len(mentions), mentions["report"], mentions["concept"]
    is_present, has_size = (
        mentions["is_present"] & (finding_of >= 0),
        marked(finding_of[mentions["size_mm"] > 0], count + 1),
    )
    is_left, is_right, is_bilateral = (is_present & mentions.has("laterality", side) for side in SIDES)
    is_bilateral &= (finding_of == np.arange(count)) & (concepts > 0) & ~has_size[:-1]
    has_each = (marked(reports[m], reports.max(initial=0) + 1) for m in (is_left, is_right, is_bilateral))
    has_all = np.logical_and.reduce(list(has_each))[reports]

    is_lump, organs = mentions.among("concept", wording.kinds["lump"]), group_key(reports, mentions["organ"])
    first_with: dict[tuple[int, bool, int], int] = {}  # by organ, side and concept
    sided = ((is_left | is_right) & has_all).nonzero()[0]
    for row in sided[finding_of[sided].argsort()].tolist():
        for concept in (concepts[row], ANY_LUMP) if is_lump[row] else (concepts[row],):
            first_with.setdefault((organs[row], is_left[row], concept), finding_of[row])

    # An impression may call two nodules "bilateral adenomas".
    is_diagnosis = mentions.has("section", "impression") & ~mentions.among("concept", wording.concepts["signs"])
    for row in (is_bilateral & has_all).nonzero()[0].tolist():
        concept = ANY_LUMP if is_diagnosis[row] and is_lump[row] else concepts[row]
        sides = [first_with.get((organs[row], on_left, concept), row) for on_left in (True, False)]
        if row not in sides:
            yield row, sides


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
    is_other_name = mentions["concept"][rows] != first_concepts[numbers]
    _choose_diagnoses(findings, mentions, rows[is_other_name], numbers[is_other_name], reports.wording)
    _apply_rules(reports, findings)
    return findings


def _choose_diagnoses(
    findings: Findings, mentions: Mentions, rows: np.ndarray, numbers: np.ndarray, wording: Wording
) -> None:
    """The surest of a finding's other names. A sign counts only if it is offered as an explanation, or is a cyst."""
    is_sign = mentions.among("concept", wording.concepts["signs"] - {"cyst"})
    offered = ((mentions["concept"] > 0) & (~is_sign | mentions.among("introduction", OFFERED)))[rows].nonzero()[0]
    chosen = offered[surest(mentions, rows[offered], numbers[offered])]
    findings.diagnoses[numbers[chosen]] = rows[chosen]


def _is_missing(column: np.ndarray) -> np.ndarray:
    return np.isnan(column) if column.dtype.kind == "f" else column == 0


def _add_later_values(
    reports: Reports, findings: Findings, mentions: Mentions, details: Details, rows: np.ndarray, numbers: np.ndarray
) -> None:
    """`rows` are the mentions after each finding's first, and `numbers` their findings."""
    values, later, anatomy = findings.values, mentions.take(rows), reports.anatomy
    corrects = later.has("section", "addendum") & ~values.has("section", "addendum")[numbers]
    is_corrected = corrects.any()

    def fill(column: np.ndarray, given: np.ndarray, may_correct: bool = True) -> None:
        has_one = ~_is_missing(given)
        filling = (has_one & _is_missing(column[numbers])).nonzero()[0][::-1]  # the last assignment to a place stays
        column[numbers[filling]] = given[filling]
        if is_corrected and may_correct:
            column[numbers[has_one & corrects]] = given[has_one & corrects]

    first_sizes = values["size_mm"].copy()
    for name in ("size_mm", "list_no", *QUALITIES):
        fill(values[name], later[name])
    fill(values["concept"], later["concept"], may_correct=False)

    # A mean belongs to its size, and so does a short axis when an addendum has put another size in its place.
    is_resized = (first_sizes > 0) & (first_sizes != values["size_mm"])
    is_other_size = later["size_mm"] != values["size_mm"][numbers]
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
