"""Give a mention its organ, site and side: from its own words, else its sentence, its heading or the exam."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.events import SIDES
from radevents.extractors.findings.anatomy import Anatomy
from radevents.extractors.findings.mentions import Mention, Reports, is_among, values_of
from radevents.extractors.findings.wording import REMEMBERED, Wording
from radevents.learn.distinct import each_distinct

LOOK_BACK = 3  # sentences
LONGEST_SENTENCE = 600  # characters that are searched for a place
ONE_SIDE = ("left", "right")


class Setting(NamedTuple):
    """What a sentence's heading and exam say of the place."""

    heading: str = ""
    heading_side: str | None = None
    exam: str = ""
    exam_side: str | None = None
    usual_organ: str | None = None  # of the exam's body region


class Place(NamedTuple):
    """Where a finding is."""

    organ: str | None
    site: str | None
    laterality: str | None
    is_stated: bool  # whether the organ is from the text or the concept, and not from the exam


class Places:
    """Decides where findings are."""

    def __init__(self, anatomy: Anatomy, wording: Wording) -> None:
        self.anatomy, self.wording, self.groups = anatomy, wording, anatomy.groups
        self.locate = lru_cache(REMEMBERED)(self._locate)
        self._without_landmarks = lru_cache(REMEMBERED)(lambda text: wording.patterns["landmark"].sub(" , ", text))

    def _settings(self, reports: Reports) -> tuple[list[Setting], np.ndarray]:
        """The distinct settings of a batch, and which is each sentence's."""
        table, sentences = reports.batch.reports, reports.sentences
        exams, regions = values_of(table["exam"].fill_null("")), values_of(table["body_region"])
        sides: list[str | None] = [None] * len(table)
        limbs = np.flatnonzero(is_among(table["body_region"], ("extremity", "breast"))).tolist()
        for report, side in zip(limbs, self._sides_of(reports, [exams[report] for report in limbs]), strict=True):
            sides[report] = side
        # The title and the technique often name the side that the exam's code leaves out.
        describing = is_among(sentences["section"], ("exam", "technique")) & np.isin(reports.report_of_sentence, limbs)
        for at in np.flatnonzero(describing).tolist():
            report = reports.column("report")[at]
            sides[report] = sides[report] or reports.side_of(report, reports.starts[at], reports.ends[at])
        # A chest exam's description names no finer place, and is worded in hundreds of ways.
        exams = ["" if region == "chest" else exam for exam, region in zip(exams, regions, strict=True)]
        of_exams, which = each_distinct(
            self._exam, *(pa.array(column, pa.string()) for column in (exams, sides, regions))
        )
        headings = sentences["heading"].fill_null("").combine_chunks().dictionary_encode()
        names = headings.dictionary.to_pylist()
        heading_sides = self._sides_of(reports, names)
        return each_distinct(
            lambda heading, exam: Setting(names[heading], heading_sides[heading], *of_exams[exam]),
            headings.indices,
            pa.array(which[reports.report_of_sentence]),
        )

    def _exam(self, exam: str, side: str | None, region: str | None) -> tuple[str, str | None, str | None]:
        organs = set(self.anatomy.organs_in(exam))
        usual = self.anatomy.regions.get(region)
        return (
            exam,
            side if side in ONE_SIDE else None,
            organs.pop() if len(organs) == 1 and region != "chest" else usual,
        )

    @staticmethod
    def _sides_of(reports: Reports, texts: list[str]) -> list[str | None]:
        return [SIDES[side - 1] if side else None for side in reports.sides.of_texts(texts).tolist()]

    def place_all(self, reports: Reports, mentions: list[Mention]) -> None:
        """Fill in each mention's organ, site and side, and keep the sentences' settings for the denials."""
        reports.settings, reports.setting_of = self._settings(reports)
        settings, which = reports.settings, reports.setting_of.tolist()
        for number, mention in enumerate(mentions):
            setting, sentence = settings[which[mention.sentence]], reports.text(mention.sentence)[:LONGEST_SENTENCE]
            if mention.section == "addendum":
                self._correct(reports, mention, sentence)
            side = mention.laterality or self._side_nearby(reports, mentions, number)
            earlier = ""
            if setting.usual_organ != "lung" and not setting.heading:
                earlier, earlier_side = self._organ_described_before(reports, mention.sentence)
                if not self.anatomy.organs_in(mention.loc or "") and not mention.is_multiple:
                    side = side or earlier_side
            words = (mention.attr, mention.loc, mention.shared_loc)
            place = self.locate(
                mention.concept, mention.organ, words, side, sentence, mention.is_alone, earlier, setting
            )
            mention.organ, mention.site, mention.laterality, mention.is_organ_stated = place

    def _correct(self, reports: Reports, mention: Mention, sentence: str) -> None:
        """In "the nodule is on the left, not the right" only the left counts."""
        spans = [match.span() for match in self.wording.patterns["taken_back"].finditer(sentence)]
        start = reports.starts[mention.sentence]
        if any(reports.sides_in(mention.report, start + first, start + last) for first, last in spans):
            edges = [0, *(edge for span in spans for edge in span), len(sentence)]
            kept = list(zip(edges[::2], edges[1::2], strict=True))
            sides = [
                side for first, last in kept for side in reports.sides_in(mention.report, start + first, start + last)
            ]
            mention.laterality = sides[-1] if sides else mention.laterality
            mention.loc, mention.is_alone = " ".join(sentence[first:last] for first, last in kept), False

    def _side_nearby(self, reports: Reports, mentions: list[Mention], number: int) -> str | None:
        """The side of a mention that names none: "the lung bases", or the only side that its sentence names."""
        mention = mentions[number]
        if mention.loc and not mention.size_mm and self.wording.says("both_sides", mention.loc):
            return "bilateral"
        if mention.concept in self.wording.concepts["diffuse"]:
            return None
        sides = set(reports.sides_in(mention.report, reports.starts[mention.sentence], reports.ends[mention.sentence]))
        if len(sides) != 1 or (mention.size_mm and not mention.is_multiple and "bilateral" in sides):
            return None
        if mention.is_alone:
            return sides.pop()
        neighbours = [
            other for other in mentions[max(0, number - 2) : number + 3] if other.sentence == mention.sentence
        ]
        is_claimed = any(other.laterality and not self._are_neighbours(other, mention) for other in neighbours)
        return None if is_claimed or (mention.loc and mention.concept not in self.anatomy.always_in) else sides.pop()

    def _are_neighbours(self, one: Mention, other: Mention) -> bool:
        """Whether two mentions of a sentence may share a side, as an effusion does with the atelectasis beside it."""
        if {one.concept, other.concept} & self.wording.concepts["devices"]:
            return False
        first, second = (self.anatomy.always_in.get(mention.concept or "", [None])[0] for mention in (one, other))
        return not first or not second or first == second or (first, second) in self.anatomy.neighbours

    def _organ_described_before(self, reports: Reports, sentence: int) -> tuple[str, str | None]:
        """The nearest earlier sentence that names an organ, if it names just one that is described at length."""
        sections, report_of = reports.column("section"), reports.column("report")
        for at in range(sentence - 1, max(sentence - LOOK_BACK, 0) - 1, -1):
            if (
                report_of[at] != report_of[sentence]
                or sections[at] != sections[sentence]
                or sections[at] == "impression"
            ):
                break
            text = reports.text(at)[:LONGEST_SENTENCE]
            if organs := set(self.anatomy.organs_in(text)):
                if organs == {"spine"}:
                    if self.wording.opens_with("at_level", text):
                        return text, None
                    continue
                if len(organs) == 1 and organs <= self.groups["described_at_length"]:
                    side = reports.side_of(report_of[at], reports.starts[at], reports.ends[at])
                    return text, side if side in ONE_SIDE else None
                break
        return "", None

    def _locate(
        self,
        concept: str | None,
        known_organ: str | None,
        words: tuple[str | None, ...],
        side: str | None,
        sentence: str,
        is_alone: bool,
        earlier: str,
        setting: Setting,
    ) -> Place:
        """The place of a mention. Its words are its attr, its loc and the loc of its group."""
        attr, loc, shared = (part or "" for part in words)
        own = f"{loc} , {attr}"
        allowed = [known_organ] if known_organ else self.anatomy.always_in.get(concept or "", [])
        organ, is_stated = self._organ(allowed, concept, own, shared, sentence, earlier, setting)
        if organ is None:
            return Place(None, None, side or setting.heading_side, False)
        side = (
            side or setting.heading_side or (setting.exam_side if organ in self.groups["in_limb_or_breast"] else None)
        )
        side = None if organ in self.groups["without_side"] else side
        nearby = self._without_landmarks(sentence) if is_alone or organ == "spine" else ""
        site = next((place for place in allowed[:1] if place != organ == self.anatomy.organ_of[place]), None)
        for text in (own, shared, nearby, setting.heading, earlier, setting.exam):
            if sites := self.anatomy.sites_in(text, organ, side):
                named = sites[0] if organ != "lung" and text is own else self.anatomy.common_site(sites)
                site = named if site is None or (named and self.anatomy.is_within(named, site)) else site
                break
        return Place(organ, site, side or self.anatomy.sides.get(site or ""), is_stated)

    def _organ(
        self,
        allowed: list[str],
        concept: str | None,
        own: str,
        shared: str,
        sentence: str,
        earlier: str,
        setting: Setting,
    ) -> tuple[str | None, bool]:
        anatomy = self.anatomy
        possible = [anatomy.organ_of[place] for place in allowed]
        if len(possible) == 1:
            return possible[0], True
        in_sentence = anatomy.organs_in(self._without_landmarks(sentence))
        named = anatomy.organs_in(own)
        if named and self._without_landmarks(sentence) != sentence:
            landmarks = set(anatomy.organs_in(sentence)) - set(in_sentence)
            named = [organ for organ in named if organ not in landmarks]
        of_heading = anatomy.organs_in(setting.heading.rpartition(">")[2]) or anatomy.organs_in(setting.heading)
        is_lone = not of_heading and not setting.usual_organ
        stated = [
            *named,
            *anatomy.organs_in(shared),
            *anatomy.organs_in((concept or "").replace("_", " ")),
            *(organ for organ in in_sentence if is_lone or possible or organ not in self.groups["named_in_passing"]),
            *of_heading,
        ]
        assumed = [*anatomy.organs_in(earlier), setting.usual_organ, *possible, *anatomy.organs_in(own)]
        for organs in (stated, assumed):
            for organ in organs:
                if organ and (not possible or organ in possible):
                    return organ, organs is stated
        return None, False
