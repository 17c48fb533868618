"""Decide which mentions of a report are one finding.

Each mention is paired with a few earlier ones that could be the same finding, and a classifier scores each pair by its
traits (traits.py). The mention joins the finding with the best score. Whatever the score, it never joins a finding with
another side, site, size or number, unless an addendum corrects it.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from radevents.extractors.findings.groups import first_of_group, group_key, opens_run, run_starts
from radevents.extractors.findings.measurements import Details
from radevents.extractors.findings.mention_table import OFFERED, Mentions
from radevents.extractors.findings.reports import Reports
from radevents.learn.ranges import spread

SHORT_REPORT = 24  # mentions, each of which is paired with all before it
NEAREST, MOST_ALIKE = 3, 8  # in a longer report: with the last few, and the last few that share a concept or place
MOST_WITNESSES = 6  # a mention must agree with so many of a finding's first and with its last, so time stays linear
ROUNDING = 0.2  # an impression may round a size, or give the mean of its axes
TOO_CLOSE = 0.1  # when two findings' scores differ by less, the mention could mean either
SIZES = ("none", "first", "second", "same", "near", "different")  # how the sizes of a pair compare
SAME_SIZE, NEAR_SIZE, OTHER_SIZE = map(SIZES.index, ("same", "near", "different"))
# What the compiled rules need to know of a mention, beside its row.
FACTS = np.dtype(
    [
        *((name, "f8") for name in ("mean_size_mm", "short_axis_mm")),
        ("kinds", "i8"),
        *((name, "?") for name in ("is_sign", "is_device", "is_node", "is_lesion")),
        *((name, "?") for name in ("is_in_addendum", "corrects", *OFFERED)),
    ],
    align=True,
)


class Pairs(NamedTuple):
    """Mentions that could be one finding, in the order of the later one."""

    earlier: np.ndarray
    later: np.ndarray
    sizes: np.ndarray  # a place in SIZES


class Links(NamedTuple):
    """A finding is known by its first mention. A summary, such as "stable nodules", speaks of several findings."""

    finding_of: np.ndarray  # for each mention, or -1 for a label or a summary
    summarised: np.ndarray  # a finding
    summaries: np.ndarray  # and a summary of it


class Linker:
    """Pairs the mentions of a batch, and joins them into findings."""

    def __init__(self, reports: Reports, mentions: Mentions, details: Details) -> None:
        self.reports, self.mentions, wording = reports, mentions, reports.wording
        facts = self.facts = np.zeros(len(mentions), FACTS)
        kinds = np.array(list(map(wording.kinds_of, mentions.vocabularies["concept"].values)))
        facts["mean_size_mm"], facts["short_axis_mm"] = details["mean_size_mm"], details["short_axis_mm"]
        facts["kinds"], facts["is_node"] = kinds.take(mentions["concept"]), mentions.has("organ", "lymph_node")
        facts["is_sign"] = mentions.among("concept", wording.concepts["signs"])
        facts["is_device"] = mentions.among("concept", wording.concepts["devices"])
        facts["is_lesion"] = mentions.among(
            "concept", wording.kinds["lump"] | wording.kinds["stone"] | wording.kinds["disc"]
        )
        facts["is_in_addendum"] = mentions.has("section", "addendum")
        for introduction in OFFERED:
            facts[introduction] = mentions.has("introduction", introduction)
        for row in facts["is_in_addendum"].nonzero()[0].tolist():
            facts["corrects"][row] = self._corrects(mentions.rows[row])
        self._columns = mentions.rows, facts, reports.anatomy.are_neighbours, reports.anatomy.may_overlap

    def _corrects(self, mention: Any) -> bool:
        reports, at, code = self.reports, mention["sentence"], self.mentions.code
        before = reports.text_of(at - 1) if at and reports.sections[at - 1] == mention["section"] else ""
        text, introduction = f"{before} {reports.text_of(at)}", mention["introduction"]
        is_recalled = introduction == code("introduction", "definite") and reports.wording.says("recalls", text)
        return is_recalled or (
            introduction != code("introduction", "another") and reports.wording.says("corrects", text)
        )

    def pairs(self) -> Pairs:
        """Each mention with the earlier ones that could be the same finding. There are only a few for each."""
        rows = (~self.mentions["is_label"]).nonzero()[0]
        reports = self.mentions["report"][rows]
        is_long = (np.bincount(reports) > SHORT_REPORT)[reports]
        earlier, later = _with_last(rows, reports, np.where(is_long, NEAREST, SHORT_REPORT))
        if is_long.any():
            alike_earlier, alike_later = self._alike(rows[is_long])
            both = np.sort(np.append(later, alike_later) << 32 | np.append(earlier, alike_earlier))
            later, earlier = np.divmod(both[opens_run(both)], 1 << 32)
        sizes = _compare(earlier, later, *self._columns)
        possible = (sizes >= 0).nonzero()[0]
        return Pairs(earlier[possible], later[possible], sizes[possible])

    def _alike(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pair each of some mentions with the last few that share its name, site, number, side, size or a kind."""
        mentions, bits = self.mentions.take(rows), 1 << np.arange(len(self.reports.wording.kinds))
        sizes = np.fmax(mentions["size_mm"], 0)
        keys = np.vstack(  # [key, mention], with 0 for none
            [
                *(mentions[name] for name in ("concept", "site", "list_no")),
                mentions["attr"] * (mentions["concept"] == 0),
                1 + group_key(mentions["organ"], mentions["laterality"]),
                (1 + first_of_group(sizes)) * (sizes > 0),
                self.facts["kinds"][rows] & bits[:, None] > 0,
            ]
        )
        which, holders = keys.nonzero()
        groups = (mentions["report"][holders] * len(keys) + which) << 32 | keys[which, holders]
        order = groups.argsort(kind="stable")
        return _with_last(rows[holders[order]], groups[order], MOST_ALIKE)

    def link(self, pairs: Pairs, scores: np.ndarray) -> Links:
        """The findings that the mentions make up, from the probability that each pair is one."""
        is_likely, mentions = scores > 0.5, self.mentions
        earlier, later = pairs.earlier[is_likely], pairs.later[is_likely]
        scores = scores[is_likely] + (mentions["size_mm"][earlier] == mentions["size_mm"][later])
        order = np.lexsort((-mentions["start"][earlier], -scores, later))
        bounds = np.searchsorted(later, np.arange(len(mentions) + 1))
        finding_of, summarised_by = _join(bounds, earlier[order], scores[order], *self._columns)
        is_summary = summarised_by >= 0
        return Links(finding_of, summarised_by[is_summary], later[is_summary])


