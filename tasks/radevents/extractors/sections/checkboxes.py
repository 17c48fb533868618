"""Read checkboxes: "[x]", "( )", "_x_", a ballot box and the like, before or after their options.

A label with one ticked option is a field with that value, so "Effusion: [ ] Yes [x] No" is read as "Effusion: No". Any
other option is a field of its own, which answers yes when it is ticked.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from radevents.text.tokens import Gap, Tokens

TICKED_BOXES, EMPTY_BOXES = frozenset("\u2611\u2612\u2705"), frozenset("\u2610\u25a1\u25fb\u2b1c")
TICKS = frozenset("x\u2713\u2714\u221a")


class Option(NamedTuple):
    """Tokens of one option, with its box and without."""

    first: int
    end: int
    words_first: int
    words_end: int
    is_ticked: bool


class Checklist(NamedTuple):
    """Options that belong together, and the first token of their label if they have one."""

    label: int | None
    options: list[Option]

    @property
    def is_one_field(self) -> bool:
        """Whether the options are the values that the label may take."""
        return self.label is not None and sum(option.is_ticked for option in self.options) <= 1


def find_checklists(tokens: Tokens) -> list[Checklist]:
    """A checklist runs along a line, or down the lines that start with a box."""
    firsts, ends, is_ticked = _boxes(tokens)
    if not len(firsts):
        return []
    lines = np.append(np.flatnonzero(tokens.gaps >= Gap.LINE), len(tokens))
    ends_label = tokens.among({":", "?"})
    # In a report on one line, a full stop after a whole word ends an option, and so does the next label.
    is_stop = tokens.equal_to(".") & np.roll(tokens.ends - tokens.starts > 1, 1)
    stops = np.append(np.flatnonzero(is_stop | (tokens.gaps >= Gap.LINE)), len(tokens))
    colons = np.append(np.flatnonzero(ends_label), len(tokens))
    clause_of = np.searchsorted(stops, firsts, "right") - 1
    checklists: list[Checklist] = []
    boxes = zip(firsts.tolist(), ends.tolist(), is_ticked.tolist(), strict=True)
    keys = zip(clause_of.tolist(), np.searchsorted(colons, firsts).tolist(), strict=True)
    for (clause, colon), grouped in groupby(zip(keys, boxes, strict=True), lambda pair: pair[0]):
        group = [box for _, box in grouped]
        start, end = int(stops[clause] + is_stop[stops[clause]]), int(stops[clause + 1])
        if checklists and checklists[-1].options[-1].end > start:
            start = checklists[-1].options[-1].end
        if colons[colon] < end:
            wide = np.flatnonzero(tokens.gaps[group[-1][1] + 1 : colons[colon]] == Gap.WIDE)
            end = group[-1][1] + 1 + int(wide[-1] if len(wide) else 0)
        value = max(start, int(colons[colon - 1]) + 1) if colon else start
        label = start if value > start else None
        if group[-1][1] >= end:  # "Yes [ ] No [x]"
            starts = [value, *(box_end for _, box_end, _ in group)]
            options = [Option(at, b, at, a, tick) for at, (a, b, tick) in zip(starts, group, strict=False)]
        else:
            label = start if group[0][0] > start else None
            limits = [*(first for first, _, _ in group[1:]), end]
            options = [Option(a, limit, b, limit, tick) for limit, (a, b, tick) in zip(limits, group, strict=True)]
        if not (options := [option for option in options if option.words_first < option.words_end]):
            continue
        if label is None and tokens.gaps[start] == Gap.LINE:
            if checklists and checklists[-1].options[-1].end + is_stop[start - 1] == start:
                checklists[-1].options.extend(options)
                continue
            if ends_label[start - 1]:
                label = int(lines[np.searchsorted(lines, start) - 1])
        checklists.append(Checklist(label, options))
    # A lone "(x)" or "[ ]" in prose is no form.
    return [c for c in checklists if len(c.options) > 1 or _is_set_off(tokens, c.options[0], ends_label)]


def _is_set_off(tokens: Tokens, option: Option, ends_label: np.ndarray) -> bool:
    is_leading = option.words_first > option.first
    return bool(is_leading and (tokens.gaps[option.first] >= Gap.LINE or ends_label[option.first - 1]))


def _boxes(tokens: Tokens) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each box's first token and end, and whether it is ticked."""
    signs = {**dict.fromkeys("[(", 1), **dict.fromkeys("])", 2), "_": 3, **dict.fromkeys(TICKS, 4)}
    opening, closing, blank, tick, empty_box, ticked_box = range(1, 7)
    kinds = np.append(tokens.look_up(signs | dict.fromkeys(EMPTY_BOXES, 5) | dict.fromkeys(TICKED_BOXES, 6)), [0, 0])
    kinds[:-2][(tokens.gaps >= Gap.LINE) & (kinds[:-2] > opening) & (kinds[:-2] < empty_box)] = 0
    at = np.flatnonzero((kinds == opening) | (kinds >= empty_box))
    is_filled = np.isin(kinds[at + 1], (blank, tick)) & (kinds[at + 2] == closing)
    lengths = np.select([kinds[at] >= empty_box, kinds[at + 1] == closing, is_filled], [1, 2, 3], 0)
    is_ticked = (kinds[at] == ticked_box) | ((lengths == 3) & (kinds[at + 1] == tick))
    boxes = np.stack([at, at + lengths, is_ticked])[:, lengths > 0]
    boxes = np.concatenate([boxes, _blanks(tokens)], axis=1)
    firsts, ends, ticks = boxes[:, np.argsort(boxes[0])]
    return firsts, ends, ticks > 0


def _blanks(tokens: Tokens) -> np.ndarray:
    """The same of "_x_" and "___". Underscores also stand for what a de-identifier took out, so an empty blank counts
    only on the line of a ticked one, or at the start of a line in a report that has one."""
    is_blank = tokens.equal_to("_")
    if not is_blank.any():
        return np.zeros((3, 0), np.int64)
    is_joined = tokens.gaps == Gap.NONE
    is_tick = tokens.among(TICKS) & is_joined & np.roll(is_blank, 1) & np.roll(is_blank & is_joined, -1)
    is_part = is_blank | is_tick
    goes_on = is_part & is_joined & np.roll(is_part, 1)
    firsts, ends = np.flatnonzero(is_part & ~goes_on), np.flatnonzero(is_part & ~np.roll(goes_on, -1)) + 1
    is_apart = (ends - firsts > 1) & (~is_joined[firsts] | tokens.equal_to(":")[firsts - 1])
    firsts, ends, ticks = firsts[is_apart], ends[is_apart], np.append(0, np.cumsum(is_tick))
    is_ticked, lines = ticks[ends] > ticks[firsts], np.cumsum(tokens.gaps >= Gap.LINE)[firsts]
    reports = tokens.doc_index[firsts]
    is_box = np.isin(lines, lines[is_ticked])
    is_box |= (tokens.gaps[firsts] >= Gap.LINE) & np.isin(reports, reports[is_ticked])
    return np.stack([firsts, ends, is_ticked])[:, is_box]
