"""Pick the events that name a finding, and read how each is described and brought in."""

import numpy as np

from radevents.extractors.findings.groups import opens_run, run_starts
from radevents.extractors.findings.mention_table import OFFERED, Evidence, Mentions
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.spans import Spans
from radevents.extractors.findings.wording import QUALITIES, Wording
from radevents.learn.ranges import of_next, of_previous

LONGEST_INTRODUCTION = 120  # characters


def find_mentions(reports: Reports) -> tuple[Mentions, Evidence]:
    """The mentions of what is present or has resolved, in the order of the text, and the events behind them."""
    rows = _rows_of_findings(reports)
    mentions = reports.events.take(rows)
    _locate_statements(reports, mentions)
    _describe(mentions, reports.wording)
    is_kept = _absorb_second_words(reports, mentions)
    mentions = mentions.take(is_kept.nonzero()[0])
    openings = _openings(reports, mentions)
    _introduce(reports, mentions, openings)
    _mend_part_solid(reports, mentions, openings)
    _mark_labels(reports, mentions, openings)
    return mentions, Evidence(rows, is_kept.cumsum() - 1)


def _rows_of_findings(reports: Reports) -> np.ndarray:
    """Events with a concept, and those without one whose word is known as a finding or that are called abnormal."""
    events, wording, is_finding = reports.events, reports.wording, reports.has_concept.copy()
    unnamed = (events["is_present"] & reports.is_stated & (events["concept"] == 0)).nonzero()[0]
    has_attr = events["attr"][unnamed] > 0
    is_likely = has_attr & events.where("attr", wording.names_a_finding, unnamed)
    vals, which = events.distinct("val", unnamed[~has_attr])
    is_likely[~has_attr] = wording.is_said_in("abnormal", Spans.of(vals))[which]
    likely = unnamed[is_likely]
    is_finding[likely] = ~events.where("val", lambda val: wording.says("normal", val), likely)
    has_resolved = events.has("change", "resolved") & reports.is_stated
    return reports.in_text_order(is_finding & (events["is_present"] | has_resolved))


def _openings(reports: Reports, mentions: Mentions) -> np.ndarray:
    """Where the words that lead to each mention start: after the mention before it, or with its sentence."""
    sentences = mentions["sentence"]
    return np.where(opens_run(sentences), reports.sentences.starts[sentences], of_previous(mentions["end"]))


def _locate_statements(reports: Reports, mentions: Mentions) -> None:
    """A statement such as "the heart is enlarged" has no attr, so it stands at the first word of its val or loc."""
    rows = (mentions["start"] < 0).nonzero()[0]
    statements, starts, ends = mentions.take(rows), [], [0]
    openings, limits = _openings(reports, mentions)[rows], reports.sentences.ends[statements["sentence"]]
    words = zip(statements.values("val"), statements.values("loc"), strict=True)
    for (val, loc), opening, limit in zip(words, openings.tolist(), limits.tolist(), strict=True):
        word, opening = (val or loc or "").partition(" ")[0], opening if opening >= 0 else ends[-1]
        starts.append(max(opening, reports.text.find(word, opening, limit)))
        ends.append(starts[-1] + len(word))
    mentions["start"][rows], mentions["end"][rows] = starts, ends[1:]


def _describe(mentions: Mentions, wording: Wording) -> None:
    """Fill in the qualities, from the val or else the attr, and whether it speaks of several."""
    (vals, of_val), (attrs, of_attr) = mentions.distinct("val"), mentions.distinct("attr")
    phrases = Spans.of(vals + attrs)
    for name in QUALITIES:
        codes = wording.quality_in(name, phrases, mentions.vocabularies[name])
        mentions[name][:] = np.where(codes[of_val], codes[of_val], codes[len(vals) + of_attr])
    is_plural = np.fromiter(map(wording.is_plural, attrs), bool, len(attrs))
    are_several = wording.is_said_in("several", phrases.take(np.arange(len(vals))))
    mentions["is_multiple"][:] = is_plural[of_attr] | are_several[of_val]


