"""Decide which mentions of a report are one thing.

Each mention is paired with a few earlier ones that could be the same thing, and a classifier scores each pair. The
mention joins the thing with the best score. Whatever the score, it never joins a thing with another side, site, size or
number, unless an addendum corrects it.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from radevents.extractors.findings.anatomy import Anatomy
from radevents.extractors.findings.mentions import OFFERED, Mention
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.things import Thing
from radevents.extractors.findings.wording import REMEMBERED, Wording
from radevents.extractors.sections import ORDER_SECTIONS
from radevents.learn.classifier import Channel, Classifier

SAME, DIFFERENT = "same", "different"
NEAREST, MOST_ALIKE = (
    3,
    8,
)  # earlier mentions to pair with: the last few, and the last few that share a concept or place
SHORT_REPORT = 24  # mentions
ROUNDING = 0.2  # an impression may round a size, or give the mean of its axes
TOO_CLOSE = 0.1  # when two things' scores differ by less, the mention could mean either
PRIME = 1_000_003  # three traits fit one code
WORD = re.compile(r"[a-z]{4,}")
Pair = tuple[Mention, Mention, tuple[str, ...]]  # the earlier mention, the later one, and the traits of the pair
TRAITS = ("concepts", "where", "intro", "role", "side", "site", "organ", "size", "number", "plural", "words", "clash")
COMBINED = (
    *(("concepts", name) for name in ("where", "intro", "size", "plural", "words", "organ")),
    *(("where", name) for name in ("intro", "size", "side", "site", "plural", "words")),
    *(("where", "intro", name) for name in ("concepts", "role")),
    ("intro", "role"),
)


class Option(NamedTuple):
    """An earlier mention that a later one probably repeats."""

    score: float
    earlier: Mention
    corrects: bool


class Linker:
    """Pairs mentions, and joins them into things."""

    def __init__(self, anatomy: Anatomy, wording: Wording) -> None:
        self.anatomy, self.wording, self.signs = anatomy, wording, wording.concepts["signs"]
        self.devices = wording.concepts["devices"]
        self._concepts, self._place_words = lru_cache(REMEMBERED)(self._relate), lru_cache(REMEMBERED)(self._words_of)

    def pairs(self, reports: Reports, mentions: Sequence[Mention]) -> Iterator[Pair]:
        """Each mention with the earlier ones that could be the same thing. There are only a few for each."""
        for _, of_report in groupby((m for m in mentions if not m.is_label), attrgetter("report")):
            for mention, earlier in self._candidates(list(of_report)):
                corrects = mention.section == "addendum" and self._corrects(reports, mention)
                for other in earlier:
                    concepts = self._concepts(other.concept, mention.concept)
                    is_same_size = mention.size_mm and mention.size_mm == other.size_mm
                    is_related = concepts != "unrelated" or is_same_size or self._is_offered(other, mention)
                    if is_related and not self.are_apart(other, mention, corrects):
                        yield other, mention, self._traits(other, mention, concepts, corrects)

    def _candidates(self, mentions: list[Mention]) -> Iterator[tuple[Mention, Iterable[Mention]]]:
        """In a short report all earlier mentions. In a long one the last few, and the last few that are alike."""
        if len(mentions) <= SHORT_REPORT:
            yield from ((mentions[number], mentions[:number]) for number in range(1, len(mentions)))
            return
        alike: dict[Any, list[Mention]] = defaultdict(list)
        for number, mention in enumerate(mentions):
            keys = [mention.concept or mention.attr, (mention.organ, mention.laterality), mention.site, mention.size_mm]
            keys += [*self.wording.kinds[mention.concept], mention.list_no and -mention.list_no]
            earlier = dict.fromkeys(mentions[max(0, number - NEAREST) : number])
            for key in filter(None, keys):
                earlier.update(dict.fromkeys(alike[key][-MOST_ALIKE:]))
                alike[key].append(mention)
            yield mention, earlier

    def link(self, reports: Reports, mentions: Sequence[Mention], classifier: Classifier) -> list[Thing]:
        """The things that the mentions make up."""
        options = _likely_pairs(list(self.pairs(reports, mentions)), classifier)
        things, thing_of = [], dict[Mention, Thing]()
        for mention in mentions:
            if mention.is_label:
                continue
            fitting: dict[Thing, Option] = {}
            for option in options.get(mention, ()):
                if (
                    (thing := thing_of.get(option.earlier))
                    and thing not in fitting
                    and self._fits(thing, mention, option)
                ):
                    fitting[thing] = option
            meant = self._meant(mention, fitting) if fitting else []
            if len(meant) > 1:
                for thing in meant:
                    thing.summaries.append(mention)
                continue
            if not meant:
                things.append(Thing([]))
            thing_of[mention] = meant[0] if meant else things[-1]
            thing_of[mention].mentions.append(mention)
        return things

    def _fits(self, thing: Thing, mention: Mention, option: Option) -> bool:
        others = (other for other in thing.witnesses if other is not option.earlier)
        return not any(self.are_apart(other, mention, option.corrects) for other in others)

    def _meant(self, mention: Mention, fitting: dict[Thing, Option]) -> list[Thing]:
        """Of the things that fit a mention, the best first, those that it speaks of."""
        best, (top, earlier, _) = next(iter(fitting.items()))
        rivals = [thing for thing, option in fitting.items() if mention.is_multiple or top - option.score < TOO_CLOSE]
        is_next = mention.sentence - earlier.sentence <= 1 and mention.section == earlier.section
        is_of_all = mention.is_multiple and mention.introduction in OFFERED  # "consistent with metastases"
        if len(rivals) == 1 or (is_next and not is_of_all) or mention.size_mm:
            return [best]
        # A diagnosis that could be of either thing is given to neither.
        is_diagnosis = not mention.is_multiple and mention.concept not in (earlier.concept, *self.signs)
        return [] if is_diagnosis else rivals

    def are_apart(self, earlier: Mention, later: Mention, corrects: bool = False) -> bool:
        """Whether two mentions state values that one thing cannot have."""
        if earlier.is_present != later.is_present or _differ(earlier.list_no, later.list_no):
            return True
        if (earlier.concept in self.devices) != (later.concept in self.devices) or self._in_other_organs(
            earlier, later
        ):
            return True
        if corrects:
            return False
        if _differ(earlier.laterality, later.laterality):
            return True
        if (
            earlier.organ == later.organ
            and earlier.site
            and later.site
            and not self._may_overlap(earlier.site, later.site)
        ):
            return True
        if earlier.size_mm and later.size_mm and later.section != "addendum":
            if earlier.section == later.section:
                return earlier.size_mm != later.size_mm or earlier.sentence == later.sentence
            return self._sizes(earlier, later) == "different"
        return False

    def _in_other_organs(self, earlier: Mention, later: Mention) -> bool:
        """A diagnosis may lie in another organ than its sign, as an effusion does that shows as an opacity."""
        if earlier.organ == later.organ or not (earlier.is_organ_stated and later.is_organ_stated):
            return False
        if "lymph_node" in (earlier.organ, later.organ) and earlier.size_mm and earlier.size_mm == later.size_mm:
            return False
        return (earlier.organ, later.organ) not in self.anatomy.neighbours and not self._is_offered(earlier, later)

    def _may_overlap(self, site: str, other: str) -> bool:
        return (
            self.anatomy.is_within(site, other)
            or self.anatomy.is_within(other, site)
            or (site, other) in self.anatomy.neighbours
        )

    def _corrects(self, reports: Reports, mention: Mention) -> bool:
        sections, at = reports.column("section"), mention.sentence
        before = reports.text(at - 1) if at and sections[at - 1] == "addendum" else ""
        text = f"{before} {reports.text(at)}"
        is_recalled = mention.introduction == "definite" and self.wording.says("recalls", text)
        return is_recalled or (mention.introduction != "another" and self.wording.says("corrects", text))

    @staticmethod
    def _is_offered(earlier: Mention, later: Mention) -> bool:
        """Whether the later mention stands where a diagnosis of the earlier one would."""
        distance = later.sentence - earlier.sentence
        return (later.introduction == "explains" and distance <= 1) or (
            later.introduction == "hedged" and distance == 0
        )

    def _relate(self, earlier: str | None, later: str | None) -> str:
        if not earlier or not later:
            return "unnamed" if earlier == later else "unrelated"
        if earlier == later:
            return "same"
        if self.wording.kinds[earlier].isdisjoint(self.wording.kinds[later]):
            return "unrelated"
        return "_then_".join("sign" if concept in self.signs else "diagnosis" for concept in (earlier, later))

    def _words_of(self, loc: str | None) -> frozenset[str]:
        """The stems of a place's anatomical words, which tell a canal from a foramen at one level."""
        return frozenset(
            word[:4] for word in WORD.findall((loc or "").lower()) if word in self.wording.words["anatomy"]
        )

    @staticmethod
    def _sizes(earlier: Mention, later: Mention) -> str:
        one, other = earlier.size_mm, later.size_mm
        if not one or not other:
            return "first" if one else "second" if other else "none"
        if other in (one, earlier.details.get("mean_size_mm"), earlier.details.get("short_axis_mm")):
            return "same"
        return "near" if abs(one - other) <= ROUNDING * max(one, other) else "different"

    def _traits(self, earlier: Mention, later: Mention, concepts: str, corrects: bool) -> tuple[str, ...]:
        """The value of each of TRAITS."""
        distance = later.sentence - earlier.sentence
        if earlier.section != later.section:
            where = (
                "correction" if corrects else "after_order" if earlier.section in ORDER_SECTIONS else "later_section"
            )
        else:
            where = "same_sentence" if distance == 0 else "next_sentence" if distance == 1 else "same_section"
        if concepts == "unnamed" and (earlier.attr or "").lower() == (later.attr or "-").lower():
            concepts = "same"
        role = "sign" if earlier.concept in self.signs or not earlier.concept else "diagnosis"
        words, other_words = self._place_words(earlier.loc), self._place_words(later.loc)
        return (
            concepts,
            where,
            later.introduction,
            "offered" if earlier.introduction == "explains" else role,
            _agreement(earlier.laterality, later.laterality),
            _agreement(earlier.site, later.site),
            _agreement(earlier.organ, later.organ),
            self._sizes(earlier, later),
            _agreement(earlier.list_no, later.list_no),
            ("one", "several")[earlier.is_multiple] + ("_one", "_several")[later.is_multiple],
            "none"
            if not other_words
            else "second"
            if not words
            else "different"
            if words.isdisjoint(other_words)
            else "same",
            str(
                _differ(earlier.composition, later.composition)
                or _differ(earlier.change, later.change)
                or _differ(earlier.acuity, later.acuity)
            ),
        )


