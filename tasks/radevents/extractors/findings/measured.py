"""Sort the measurements of one subject into lesions: "nodules of 7 mm on the left and 4 mm on the right" is two."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from radevents.extractors.findings.mentions import Mention
from radevents.extractors.findings.wording import Wording

# The column of findings that each quantity of measurements fills, besides the size.
COLUMNS = {
    "prior_size": "prior_size_mm",
    "solid_size": "solid_size_mm",
    "attenuation": "hu",
    "uptake": "suv",
    **{name: name for name in ("percent", "series", "image")},
}
LONGEST_PLACE = 200  # characters


class Measurement(NamedTuple):
    """A row of measurements. Its offsets count from the start of its sentence, and its event is a row of events."""

    quantity: str
    value: float
    mean_mm: float | None
    short_axis_mm: float | None
    start: int
    end: int
    event: int | None


@dataclass
class Lesion:
    """The values that a sentence gives of one lesion, and the span of it that speaks of this lesion alone."""

    size: Measurement | None
    details: dict[str, Any] = field(default_factory=dict)
    span: tuple[int, int] | None = None

    def give_values(self, mention: Mention) -> None:
        """Give a mention the values that it lacks."""
        mention.details = {name: value for name, value in self.details.items() if value is not None} | mention.details
        if self.size:
            mention.size_mm, mention.is_label = self.size.value, False


def sort_into_lesions(text: str, measurements: list[Measurement], wording: Wording) -> list[Lesion]:
    """One lesion for each size, or one in all when there is none."""
    sizes = [m for m in measurements if m.quantity == "size"]
    lesions = [Lesion(size, {"mean_size_mm": size.mean_mm, "short_axis_mm": size.short_axis_mm}) for size in sizes]
    lesions = lesions or [Lesion(None)]
    for quantity, column in COLUMNS.items():
        stated = [m for m in measurements if m.quantity == quantity]
        if quantity == "percent":
            stated = [
                m for m in stated if not wording.says("other_percentage", text[max(0, m.start - 30) : m.end + 15])
            ]
        at = 0
        for number, measurement in enumerate(stated):
            while at + 1 < len(sizes) and sizes[at + 1].start < measurement.start:
                at += 1
            lesions[number if len(stated) == len(lesions) else at].details.setdefault(column, measurement.value)
    if len(sizes) > 1:
        for lesion, span in zip(lesions, _spans(text, sizes, wording), strict=True):
            lesion.span = span
    elif sizes:
        start = sizes[0].start
        if example := wording.patterns["one_of_several"].search(text, max(0, start - LONGEST_PLACE), start):
            lesions[0].span = example.start(), min(len(text), start + LONGEST_PLACE)
    return lesions


def _spans(text: str, sizes: list[Measurement], wording: Wording) -> list[tuple[int, int]]:
    if wording.says("respectively", text):
        return _split(text, 0, sizes[0].start, len(sizes), wording)
    cuts = [_last_cut(text, one.end, other.start, wording) for one, other in pairwise(sizes)]
    return list(zip([0, *cuts], [*cuts, len(text)], strict=True))


def _split(text: str, start: int, end: int, count: int, wording: Wording) -> list[tuple[int, int]]:
    """The last items of a list, such as "left and right renal cysts"."""
    cuts = [end]
    for _ in range(count - 1):
        cuts.insert(0, _last_cut(text, start, cuts[0], wording))
    return list(zip([start, *cuts], cuts, strict=False))


def _last_cut(text: str, start: int, end: int, wording: Wording) -> int:
    for pattern in wording.between_items:
        if cuts := [match.start() for match in pattern.finditer(text, max(start, end - LONGEST_PLACE), end)]:
            return cuts[-1]
    return start
