"""Merge the mentions of one thing into the values of its row."""

from dataclasses import dataclass, field
from typing import Any

from radevents.extractors.events import LEVELS
from radevents.extractors.findings.anatomy import Anatomy
from radevents.extractors.findings.mentions import OFFERED, Mention
from radevents.extractors.findings.reports import ONE_SIDE
from radevents.extractors.findings.wording import Wording
from radevents.extractors.sections import ORDER_SECTIONS

# When mentions differ, the one that calls for action shows.
CHANGES_BY_URGENCY = ("increased", "new", "changed", "decreased", "stable", "resolved")
SMALLEST_CHANGE_MM = 2
LAST_WORD = {"addendum": 0, "impression": 1}  # the sections whose certainty counts before that of the findings
MOST_WITNESSES = 6


@dataclass(slots=True, eq=False)
class Thing:
    """The mentions of one thing. A summary, such as "stable nodules", speaks of this thing and of others."""

    mentions: list[Mention]
    summaries: list[Mention] = field(default_factory=list)

    @property
    def witnesses(self) -> list[Mention]:
        """The mentions that a new one must agree with: the first few and the last, so that time stays linear."""
        return (
            self.mentions
            if len(self.mentions) <= MOST_WITNESSES
            else [*self.mentions[:MOST_WITNESSES], self.mentions[-1]]
        )


def fold_repeats(things: list[Thing], wording: Wording) -> list[Thing]:
    """Drop the things that only repeat others of their report.

    "Bilateral effusions" repeats a left and a right one. What the order calls known counts only if the report itself is
    silent on it.
    """
    stated = {(m.report, m.concept) for thing in things for m in thing.mentions if m.section not in ORDER_SECTIONS}
    on_side: dict[tuple[Any, ...], Thing] = {}
    for thing in things:
        for m in thing.mentions:
            if m.is_present and m.laterality in ONE_SIDE:
                for name in (m.concept, *wording.kinds[m.concept]):
                    on_side.setdefault((m.report, m.organ, m.laterality, name), thing)
    kept = []
    for thing in things:
        first = thing.mentions[0]
        if thing.mentions[-1].section in ORDER_SECTIONS and (first.report, first.concept) in stated:
            continue
        if (
            first.laterality == "bilateral"
            and first.concept
            and first.is_present
            and not any(m.size_mm for m in thing.mentions)
        ):
            # An impression may call two nodules "bilateral adenomas".
            is_diagnosis = first.section == "impression" and first.concept not in wording.concepts["signs"]
            name = "lump" if is_diagnosis and "lump" in wording.kinds[first.concept] else first.concept
            left, right = (on_side.get((first.report, first.organ, side, name)) for side in ONE_SIDE)
            if left and right and thing not in (left, right):
                left.summaries += thing.mentions
                right.summaries += thing.mentions
                continue
        kept.append(thing)
    return kept


def surest(mentions: list[Mention]) -> Mention:
    """The mention whose certainty holds: an addendum's, else the impression's, and of those the most positive."""
    return min(mentions, key=lambda mention: (LAST_WORD.get(mention.section, 2), LEVELS.index(mention.certainty)))


def merge(thing: Thing, anatomy: Anatomy, wording: Wording) -> Mention:
    """One mention with all that is said of a thing. The first value stands, unless an addendum gives another."""
    merged = thing.mentions[0]
    if len(thing.mentions) > 1 or thing.summaries:
        merged = _merge_mentions(thing, anatomy, wording)
    merged.is_in_addendum = merged.section == "addendum" or thing.mentions[-1].section == "addendum"
    if merged.details or merged.size_mm:
        _apply_rules(merged, anatomy, wording)
    if merged.concept in wording.concepts["cystic"]:
        merged.composition = "cystic"
    return merged