def _with_last(rows: np.ndarray, groups: np.ndarray, most: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """Pair each row with the last few before it in its run of one group."""
    places = np.arange(len(rows))
    firsts = np.maximum(run_starts(opens_run(groups)), places - most)
    return rows[spread(firsts, places)[0]], rows.repeat(places - firsts)


@numba.njit(cache=True)
def _differ(one: int, other: int) -> bool:
    return one != 0 and other != 0 and one != other


@numba.njit(cache=True)
def _is_offered(earlier: Any, later: Any, of_later: Any) -> bool:
    """Whether the later mention stands where a diagnosis of the earlier one would."""
    distance = later.sentence - earlier.sentence
    return (of_later.explains and distance <= 1) or (of_later.hedged and distance == 0)


@numba.njit(cache=True)
def _sizes(earlier: Any, later: Any, of_earlier: Any) -> int:
    one, other = earlier.size_mm, later.size_mm
    if not (one > 0 and other > 0):
        return (one > 0) + 2 * (other > 0)
    if other in (one, of_earlier.mean_size_mm, of_earlier.short_axis_mm):
        return SAME_SIZE
    return NEAR_SIZE if abs(one - other) <= ROUNDING * max(one, other) else OTHER_SIZE


@numba.njit(cache=True)
def _is_measured_cause(earlier: Any, later: Any, of_earlier: Any, of_later: Any) -> bool:
    """In "cholecystitis due to a gallstone of 14 mm" the stone is a finding of its own, and no name for the disease."""
    is_disease = earlier.concept > 0 and not (of_earlier.is_sign or earlier.size_mm > 0)
    is_other_thing = of_later.is_lesion and later.size_mm > 0 and not of_earlier.kinds & of_later.kinds
    return bool(is_disease and is_other_thing and earlier.sentence == later.sentence)


@numba.njit(cache=True)
def _are_apart(
    earlier: Any,
    later: Any,
    of_earlier: Any,
    of_later: Any,
    corrects: bool,
    are_neighbours: np.ndarray,
    may_overlap: np.ndarray,
) -> bool:
    """Whether two mentions state values that one finding cannot have."""
    if earlier.is_present != later.is_present or _differ(earlier.list_no, later.list_no):
        return True
    if of_earlier.is_device != of_later.is_device or _is_measured_cause(earlier, later, of_earlier, of_later):
        return True
    if earlier.organ != later.organ and earlier.is_organ_stated and later.is_organ_stated:
        # A diagnosis may lie in another organ than its sign, as an effusion does that shows as an opacity.
        is_same_node = (of_earlier.is_node or of_later.is_node) and earlier.size_mm == later.size_mm > 0
        if not (is_same_node or are_neighbours[earlier.organ, later.organ] or _is_offered(earlier, later, of_later)):
            return True
    if corrects:
        return False
    if _differ(earlier.laterality, later.laterality):
        return True
    if earlier.organ == later.organ and earlier.site and later.site and not may_overlap[earlier.site, later.site]:
        return True
    if earlier.size_mm > 0 and later.size_mm > 0 and not of_later.is_in_addendum:
        if earlier.section == later.section:
            return earlier.size_mm != later.size_mm or earlier.sentence == later.sentence
        return _sizes(earlier, later, of_earlier) == OTHER_SIZE
    return False


@numba.njit(cache=True)
def _compare(
    firsts: np.ndarray,
    seconds: np.ndarray,
    mentions: np.ndarray,
    facts: np.ndarray,
    are_neighbours: np.ndarray,
    may_overlap: np.ndarray,
) -> np.ndarray:
    """For each pair how its sizes compare, or -1 if it cannot be one finding."""
    sizes = np.full(len(firsts), -1)
    for pair, (first, second) in enumerate(zip(firsts, seconds)):  # noqa: B905  # numba has no strict zip
        earlier, later, of_earlier, of_later = mentions[first], mentions[second], facts[first], facts[second]
        is_related = earlier.concept == later.concept or of_earlier.kinds & of_later.kinds > 0
        if (is_related or earlier.size_mm == later.size_mm > 0 or _is_offered(earlier, later, of_later)) and not (
            _are_apart(earlier, later, of_earlier, of_later, of_later.corrects, are_neighbours, may_overlap)
        ):
            sizes[pair] = _sizes(earlier, later, of_earlier)
    return sizes


@numba.njit(cache=True)
def _join(
    bounds: np.ndarray,
    options: np.ndarray,
    scores: np.ndarray,
    mentions: np.ndarray,
    facts: np.ndarray,
    are_neighbours: np.ndarray,
    may_overlap: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each mention's finding, and for each option the finding that it makes its mention a summary of, or -1.

    A mention's options are the earlier mentions that it probably repeats, the best first.
    """
    finding_of, summarised = np.full(len(mentions), -1), np.full(len(options), -1)
    witnesses, last_fitted = np.full((len(mentions), MOST_WITNESSES + 1), -1, np.int32), np.full(len(mentions), -1)
    for row in range(len(mentions)):
        mention, known = mentions[row], facts[row]
        if mention.is_label:
            continue
        best, rivals = -1, 0
        for option in range(bounds[row], bounds[row + 1]):
            finding = finding_of[options[option]]
            fits = finding >= 0 and last_fitted[finding] != row
            corrects = known.corrects and mentions[options[option]].section != mention.section
            for number in range(MOST_WITNESSES + 1):
                other = witnesses[finding, number]
                if fits and other >= 0 and other != options[option]:
                    fits = not _are_apart(
                        mentions[other], mention, facts[other], known, corrects, are_neighbours, may_overlap
                    )
            if fits:
                last_fitted[finding], best = row, option if best < 0 else best
                if mention.is_multiple or scores[best] - scores[option] < TOO_CLOSE:
                    summarised[option], rivals = finding, rivals + 1

        finding = row
        if rivals:
            earlier = mentions[options[best]]
            is_next = mention.sentence - earlier.sentence <= 1 and mention.section == earlier.section
            is_of_all = mention.is_multiple and (known.explains or known.hedged)  # "consistent with metastases"
            if rivals == 1 or (is_next and not is_of_all) or mention.size_mm > 0:
                finding = finding_of[options[best]]
            elif mention.is_multiple or mention.concept == earlier.concept or known.is_sign:
                continue  # it is a summary of them all, whereas a diagnosis that could be of either is given to neither
            summarised[bounds[row] : bounds[row + 1]] = -1
        finding_of[row], free = finding, 0
        while free < MOST_WITNESSES and witnesses[finding, free] >= 0:
            free += 1
        witnesses[finding, free] = row
    return finding_of, summarised