def _likely_pairs(pairs: Sequence[Pair], classifier: Classifier) -> dict[Mention, list[Option]]:
    """For each mention its options: one of the same size first, then by score, then the nearest."""
    distinct = list(dict.fromkeys(traits for *_, traits in pairs))
    scores = classifier.probabilities(channels(distinct))[:, classifier.labels.index(SAME)].tolist() if pairs else []
    score_of, options = dict(zip(distinct, scores, strict=True)), defaultdict(list)
    for earlier, later, traits in pairs:
        if score_of[traits] > 0.5:
            is_same_size = later.size_mm is not None and later.size_mm == earlier.size_mm
            options[later].append(Option(score_of[traits] + is_same_size, earlier, "correction" in traits))
    for listed in options.values():
        listed.sort(key=lambda option: (option.score, option.earlier.start), reverse=True)
    return options


def channels(pairs: Sequence[tuple[str, ...]]) -> dict[str, Channel]:
    """The classifier's features of pairs: each trait alone, and some together."""
    numbers = {value: zlib.crc32(value.encode()) % PRIME for value in set(chain.from_iterable(pairs))}
    traits = np.fromiter(map(numbers.__getitem__, chain.from_iterable(pairs)), np.int64).reshape(-1, len(TRAITS))
    codes = np.zeros((len(pairs), len(TRAITS) + len(COMBINED)), np.int64)
    for column, names in enumerate((*((name,) for name in TRAITS), *COMBINED)):
        for name in names:
            codes[:, column] = codes[:, column] * PRIME + traits[:, TRAITS.index(name)]
    return {"traits": Channel.of_codes(codes)}


def _differ(one: Any, other: Any) -> bool:
    return one is not None and other is not None and one != other


def _agreement(one: Any, other: Any) -> str:
    if one is None or other is None:
        return "first" if one is not None else "second" if other is not None else "none"
    return "same" if one == other else "different"