def _merge_mentions(thing: Thing, anatomy: Anatomy, wording: Wording) -> Mention:
    mentions = [m for m in thing.mentions if m.section not in (*ORDER_SECTIONS, "other")] or thing.mentions
    named = next((mention for mention in mentions if mention.concept), mentions[0])
    merged = mentions[0].copy()
    merged.concept = named.concept
    merged.certainty = surest([mention for mention in mentions if mention.concept == named.concept]).certainty
    for mention in mentions[1:]:
        is_correction = mention.section == "addendum" and merged.section != "addendum"
        if is_correction and mention.size_mm and mention.size_mm != merged.size_mm:
            merged.details = {
                n: value for n, value in merged.details.items() if n not in ("mean_size_mm", "short_axis_mm")
            }
        if is_correction and mention.laterality and mention.laterality != merged.laterality:
            merged.site, merged.loc = anatomy.mirrored(merged.site, mention.laterality), mention.loc
        if mention.is_organ_stated and not merged.is_organ_stated and mention.organ != merged.organ:
            merged.organ, merged.site, merged.is_organ_stated = mention.organ, mention.site, True
        is_finer = mention.site and (is_correction or not merged.site or anatomy.is_within(mention.site, merged.site))
        if mention.organ == merged.organ and is_finer:
            merged.site = mention.site
        for name in ("laterality", "size_mm", "composition", "severity", "acuity", "list_no", "loc"):
            if (value := getattr(mention, name)) is not None and (is_correction or getattr(merged, name) is None):
                setattr(merged, name, value)
        if mention.details:
            is_other_size = mention.size_mm not in (None, merged.size_mm)
            details = {n: v for n, v in mention.details.items() if not is_other_size or n != "mean_size_mm"}
            merged.details = merged.details | details if is_correction else details | merged.details
    if merged.organ in anatomy.groups["without_side"]:
        merged.laterality = None

    # The change of a diagnosis, as in "likely resolving pneumonia", is not that of the thing.
    changed = [m for m in mentions if m.change and (m.introduction not in OFFERED or m.concept == named.concept)]
    changes = [mention.change or "" for mention in [m for m in changed if m.section == "addendum"] or changed]
    merged.change = min(changes, key=CHANGES_BY_URGENCY.index, default=None)
    # "Stable nodules" is true of each. "Enlarging nodules" need not be, so it is said only of a thing with no size.
    if not merged.change and "prior_size_mm" not in merged.details:
        said = (m.change for m in thing.summaries if m.is_multiple and (m.change == "stable" or not merged.size_mm))
        merged.change = next(filter(None, said), None)
    signs = wording.concepts["signs"]
    offered = [
        mention
        for mention in (*mentions, *thing.summaries)
        if mention.concept and mention.concept != mentions[0].concept
        if mention.concept not in signs or mention.introduction in OFFERED or mention.concept == "cyst"
    ]
    if offered:
        diagnosis = surest(offered)
        merged.details |= {"diagnosis": diagnosis.concept, "diagnosis_certainty": diagnosis.certainty}
    return merged


def _apply_rules(merged: Mention, anatomy: Anatomy, wording: Wording) -> None:
    """What follows from a thing's measurements, and which of them it can have."""
    details = merged.details
    if not merged.is_present and merged.size_mm:  # "the 5 mm nodule has resolved"
        details["prior_size_mm"], merged.size_mm = merged.size_mm, None
        details.pop("mean_size_mm", None)
    if merged.size_mm and "prior_size_mm" in details and merged.change in (None, "changed"):
        growth = round(merged.size_mm - details["prior_size_mm"], 3)
        merged.change = "stable" if abs(growth) < SMALLEST_CHANGE_MM else "increased" if growth > 0 else "decreased"
    if "solid_size_mm" in details and merged.organ == "lung":
        merged.composition = "part_solid"
    if merged.concept not in wording.concepts["narrowings"] and merged.organ not in anatomy.groups["vessels"]:
        details.pop("percent", None)
    if "category" in details and merged.organ not in (
        None,
        wording.category_organs.get(details["category_system"], merged.organ),
    ):
        del details["category"], details["category_system"]