def _absorb_second_words(reports: Reports, mentions: Mentions) -> np.ndarray:
    """A "mass lesion" is one mention. Returns for each mention whether it is kept."""
    wording, is_kept = reports.wording, np.ones(len(mentions), bool)
    is_sign, concepts = mentions.among("concept", wording.concepts["signs"]), mentions.vocabularies["concept"].values
    rows = (is_sign[:-1] & is_sign[1:] & ~opens_run(mentions["sentence"])[1:]).nonzero()[0] + 1
    gaps, absorbed_by = reports.sentences.at(mentions["end"][rows - 1], mentions["start"][rows]), dict[int, int]()
    for row, gap in zip(rows.tolist(), gaps.texts(), strict=True):
        if not wording.patterns["joins_words"].fullmatch(gap):
            continue
        first = absorbed_by.get(row - 1, row - 1)
        mention, second_word = mentions.rows[first], mentions.rows[row]
        if wording.kinds_of(concepts[mention["concept"]]) & wording.kinds_of(concepts[second_word["concept"]]):
            absorbed_by[row], is_kept[row], mention["end"] = first, False, second_word["end"]
            for name in ("loc", "laterality", "change", "is_multiple", *QUALITIES):
                mention[name] = mention[name] or second_word[name]
    return is_kept


def _introduce(reports: Reports, mentions: Mentions, openings: np.ndarray) -> None:
    wording, starts, ends = reports.wording, mentions["start"], mentions["end"]
    before = reports.sentences.at(np.maximum(openings, starts - LONGEST_INTRODUCTION), starts)
    introductions = mentions["introduction"]
    introductions[:] = mentions.vocabularies["introduction"].encode(map(wording.introduction, before.texts()))
    is_first = opens_run(mentions["sentence"])
    mentions["is_alone"][:] = is_first & ~of_next(~is_first)

    # In "likely atelectasis, scarring or pneumonia" each is offered as the first is.
    leaders = run_starts(is_first | ~(mentions.has("introduction", "alternative") | (starts - before.starts < 3)))
    introductions[:] = np.where(mentions.among("introduction", OFFERED)[leaders], introductions[leaders], introductions)

    # In "the mass displaces the right ureter" the place and side are not those of the mass.
    rows = (mentions.has("introduction", "definite") & ~mentions.has("section", "addendum")).nonzero()[0]
    articles = before.at(np.maximum(before.starts[rows], starts[rows] - 6), starts[rows])
    rows = rows[wording.is_said_in("bare_article", articles)]
    rows = rows[~wording.opens("placed", before.at(ends[rows], ends[rows] + 30))]
    introductions[rows] = mentions.code("introduction", "anaphor")
    mentions["loc"][rows] = mentions["laterality"][rows] = 0


def _mend_part_solid(reports: Reports, mentions: Mentions, openings: np.ndarray) -> None:
    """The tagger may part "part solid", so a solid finding is looked at again with the words before it."""
    rows = mentions.has("composition", "solid").nonzero()[0]
    wider = reports.sentences.at(np.maximum(openings[rows], mentions["start"][rows] - 60), mentions["end"][rows])
    compositions = (reports.wording.quality("composition", text) or "solid" for text in wider.texts())
    mentions["composition"][rows] = mentions.vocabularies["composition"].encode(compositions)


def _mark_labels(reports: Reports, mentions: Mentions, openings: np.ndarray) -> None:
    """Mark the mentions that name no finding after all. The first rule that is about a mention decides."""
    wording, text, is_unnamed = reports.wording, reports.text, mentions["concept"] == 0
    is_label, starts, ends = mentions["is_label"], mentions["start"], mentions["end"]

    # A word such as "fluid" may be a field's name, or a feature of the finding before it.
    is_field = np.frombuffer(reports.sentences.letters, np.uint8).take(ends, mode="clip") == ord(":")
    is_added = ~opens_run(mentions["sentence"]) & mentions.has("introduction", "added")
    may_be_feature = is_unnamed & (is_field | is_added)
    is_label[may_be_feature] = mentions.where("attr", lambda attr: wording.says("feature", attr), may_be_feature)

    rows = (~may_be_feature & mentions.has("section", "other")).nonzero()[0]
    is_label[rows] = wording.is_said_in("presents_patient", reports.sentences.take(mentions["sentence"][rows]))

    may_be_normal = is_unnamed | mentions.among("concept", wording.concepts["also_normal"])
    rows = (may_be_normal & ~may_be_feature & ~is_label).nonzero()[0]
    edges = (np.maximum(openings, starts - 20)[rows].tolist(), starts[rows].tolist(), ends[rows].tolist())
    around = [
        f"{val or ''} {text[opening:start]}|{text[end : end + 25]}"
        for val, opening, start, end in zip(mentions.take(rows).values("val"), *edges, strict=True)
    ]
    is_label[rows] = wording.is_said_in("called_normal", Spans.of(around))
