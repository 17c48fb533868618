"""Sort the measurements of one subject into lesions: "nodules of 7 mm on the left and 4 mm on the right" is two."""

from dataclasses import dataclass
from itertools import pairwise

from radevents.extractors.findings.mention_table import Measurement, Mention
from radevents.extractors.findings.wording import Wording

LONGEST_PLACE = 200  # characters


@dataclass(slots=True)
class Lesion:
    """The measurements that a sentence gives of one lesion, and the span of it that speaks of this lesion alone."""

    size: Measurement | None
    measurements: list[Measurement]
    span: tuple[int, int] | None = None

    def give_to(self, mention: Mention) -> None:
        """Add its measurements to those of a mention."""
        mention.measurements += self.measurements
        if self.size:
            mention.size_mm, mention.is_label = self.size.value, False


def sort_into_lesions(text: str, measurements: list[Measurement], wording: Wording) -> list[Lesion]:
    """One lesion for each size, or one in all when there is none. The sentence's text is in lower case."""
    sizes = [measurement for measurement in measurements if measurement.quantity == "size"]
    if not sizes:
        return [Lesion(None, measurements)]
    if len(sizes) == 1:
        start = sizes[0].start
        example = wording.patterns["one_of_several"].search(text, max(0, start - LONGEST_PLACE), start)
        return [Lesion(sizes[0], measurements, example and (example.start(), min(len(text), start + LONGEST_PLACE)))]
    lesions = [Lesion(size, [], span) for size, span in zip(sizes, _spans(text, sizes, wording), strict=True)]
    for quantity in dict.fromkeys(measurement.quantity for measurement in measurements):
        stated, at = [measurement for measurement in measurements if measurement.quantity == quantity], 0
        for number, measurement in enumerate(stated):
            while at + 1 < len(sizes) and sizes[at + 1].start < measurement.start:
                at += 1
            lesions[number if len(stated) == len(lesions) else at].measurements.append(measurement)
    return lesions


def _spans(text: str, sizes: list[Measurement], wording: Wording) -> list[tuple[int, int]]:
    if wording.says("respectively", text):
        if places := wording.patterns["places_in_turn"].match(text, sizes[-1].end):
            return _split(text, *places.span(1), len(sizes), wording)
        return _split(text, 0, sizes[0].start, len(sizes), wording)
    if len(sizes) == 2 and text[sizes[0].end : sizes[1].start].strip() == "/":
        start, after = sizes[0].start, wording.patterns["slashed_places_after"].match(text, sizes[1].end)
        if places := after or wording.patterns["slashed_places"].search(text, max(0, start - LONGEST_PLACE), start):
            return [places.span(1), places.span(2)]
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
