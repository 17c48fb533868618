"""Give a mention its organ, site and side: from its own words, else its sentence, its heading or the exam."""

from functools import lru_cache
from typing import NamedTuple

from radevents.extractors.findings.anatomy import Anatomy
from radevents.extractors.findings.mentions import Mention
from radevents.extractors.findings.reports import ONE_SIDE, Reports, Setting
from radevents.extractors.findings.wording import REMEMBERED, Wording

LOOK_BACK = 3  # sentences
LONGEST_SENTENCE = 600  # characters that are searched for a place


class Words(NamedTuple):
    """What a mention itself says."""

    concept: str | None
    attr: str | None
    loc: str | None
    shared_loc: str | None
    organ: str | None  # if it is known already
    side: str | None


class Surroundings(NamedTuple):
    """What stands around a mention."""

    sentence: str = ""
    is_alone: bool = False  # whether the sentence mentions no other finding
    earlier: str = ""  # a sentence before it that names the organ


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

    def place_all(self, reports: Reports, mentions: list[Mention]) -> None:
        """Fill in each mention's organ, site and side."""
        settings, setting_of = reports.settings[0], reports.settings[1].tolist()
        for number, mention in enumerate(mentions):
            setting = settings[setting_of[mention.sentence]]
            if mention.section == "addendum":
                self._correct(reports, mention)
            is_anaphor = mention.introduction == "anaphor"
            side = mention.laterality or (None if is_anaphor else self._side_nearby(reports, mentions, number))
            words = Words(mention.concept, mention.attr, mention.loc, mention.shared_loc, mention.organ, side)
            place = self.locate(words, setting)
            if not is_anaphor and self._needs_surroundings(mention, place, setting):
                earlier = ""
                if setting.usual_organ != "lung" and not setting.heading:
                    earlier, earlier_side = self._organ_described_before(reports, mention.sentence)
                    is_same_organ = not place.is_stated or place.organ in self.anatomy.organs_in(earlier)
                    if is_same_organ and not side and not self.anatomy.organs_in(mention.loc or ""):
                        words = words._replace(side=earlier_side)
                sentence = reports.text(mention.sentence)[:LONGEST_SENTENCE]
                place = self.locate(words, setting, Surroundings(sentence, mention.is_alone, earlier))
            mention.organ, mention.site, mention.laterality, mention.is_organ_stated = place

    def _needs_surroundings(self, mention: Mention, place: Place, setting: Setting) -> bool:
        """Most findings of a chest radiograph are placed by their concept or their own words, which is quicker."""
        if mention.size_mm or setting.usual_organ != "lung":
            return True
        if mention.concept in self.anatomy.always_in:
            return not place.is_stated or (not mention.loc and place.laterality is not None)
        return place.organ != "lung" or not mention.loc

    def _correct(self, reports: Reports, mention: Mention) -> None:
        """In "the nodule is on the left, not the right" only the left counts."""
        sentence, start = reports.text(mention.sentence)[:LONGEST_SENTENCE], reports.starts[mention.sentence]
        spans = [match.span() for match in self.wording.patterns["taken_back"].finditer(sentence)]
        if any(reports.sides_in(mention.report, start + first, start + last) for first, last in spans):
            edges = [0, *(edge for span in spans for edge in span), len(sentence)]
            kept = list(zip(edges[::2], edges[1::2], strict=True))
            sides = [side for a, b in kept for side in reports.sides_in(mention.report, start + a, start + b)]
            mention.laterality = sides[-1] if sides else mention.laterality
            mention.loc, mention.is_alone = " ".join(sentence[first:last] for first, last in kept), False

    def _side_nearby(self, reports: Reports, mentions: list[Mention], number: int) -> str | None:
        """The side of a mention that names none: "the lung bases", or the only side that its sentence names."""
        mention, concepts = mentions[number], self.wording.concepts
        if mention.loc and not mention.size_mm and self.wording.is_on_both_sides(mention.loc):
            return "bilateral"
        side = reports.only_sides[mention.sentence]
        if not side or mention.concept in concepts["diffuse"]:
            return None
        if side == "bilateral" and mention.size_mm and not mention.is_multiple:
            return None
        if mention.is_alone:
            return side
        # An effusion shares its side with the atelectasis beside it, and a stone with its hydronephrosis.
        neighbours = [
            other for other in mentions[max(0, number - 2) : number + 3] if other.sentence == mention.sentence
        ]
        sided = [other for other in neighbours if other.laterality]
        if any(other.concept in concepts["devices"] for other in sided):
            return None
        if mention.size_mm and not sided:
            return side
        is_consequence = mention.introduction in ("added", "explains") and any(m.start < mention.start for m in sided)
        is_placed_itself = bool(self.anatomy.organs_in(mention.loc or ""))
        return (
            side if mention.concept in concepts["share_a_side"] or (is_consequence and not is_placed_itself) else None
        )

    def _organ_described_before(self, reports: Reports, sentence: int) -> tuple[str, str | None]:
        """The nearest earlier sentence that names an organ, if it names just one that is described at length."""
        sections, report_of = reports.column("section"), reports.column("report")
        for at in range(sentence - 1, max(sentence - LOOK_BACK, 0) - 1, -1):
            if report_of[at] != report_of[sentence] or not sections[at] == sections[sentence] != "impression":
                break
            text = reports.text(at)[:LONGEST_SENTENCE]
            organs = set(self.anatomy.organs_in(text))
            if organs == {"spine"}:
                if self.wording.opens_with("at_level", text):
                    return text, None
            elif len(organs) == 1 and organs <= self.groups["described_at_length"]:
                return text, reports.only_sides[at] if reports.only_sides[at] in ONE_SIDE else None
            elif organs:
                break
        return "", None

    def _locate(self, words: Words, setting: Setting, around: Surroundings | None = None) -> Place:
        anatomy, around = self.anatomy, around or Surroundings()
        allowed = [words.organ] if words.organ else anatomy.always_in.get(words.concept or "", [])
        organ, is_stated = self._organ([anatomy.organ_of[place] for place in allowed], words, setting, around)
        side = words.side or setting.heading_side
        if organ is None:
            return Place(None, None, side, False)
        side = side or (setting.exam_side if organ in self.groups["in_limb_or_breast"] else None)
        side = None if organ in self.groups["without_side"] else side
        usual = next((place for place in allowed[:1] if place != organ == anatomy.organ_of[place]), None)
        site = self._site(organ, side, words, setting, around)
        site = site if not usual or (site and anatomy.is_within(site, usual)) else usual
        return Place(organ, site, side or anatomy.sides.get(site or ""), is_stated)

    def _organ(
        self, possible: list[str], words: Words, setting: Setting, around: Surroundings
    ) -> tuple[str | None, bool]:
        """The organ, among those that the concept allows, and whether the text states it."""
        if len(possible) == 1:
            return possible[0], True
        organs_in = self.anatomy.organs_in
        in_words, plain = (
            organs_in(words.loc or "") or organs_in(words.attr or ""),
            self._without_landmarks(around.sentence),
        )
        in_words = (
            in_words[1:] if in_words[:2] == ["pleura", "lung"] else in_words
        )  # "pleural-based, in the right lower lobe"
        landmarks = set(organs_in(around.sentence)) - set(organs_in(plain)) if plain != around.sentence else ()
        of_heading = organs_in(setting.heading.rpartition(">")[2]) or organs_in(setting.heading)
        in_passing = self.groups["named_in_passing"] if not possible and (of_heading or setting.usual_organ) else ()
        stated = (
            *(organ for organ in in_words if organ not in landmarks or organ == setting.usual_organ),
            *organs_in(words.shared_loc or ""),
            *organs_in((words.concept or "").replace("_", " ")),
            *(organ for organ in organs_in(plain) if organ not in in_passing),
            *of_heading,
        )
        usual = self.anatomy.usually_in.get(words.concept)
        for organs in (stated, (*organs_in(around.earlier), setting.usual_organ, *possible, *in_words, usual)):
            for organ in organs:
                if organ and (not possible or organ in possible):
                    return organ, organs is stated
        return None, False

    def _site(self, organ: str, side: str | None, words: Words, setting: Setting, around: Surroundings) -> str | None:
        anatomy = self.anatomy
        # "Lungs and airways" is no site, though "L4-L5" and "Nodule 2 > Lingula" are.
        heading = "" if len(anatomy.terms_in(setting.heading.rpartition(">")[2])) > 1 else setting.heading
        sentence = self._without_landmarks(around.sentence) if around.is_alone or organ == "spine" else ""
        level = heading if organ == "spine" and self.wording.says("at_level", heading) else ""
        for text in (level, words.loc, words.attr, words.shared_loc, sentence, heading, around.earlier, setting.exam):
            if text and (sites := anatomy.sites_in(text, organ, side)):
                # Of a lesion in two lobes only the lung is sure. Elsewhere the first site is its own.
                return sites[0] if text is words.loc and organ not in ("lung", "spine") else anatomy.common_site(sites)
        return None
