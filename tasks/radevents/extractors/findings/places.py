"""Give mentions their organ, site and side: from their words, else their sentence, their heading or the exam.

Every text that may tell a place goes into one TermIndex, and the rules choose among those texts a column at a time.
"""

from typing import NamedTuple

import numpy as np

from radevents.extractors.events.sides import BILATERAL
from radevents.extractors.findings.groups import marked
from radevents.extractors.findings.mention_table import Mentions
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.settings import settings_of
from radevents.extractors.findings.spans import Spans
from radevents.extractors.findings.terms import ANY_ORGAN, NOT_NAMED, TermIndex
from radevents.extractors.findings.wording import lower

LOOK_BACK = 3  # sentences
LONGEST_SENTENCE = 600  # characters that are searched for a place
NEIGHBOURS = (-2, -1, 1, 2)  # the mentions of its sentence that may share their side with one


class Surroundings(NamedTuple):
    """The texts around each mention, or 0 where they are not needed."""

    sentence: np.ndarray
    plain: np.ndarray  # the sentence without what the finding only lies near
    earlier: np.ndarray  # a sentence before it that names the organ


def add_places(reports: Reports, stated: Mentions, denied: Mentions) -> tuple[Mentions, Mentions]:
    """Both tables with organ, site and laterality filled in. What is denied is placed without its surroundings."""
    for row in stated.has("section", "addendum").nonzero()[0].tolist():
        _correct(reports, stated, row)
    mentions = stated.followed_by(denied)
    Placer(reports, mentions, np.arange(len(mentions)) >= len(stated)).place()
    rows, vocabularies = mentions.rows, mentions.vocabularies
    return Mentions(rows[: len(stated)], vocabularies), Mentions(rows[len(stated) :], vocabularies)


def _correct(reports: Reports, mentions: Mentions, row: int) -> None:
    """In an addendum's "the nodule is on the left, not the right" only the left counts."""
    mention = mentions.rows[row]
    text, start = reports.text_of(mention["sentence"])[:LONGEST_SENTENCE], reports.sentences.starts[mention["sentence"]]
    spans = [match.span() for match in reports.wording.patterns["taken_back"].finditer(lower(text))]
    if any(reports.sides_in(start + first, start + last) for first, last in spans):
        edges = [0, *(edge for span in spans for edge in span), len(text)]
        kept = list(zip(edges[::2], edges[1::2], strict=True))
        if sides := [side for first, last in kept for side in reports.sides_in(start + first, start + last)]:
            mention["laterality"] = mentions.code("laterality", sides[-1])
        mention["loc"] = mentions.code("loc", " ".join(text[first:last] for first, last in kept))
        mention["is_alone"] = False


def _first_given(*choices: np.ndarray) -> np.ndarray:
    """For each row, the first of some codes that is not 0."""
    chosen = choices[-1]
    for choice in reversed(choices[:-1]):
        chosen = choice + chosen * (choice == 0)
    return chosen


