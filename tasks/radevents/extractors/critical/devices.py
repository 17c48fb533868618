"""Give each line, tube and implant one row, with where it ends, by the rules of devices.toml."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest

from radevents.extractors.critical.mentions import LIKELY, Mention, MentionFinder
from radevents.extractors.critical.policy import Device, DeviceRules
from radevents.extractors.critical.reports import Reports
from radevents.extractors.policy_files import CLAUSE_END, affirms
from radevents.text.lexicon import Lexicon

SENTENCES_AHEAD = 3  # that may go on about a device without naming it
MOST_COMPARED = 30  # of the devices before a mention
PLACE_END = re.compile(r"[,;|(]|\.(?!\d)")
SIDE = re.compile(r"\b(left|right)\b(?:\W+\w+){0,4}\W*$", re.I)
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


class Devices:
    """The rules of devices.toml, ready to apply."""

    def __init__(self, rules: DeviceRules) -> None:
        self.rules, self.words = rules, rules.words
        self.terms = Lexicon({name: device.terms for name, device in rules.devices.items()})

    def describe(self, finder: MentionFinder) -> Iterator[list[Description]]:
        """The devices of each report that has any."""
        reports, mentions = finder.reports, finder.find({*self.rules.devices, *self.rules.implants}, self.terms)
        for _, of_report in groupby(filter(self._is_device, mentions), lambda mention: mention.report):
            listed, devices = self._without_repeats(list(of_report)), list[Description]()
            for previous, mention, following in zip_longest([None, *listed[:-1]], listed, listed[1:]):
                if mention and (description := self._read(reports, previous, mention, following)):
                    self._merge(devices, description)
            if devices:
                yield devices

    def _is_device(self, mention: Mention) -> bool:
        """A bare "line" or "tube" needs words that place it."""
        words = self.words
        if words.no_device.search(f"{mention.before[-30:]}@{mention.words}{mention.after[:30]}"):
            return False
        placing = words.placed, words.malpositioned, words.repositioning
        return mention.concept not in self.rules.general or any(one.search(mention.text) for one in placing)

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
        is_removed = mention.change == "resolved" or bool(words.removed.search(f"{mention.before}@{mention.after}"))
        is_removed = is_removed and not words.not_yet.search(mention.text)
        is_there = mention.certainty in LIKELY and (mention.temporality, mention.experiencer) == ("current", "patient")
        if not (is_removed or is_there or (mention.experiencer == "patient" and words.repositioning.search(nearby))):
            return None
        side = SIDE.search(before)
        is_new = mention.change == "new" or bool(words.new.search(nearby))
        laterality = side[1].lower() if side else None
        description = Description(mention, mention.concept, laterality, is_new and not is_removed, is_removed)
        if is_removed:
            return description
        description.is_unchanged = mention.change == "stable"
        if mention.concept in self.rules.implants:
            is_misplaced = affirms(words.malpositioned, nearby, words.not_now)
            description.faults = [("stated", mention)] * is_misplaced
            return description
        pieces = [(mention.end, after)]
        for sentence in reports.following(mention.sentence, SENTENCES_AHEAD):
            text = reports.text(sentence)
            if (following and following.sentence <= sentence) or not words.goes_on.match(text):
                break
            pieces.append((int(reports.starts[sentence]), text))
        self._locate(reports, description, pieces)
        self._judge(reports, description, [f"{before}{mention.words}{after}", *(text for _, text in pieces[1:])])
        return description

    def _locate(self, reports: Reports, description: Description, pieces: Sequence[tuple[int, str]]) -> None:
        words = self.words
        for start, text in pieces:
            if not description.tip and (opening := words.tip.search(text) or words.tip_in.match(text.lstrip(":| "))):
                rest = PLACE_END.split(opening.string[opening.end() :].lstrip(":| \n"))[0]
                description.tip = " ".join(words.tip_ends.split(rest, 1)[0].split()) or None
            for end, millimetres in reports.distances(description.mention.report, start, start + len(text)):
                if not description.landmark and (landmark := words.landmark.match(text[end - start :].lstrip())):
                    description.distance_mm, description.landmark = millimetres, " ".join(landmark[0].lower().split())

    def _judge(self, reports: Reports, description: Description, texts: Sequence[str]) -> None:
        words, mention = self.words, description.mention
        rule = self.rules.devices.get(description.device, NO_DEVICE)
        texts = [words.doubt.sub(";", text) for text in texts]
        is_satisfactory = any(affirms(words.satisfactory, text, words.not_now) for text in texts)
        patterns = {
            "stated": words.malpositioned,
            "repositioning_advised": words.repositioning,
            "wrong_place": None if is_satisfactory else rule.wrong_places,
        }
        reasons = [
            name for name, one in patterns.items() if one and any(affirms(one, text, words.not_now) for text in texts)
        ]
        limits, distance = rule.distance, description.distance_mm
        if (
            limits
            and distance is not None
            and not is_satisfactory
            and limits.landmark.search(description.landmark or "")
        ):
            age = reports.cell(mention.report, "age_years")
            is_child = (
                age < limits.from_age if age is not None else words.infant.search(reports.history(mention.report))
            )
            reasons += ["distance"] * (not is_child and not limits.from_mm <= distance <= limits.to_mm)
        description.faults = [(reason, mention) for reason in reasons]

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
