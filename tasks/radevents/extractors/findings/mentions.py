"""Pick the events that name a finding, and hold what is known of each mention."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from radevents.extractors.findings.reports import POSITIVE, Reports, is_among, values_of
from radevents.extractors.findings.wording import Wording
from radevents.learn.distinct import each_distinct

OFFERED = ("explains", "hedged")  # the introductions of a diagnosis
LONGEST_INTRODUCTION = 120  # characters


@dataclass(slots=True, eq=False)
class Mention:
    """One mention of one thing. A sentence that lists two sizes for one word gives two."""

    events: list[int]  # the rows of the batch's events that speak of it
    report: int  # its place in the batch
    sentence: int  # its place among the batch's sentences
    start: int  # in the report's text
    end: int
    attr: str | None
    loc: str | None
    concept: str | None
    certainty: str = POSITIVE[0]
    is_present: bool = True
    laterality: str | None = None
    change: str | None = None
    section: str = ""
    introduction: str = "none"  # a key of [introductions] in the lexicon, or anaphor as in "the mass"
    is_multiple: bool = False
    is_label: bool = False  # such as a lead-in, which only says what follows and gets no row
    is_alone: bool = True  # whether its sentence mentions no other finding
    composition: str | None = None
    severity: str | None = None
    acuity: str | None = None
    shared_loc: str | None = None  # the place of the group that it is one of
    organ: str | None = None
    site: str | None = None
    is_organ_stated: bool = False
    is_in_addendum: bool = False  # of a whole thing: whether an addendum mentions it
    list_no: int | None = None
    size_mm: float | None = None
    details: dict[str, Any] = field(default_factory=dict)  # the columns of findings that few things have

    def copy(self) -> "Mention":
        """A copy with details of its own."""
        mention = Mention(*_VALUES(self))
        mention.details = dict(self.details)
        return mention


_VALUES = attrgetter(*Mention.__slots__)


def find_mentions(reports: Reports, wording: Wording) -> list[Mention]:
    """The mentions of what is present or has resolved, in the order of the text."""
    rows = _rows_of_findings(reports, wording)
    names = ("attr", "val", "loc", "concept", "certainty", "is_present", "laterality", "change", "section")
    columns = [values_of(reports.events[name].take(rows)) for name in names]
    columns += [values_of(reports.events[name].take(rows).fill_null(-1)) for name in ("attr_start", "attr_end")]
    sentences, report_of = reports.sentence_of_event[rows].tolist(), reports.column("report")
    mentions: list[Mention] = []
    for row, sentence, attr, val, loc, *stated, start, end in zip(rows.tolist(), sentences, *columns, strict=True):
        report = report_of[sentence]
        previous = mentions[-1] if mentions and mentions[-1].sentence == sentence else None
        text, opening = reports.texts[report], previous.end if previous else reports.starts[sentence]
        if start < 0:  # a statement such as "the heart is enlarged"
            word = (val or loc or "").partition(" ")[0]
            start = max(opening, text.find(word, opening, reports.ends[sentence]))
            end = start + len(word)
        mention = Mention([row], report, sentence, start, end, attr, loc, *stated)
        mention.composition, mention.severity, mention.acuity, mention.is_multiple = wording.described(val, attr)
        if (
            previous
            and text[opening:start] in (" ", " like ", "-like ")
            and wording.are_alike(previous.concept, mention.concept)
        ):
            _absorb(previous, mention)  # "mass lesion"
            continue
        _introduce(mention, previous, text[max(opening, start - LONGEST_INTRODUCTION) : start], text, wording)
        if mention.composition == "solid":  # the tagger may part "part solid"
            mention.composition = wording.qualities(text[max(opening, start - 60) : end])[0] or "solid"
        if not mention.concept and (text[end : end + 1] == ":" or (previous and mention.introduction == "added")):
            mention.is_label = not wording.is_finding_by_itself(attr)  # a field's name, or a feature of the one before
        elif mention.section == "other" and wording.says("presents_patient", reports.text(sentence)):
            mention.is_label = True
        elif mention.concept in wording.concepts["also_normal"] or not mention.concept:
            mention.is_label = wording.says(
                "called_normal", f"{val or ''} {text[max(opening, start - 20) : start]}|{text[end : end + 25]}"
            )
        mentions.append(mention)
    return mentions


def _absorb(mention: Mention, second_word: Mention) -> None:
    mention.events, mention.end = mention.events + second_word.events, second_word.end
    mention.is_multiple |= second_word.is_multiple
    for name in ("loc", "laterality", "change", "composition", "severity", "acuity"):
        setattr(mention, name, getattr(mention, name) or getattr(second_word, name))


def _introduce(mention: Mention, previous: Mention | None, before: str, text: str, wording: Wording) -> None:
    mention.introduction = wording.introduction(before)
    if previous:
        mention.is_alone = previous.is_alone = False
        # In "likely atelectasis, scarring or pneumonia" each is offered as the first is.
        if previous.introduction in OFFERED and (mention.introduction == "alternative" or len(before) < 3):
            mention.introduction = previous.introduction
    is_bare = mention.introduction == "definite" and wording.says("bare_article", before[-6:])
    if (
        is_bare
        and mention.section != "addendum"
        and not wording.opens_with("placed", text[mention.end : mention.end + 30])
    ):
        # In "the mass displaces the right ureter" the place and side are not those of the mass.
        mention.introduction, mention.loc, mention.laterality = "anaphor", None, None


def _rows_of_findings(reports: Reports, wording: Wording) -> np.ndarray:
    """Events with a concept, and those without one whose word is known as a finding."""
    events = reports.events
    is_present = events["is_present"].to_numpy()
    has_resolved = is_among(events["change"], ["resolved"]) & reports.is_stated
    is_finding = has_concept(reports, wording)
    unnamed = np.flatnonzero(is_present & reports.is_stated & events["concept"].is_null().to_numpy())
    words = (events[name].take(unnamed).combine_chunks() for name in ("attr", "val"))
    answers, which = each_distinct(wording.names_a_finding, *words)
    is_finding[unnamed] = np.array(answers, bool)[which]
    rows = np.flatnonzero(is_finding & (is_present | has_resolved))
    return rows[np.argsort(reports.sentence_of_event[rows], kind="stable")]


def has_concept(reports: Reports, wording: Wording) -> np.ndarray:
    """For each event, whether its concept is a finding. A symptom is one in a note, but no exam shows it."""
    concepts, report = reports.events["concept"], reports.report_of_sentence[reports.sentence_of_event]
    is_symptom = (
        is_among(concepts, wording.concepts["symptoms"]) & ~reports.batch.reports_where("report_type", "note")[report]
    )
    return concepts.is_valid().to_numpy() & ~is_among(concepts, wording.concepts["not_findings"]) & ~is_symptom