class Placer:
    """Decides where the mentions of one batch are. Its columns have a row for each mention."""

    def __init__(self, reports: Reports, mentions: Mentions, is_denied: np.ndarray) -> None:
        self.reports, self.mentions, self.wording = reports, mentions, reports.wording
        anatomy = self.anatomy = reports.anatomy
        self.index = TermIndex(anatomy.terms, anatomy.parent_of, anatomy.is_within)
        self.sentences = mentions["sentence"].astype(np.int64)
        self.setting = settings_of(reports, self.index, self.sentences)
        self.is_denied, self.has_size = is_denied, mentions["size_mm"] > 0
        self.looks_around = ~is_denied & ~mentions.has("introduction", "anaphor")

        locs = self.index.add(Spans.of(["", *mentions.vocabularies["loc"].values[1:]]))
        self.loc, self.shared_loc = locs.take(mentions["loc"]), locs.take(mentions["shared_loc"])
        (attrs, of_attr), (concepts, of_concept) = mentions.distinct("attr"), mentions.distinct("concept")
        names = self.index.add(Spans.of(attrs + concepts))
        self.attr, self.concept = names[of_attr] * ~is_denied, names[len(attrs) + of_concept]

        homes = np.array([anatomy.homes.get(concept, (0, 0)) for concept in concepts], np.int64).reshape(-1, 2)
        possible, known = homes[:, 0][of_concept], mentions["organ"].astype(np.int64)
        self.is_confined, self.home = possible > 0, _first_given(known, homes[:, 1][of_concept])
        self.allowed = np.where(known, 1 << known, np.where(self.is_confined, possible, ANY_ORGAN))

        # What is named with a device or a trace of surgery lies at it, unless it is typical of the lung.
        listed, kinds = self.wording.concepts, self.wording.kinds
        self.is_surgical = mentions.among("concept", listed["devices"] | listed["surgical"])
        is_beside = marked(self.sentences[self.is_surgical], len(reports.sections))[self.sentences]
        places, of_place = mentions.distinct("loc")
        says_so = self.wording.is_said_in("at_surgery", Spans.of(attrs + places))
        is_beside |= says_so[of_attr] | says_so[len(attrs) + of_place]
        self.is_at_surgery = is_beside & ~mentions.among("concept", kinds["lump"] | kinds["airspace"])

    def place(self) -> None:
        """Fill in the mentions' organ, site and laterality."""
        mentions, setting, anatomy, sets = self.mentions, self.setting, self.anatomy, self.index.organ_sets
        nothing = np.zeros(len(mentions), np.int64)
        organ, is_stated = self._organs(Surroundings(nothing, nothing, nothing))
        side = _first_given(mentions["laterality"], self._sides_nearby(organ))
        needs_more = self.looks_around & self._needs_surroundings(organ, is_stated, self._sides(organ, side) > 0)
        looks_back = needs_more & (setting.exam_organ != anatomy.code["lung"]) & (setting.heading == 0)
        around, earlier_side = self._surroundings(needs_more, looks_back)
        is_same_organ = ~is_stated | (self.index.organ_sets[around.earlier] >> organ & 1 > 0)
        side = _first_given(side, earlier_side * (is_same_organ & (sets[self.loc] == 0)))

        organ, is_stated = self._organs(around)
        side = self._sides(organ, side)
        site = self._sites(organ, side, around)
        mentions["organ"][:], mentions["site"][:], mentions["is_organ_stated"][:] = organ, site, is_stated
        mentions["laterality"][:] = _first_given(side, anatomy.side_of[site])

    def _organs(self, around: Surroundings) -> tuple[np.ndarray, np.ndarray]:
        """Each organ, among those that the concept allows, and whether the text or concept states it."""
        index, setting, allowed, code = self.index, self.setting, self.allowed, self.anatomy.code
        sets, any_organ = index.organ_sets, np.full(len(allowed), ANY_ORGAN)
        words = np.where(sets[self.loc], self.loc, self.attr)
        # "Pleural-based, in the right lower lobe" is in the lung.
        is_pleural_based = index.organ(words, any_organ) == code["pleura"]
        is_pleural_based &= index.organ(words, any_organ, skipped=1) == code["lung"]
        in_words = allowed & ~(is_pleural_based.astype(np.int64) << code["pleura"])
        landmarks = sets[around.sentence] & ~sets[around.plain] & ~(1 << setting.exam_organ)
        has_setting = (allowed == ANY_ORGAN) & ((sets[setting.organ_heading] > 0) | (setting.exam_organ > 0))
        usual = self.anatomy.organ_of[self.home]
        # In "a port, and a right upper lobe nodule" only the nodule is in the lung.
        in_sentence = allowed & ~((self.is_surgical & ~self.mentions["is_alone"]).astype(np.int64) << code["lung"])
        is_outside_lung = self.mentions.among("concept", self.wording.concepts["outside_lung"])
        in_context = allowed & ~(is_outside_lung.astype(np.int64) << code["lung"])
        stated = _first_given(
            usual * (allowed == 1 << usual.astype(np.int64)),
            index.organ(words, in_words & ~landmarks),
            index.organ(self.shared_loc, allowed),
            index.organ(self.concept, allowed),
            index.organ(around.plain, in_sentence & ~(has_setting * self.anatomy.groups["named_in_passing"])),
            index.organ(setting.organ_heading, in_context),
        )
        may_lie_anywhere = ~self.is_confined & ~self.mentions.among("concept", self.wording.concepts["signs"])
        is_left_open = (may_lie_anywhere & setting.reaches_abdomen) | self.is_at_surgery
        is_left_open &= setting.exam_organ == code["lung"]
        implied = _first_given(
            index.organ(around.earlier, in_context),
            setting.exam_organ * (allowed >> setting.exam_organ & 1) * ~is_left_open,
            usual * self.is_confined,
            index.organ(words, in_words)
            * ~(is_left_open & self.is_surgical),  # a tube below the diaphragm is not in it
            usual,
        )
        return _first_given(stated, implied), stated > 0

    def _sides(self, organ: np.ndarray, side: np.ndarray) -> np.ndarray:
        """The side from the text, else the heading's or the exam's, in the organs that have one."""
        is_in, setting = self.anatomy.is_in, self.setting
        side = _first_given(side, setting.heading_side, setting.exam_side * is_in["in_limb_or_breast"][organ])
        return side * ~is_in["without_side"][organ]

    def _sites(self, organ: np.ndarray, side: np.ndarray, around: Surroundings) -> np.ndarray:
        """From the first text that names a site of the organ. A concept that has a site cannot lie outside it."""
        anatomy, setting, is_spine = self.anatomy, self.setting, organ == self.anatomy.code["spine"]
        # Of a lesion in two lobes only the lung is sure. Elsewhere the first site is its own.
        takes_first, takes_common = (organ != anatomy.code["lung"]) & ~is_spine, np.zeros(len(organ), bool)
        sentence, site = around.plain * (self.mentions["is_alone"] | is_spine), np.full(len(organ), NOT_NAMED)
        words = (self.loc, self.attr, self.shared_loc)
        for text in (
            setting.level_heading * is_spine,
            *words,
            sentence,
            setting.site_heading,
            around.earlier,
            setting.exam,
        ):
            named = self.index.site(text, organ, side, takes_first if text is self.loc else takes_common)
            site = np.where(site == NOT_NAMED, named, site)
        site, home = np.maximum(site, 0), self.home
        is_outside = (anatomy.organ_of[home] == organ) & (home != organ) & ~anatomy.is_within[site, home]
        return np.where(is_outside, home, site)

    def _needs_surroundings(self, organ: np.ndarray, is_stated: np.ndarray, has_side: np.ndarray) -> np.ndarray:
        """Most findings of a chest exam are placed by their concept or their own words."""
        lung, lacks_loc = self.anatomy.code["lung"], self.mentions["loc"] == 0
        is_unsure = np.where(self.is_confined, ~is_stated | (lacks_loc & has_side), (organ != lung) | lacks_loc)
        return self.has_size | (self.setting.exam_organ != lung) | is_unsure

    def _sides_nearby(self, organ: np.ndarray) -> np.ndarray:
        """For a mention that names no side: both for "the lung bases", or else the only side of its sentence."""
        mentions, concepts, has_size = self.mentions, self.wording.concepts, self.has_size
        stated, sides = mentions["laterality"], np.zeros(len(mentions), np.int64)
        lacks_side = self.looks_around & (stated == 0)
        rows = (lacks_side & ~has_size).nonzero()[0]
        locs, which = mentions.distinct("loc", rows)
        sides[rows] = self.wording.is_said_in("both_sides", Spans.of(locs))[which] * BILATERAL

        only = self.reports.only_sides[self.sentences]
        may_take = lacks_side & (sides == 0) & (only > 0) & ~mentions.among("concept", concepts["diffuse"])
        may_take &= ~((only == BILATERAL) & has_size & ~mentions["is_multiple"])
        sides += only * (may_take & mentions["is_alone"])
        rows = (may_take & ~mentions["is_alone"]).nonzero()[0]
        sides[rows] = only[rows] * self._share_sides(rows, organ, _first_given(stated, sides))
        return sides

    def _share_sides(self, rows: np.ndarray, organ: np.ndarray, side: np.ndarray) -> np.ndarray:
        """Which of some mentions take the side of a sentence with several findings. Each may pass it on to the next.

        An effusion shares its side with the atelectasis beside it, and a stone with its hydronephrosis.
        """
        mentions, concepts = self.mentions, self.wording.concepts
        is_device, can_have_side = (
            mentions.among("concept", concepts["devices"]),
            ~self.anatomy.is_in["without_side"][organ],
        )
        may_follow = mentions.among("introduction", ("added", "explains")) & (self.index.organ_sets[self.loc] == 0)
        shares = mentions.among("concept", concepts["share_a_side"])
        others = np.clip(rows[:, None] + NEIGHBOURS, 0, len(mentions) - 1)
        is_beside = (self.sentences[others] == self.sentences[rows, None]) & ~self.is_denied[others]
        is_beside &= others == rows[:, None] + NEIGHBOURS
        has_side, takes = self._sides(organ, side) > 0, []
        states_side, starts = mentions["laterality"] > 0, mentions["start"]
        for row, neighbours in zip(rows.tolist(), np.where(is_beside, others, -1).tolist(), strict=True):
            sided = [other for other in neighbours if other >= 0 and (has_side if other < row else states_side)[other]]
            is_consequence = may_follow[row] and any(starts[other] < starts[row] for other in sided)
            is_taken = (self.has_size[row] and not sided) or shares[row] or is_consequence
            takes.append(is_taken and not any(is_device[other] for other in sided))
            has_side[row] |= takes[-1] and can_have_side[row]
        return np.array(takes, bool)

    def _surroundings(self, needs_more: np.ndarray, looks_back: np.ndarray) -> tuple[Surroundings, np.ndarray]:
        """The texts around the mentions, and the side of the earlier sentence."""
        reports, count = self.reports, len(self.reports.sections)
        starts, ends = reports.sentences.starts, reports.sentences.ends
        spans = reports.sentences.at(starts, np.minimum(ends, starts + LONGEST_SENTENCE))
        is_holder, is_asking = (marked(self.sentences[which], count) for which in (needs_more, looks_back))
        asking = is_asking.nonzero()[0]
        before = np.maximum(asking - np.arange(1, LOOK_BACK + 1)[:, None], 0)
        read, texts = (is_holder | marked(before, count)).nonzero()[0], np.zeros(count + 1, np.int64)
        texts[read] = self.index.add(spans.take(read))

        holders, plain, landmark = is_holder.nonzero()[0], texts.copy(), self.wording.patterns["landmark"]
        holders = holders[self.wording.sieve("landmark").passes(spans.take(holders))]
        plain[holders] = self.index.add(Spans.of([landmark.sub(" , ", s.lower()) for s in spans.take(holders).texts()]))

        describing = np.full(count, -1)
        describing[asking] = self._describing_sentences(asking, before, texts, spans)
        earlier = np.where(looks_back, describing[self.sentences], -1)
        is_of_spine = self.index.organ_sets[texts[earlier]] == 1 << self.anatomy.code["spine"]
        side = np.append(reports.only_sides, 0)[earlier]
        around = Surroundings(texts[self.sentences] * needs_more, plain[self.sentences] * needs_more, texts[earlier])
        return around, side * ((side != BILATERAL) & ~is_of_spine)

    def _describing_sentences(
        self, asking: np.ndarray, before: np.ndarray, texts: np.ndarray, spans: Spans
    ) -> np.ndarray:
        """For each sentence the nearest before it that names an organ, if that is described at length. Else -1.

        A sentence about the spine counts only if it opens with a level, and is otherwise passed over.
        """
        reports, organs = self.reports, self.index.organ_sets[texts[before]]
        is_in_reach = (before == asking - np.arange(1, LOOK_BACK + 1)[:, None]) & ~reports.in_sections(["impression"])[
            asking
        ]
        is_in_reach &= reports.report_of_sentence[before] == reports.report_of_sentence[asking]
        is_in_reach &= reports.sections[before] == reports.sections[asking]
        is_of_spine = organs == 1 << self.anatomy.code["spine"]
        organs[is_of_spine] *= self.wording.opens("at_level", spans.take(before[is_of_spine]))
        is_described = (
            is_in_reach & (organs & organs - 1 == 0) & (organs & self.anatomy.groups["described_at_length"] > 0)
        )
        nearest = ((organs > 0) | ~is_in_reach).argmax(axis=0), np.arange(len(asking))
        return np.where(is_described[nearest], before[nearest], -1)
