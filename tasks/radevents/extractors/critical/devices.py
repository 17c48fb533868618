"""Give each line, tube and implant one row, with where it ends, by the rules of devices.toml."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import NamedTuple

from radevents.extractors.critical.mentions import LIKELY, Mention, MentionFinder
from radevents.extractors.critical.policy import Device, DeviceRules
from radevents.extractors.critical.reports import Reports
from radevents.extractors.policy_files import CLAUSE_END, affirms
from radevents.extractors.rows import CACHED
from radevents.text.lexicon import Lexicon
from radevents.text.patterns import compile_pattern

SENTENCES_AHEAD = 3  # that may go on about a device without naming it
MOST_COMPARED = 30  # of the devices before a mention
PLACE_END = re.compile(r"[,;|(]|\.(?!\d)")
SIDE = compile_pattern(r"\b(left|right)\b(?:\W+\w+){0,4}\W*$", re.I)
NO_DEVICE = Device()


@dataclass(slots=True)
class Description:
    """What a report says of one device, in one place or in all."""

    mention: Mention
    device: str
    laterality: str | None
    is_new: bool
    is_removed: bool
    tip: str | None = None
    distance_mm: float | None = None
    landmark: str | None = None
    # Each reason to think it malpositioned, with the mention that gives it.
    faults: list[tuple[str, Mention]] = field(default_factory=list)
    is_unchanged: bool = False

    @property
    def needs_action(self) -> bool:
        """A wrong position that is called unchanged is no news, unless the report still advises moving it."""
        is_advised = any(reason == "repositioning_advised" for reason, _ in self.faults)
        return bool(self.faults) and (is_advised or not self.is_unchanged)


class Remarks(NamedTuple):
    """What the words around a device's name say of it, but for where it ends."""

    laterality: str | None
    is_new: bool
    is_removed: bool
    is_removal_planned: bool
    is_to_be_moved: bool
    is_called_misplaced: bool


class Devices:
    """The rules of devices.toml, ready to apply."""

    def __init__(self, rules: DeviceRules) -> None:
        self.rules, self.words = rules, rules.words
        self.terms = Lexicon({name: device.terms for name, device in rules.devices.items()})
        self.concepts, remembered = {*rules.devices, *rules.implants}, lru_cache(CACHED)
        self._is_device, self._remarks = remembered(self._names_device), remembered(self._read_remarks)
        self._tip, self._faults = remembered(self._read_tip), remembered(self._read_faults)

    def describe(self, finder: MentionFinder) -> Iterator[list[Description]]:
        """The devices of each report that has any."""
        reports, candidates = finder.reports, finder.find(self.concepts, self.terms)
        mentions = [one for one in candidates if self._is_device(one.concept, one.before, one.words, one.after)]
        for _, of_report in groupby(mentions, attrgetter("report")):
            listed, devices = self._without_repeats(list(of_report)), list[Description]()
            for previous, mention, following in zip_longest([None, *listed[:-1]], listed, listed[1:]):
                if mention and (description := self._read(reports, previous, mention, following)):
                    self._merge(devices, description)
            if devices:
                yield devices

    def _names_device(self, concept: str, before: str, name: str, after: str) -> bool:
        """A bare "line" or "tube" needs words that place it."""
        words, text = self.words, f"{before}{name}{after}"
        placing = words.placed, words.malpositioned, words.repositioning
        if concept in self.rules.general and not any(one.search(text) for one in placing):
            return False
        return not words.no_device.search(f"{before[-30:]}@{name}{after[:30]}")

    def _without_repeats(self, mentions: list[Mention]) -> list[Mention]:
        """In "PICC line" and "the pacemaker and its leads" the second name is the first device again."""
        kept = mentions[:1]
        for mention in mentions[1:]:
            last = kept[-1]
            is_part = mention.concept in self.rules.general and self._is_a(last.concept, mention.concept)
            if last.sentence != mention.sentence or not (is_part and mention.start - last.end < 12):
                kept.append(mention)
        return kept

    def _read(
        self, reports: Reports, previous: Mention | None, mention: Mention, following: Mention | None
    ) -> Description | None:
        words, before, after = self.words, mention.before, mention.after
        # Between two devices of one sentence, the last comma or "and" parts what is said of each.
        if previous and previous.sentence == mention.sentence:
            before = CLAUSE_END.split(before[max(0, len(before) - mention.start + previous.end) :])[-1]
        if following and following.sentence == mention.sentence:
            after = after[: following.start - mention.end]
            after = after[: max((end.start() for end in CLAUSE_END.finditer(after)), default=len(after))]
        nearby = f"{before}@{after}"
        remarks = self._remarks(before, nearby, f"{mention.before}@{mention.after}", mention.text)
        is_removed = (remarks.is_removed or mention.change == "resolved") and not remarks.is_removal_planned
        is_there = mention.certainty in LIKELY and mention.temporality == "current"
        if not (is_removed or (mention.experiencer == "patient" and (is_there or remarks.is_to_be_moved))):
            return None
        is_new = (remarks.is_new or mention.change == "new") and not is_removed
        description = Description(mention, mention.concept, remarks.laterality, is_new, is_removed)
        if is_removed:
            return description
        description.is_unchanged = mention.change == "stable"
        if mention.concept in self.rules.implants:
            description.faults = [("stated", mention)] * remarks.is_called_misplaced
            return description
        self._locate(reports, description, mention.end, after)
        texts = [f"{before}{mention.words}{after}"]
        for sentence in reports.following(mention.report, mention.sentence, SENTENCES_AHEAD):
            if (following and following.sentence <= sentence) or not words.goes_on.match(
                text := reports.text(sentence)
            ):
                break
            self._locate(reports, description, reports.starts.item(sentence), text)
            texts.append(text)
        reasons, is_satisfactory = self._faults(mention.concept, *texts)
        if description.landmark and not is_satisfactory and self._is_too_near_or_far(reports, description):
            reasons = [*reasons, "distance"]
        description.faults = [(reason, mention) for reason in reasons]
        return description

    def _read_remarks(self, before: str, nearby: str, marked: str, sentence: str) -> Remarks:
        """In `nearby`, which is its part of the sentence, and in `marked`, which is all, an @ stands for its name."""
        words, side = self.words, SIDE.search(before)
        return Remarks(
            side[1].lower() if side else None,
            bool(words.new.search(nearby)),
            bool(words.removed.search(marked)),
            bool(words.not_yet.search(sentence)),
            bool(words.repositioning.search(nearby)),
            affirms(words.malpositioned, nearby, words.not_now),
        )

    def _locate(self, reports: Reports, description: Description, start: int, text: str) -> None:
        """Take its tip and its distance from a text that starts there, unless it has them."""
        description.tip = description.tip or self._tip(text)
        for end, millimetres in reports.distances(description.mention.report, start, start + len(text)):
            if not description.landmark and (landmark := self.words.landmark.match(text[end - start :].lstrip())):
                description.distance_mm, description.landmark = millimetres, " ".join(landmark[0].lower().split())

    def _read_tip(self, text: str) -> str | None:
        words = self.words
        if not (opening := words.tip.search(text) or words.tip_in.match(text.lstrip(":| "))):
            return None
        rest = PLACE_END.split(opening.string[opening.end() :].lstrip(":| \n"), 1)[0]
        return " ".join(words.tip_ends.split(rest, 1)[0].split()) or None

    def _read_faults(self, device: str, *texts: str) -> tuple[list[str], bool]:
        """The reasons that the words give to think it malpositioned, and whether they call it satisfactory."""
        words, wrong_places = self.words, self.rules.devices.get(device, NO_DEVICE).wrong_places
        said = set[str]()
        patterns = {
            "satisfactory": words.satisfactory,
            "stated": words.malpositioned,
            "repositioning_advised": words.repositioning,
            "wrong_place": wrong_places,
        }
        for text in texts:
            sure = words.doubt.sub(";", text)
            said.update([name for name, one in patterns.items() if one and affirms(one, sure, words.not_now)])
        is_satisfactory = "satisfactory" in said
        said -= {"satisfactory", "wrong_place"} if is_satisfactory else set()
        return [name for name in patterns if name in said], is_satisfactory

    def _is_too_near_or_far(self, reports: Reports, description: Description) -> bool:
        limits, report = self.rules.devices.get(description.device, NO_DEVICE).distance, description.mention.report
        if not limits or description.distance_mm is None or not limits.landmark.search(description.landmark or ""):
            return False
        if limits.from_mm <= description.distance_mm <= limits.to_mm:
            return False
        age = reports.cell(report, "age_years")
        return not (age < limits.from_age if age is not None else self.words.infant.search(reports.history(report)))

    def _is_a(self, device: str, general: str) -> bool:
        return device == general or general in self.rules.devices.get(device, NO_DEVICE).is_a

    def _merge(self, devices: list[Description], new: Description) -> None:
        """Add a description to the latest device that it may speak of, or as a device of its own."""
        for known in reversed(devices[-MOST_COMPARED:]):
            is_same_kind = self._is_a(known.device, new.device) or self._is_a(new.device, known.device)
            is_same_side = None in (known.laterality, new.laterality) or known.laterality == new.laterality
            if is_same_kind and is_same_side and known.is_removed == new.is_removed:
                known.device = new.device if self._is_a(new.device, known.device) else known.device
                for name in ("laterality", "tip", "is_new", "is_unchanged"):
                    setattr(known, name, getattr(known, name) or getattr(new, name))
                if not known.landmark:
                    known.distance_mm, known.landmark = new.distance_mm, new.landmark
                known.faults += new.faults
                return
        devices.append(new)
