"""The findings that a guideline could apply to, each with what its report says of it and of the patient."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from radevents.extractors.advice.guideline_rules import LesionWords
from radevents.extractors.advice.report import ReportRow, Sentence, with_sentences
from radevents.extractors.batch import Batch
from radevents.extractors.policy_files import affirms
from radevents.extractors.recommendations.intervals import IntervalReader
from radevents.extractors.rows import as_rows, columns_of, grouped, rows_of
from radevents.extractors.sections import ORDER_SECTIONS, REFERENCE
from radevents.text.patterns import Pattern
from radevents.text.written_dates import dates_in

LONGEST_SENTENCE = 600  # characters read
MOST_LESIONS = 60  # of one report
OF_OTHER_DAYS = ("indication", "history", "comparison", "recommendation")  # sections
OF_TITLES = ("exam", "technique")
OF_FIRST_TITLES = (*OF_TITLES, "findings")  # a title with no header may be taken for the first finding
CLAUSE_END = re.compile(r"[.;,\n]|\bbut\b", re.I)
PARTING = re.compile(r"[;,]|\b(?:and|while)\b", re.I)


class Finding(NamedTuple):
    """A row of `findings`."""

    finding_key: str
    sentence_no: int
    modality: str | None
    concept: str | None
    diagnosis: str | None
    diagnosis_certainty: str | None
    organ: str | None
    site: str | None
    laterality: str | None
    list_no: int | None
    is_multiple: bool
    size_mm: float | None
    mean_size_mm: float | None
    change: str | None
    composition: str | None
    hu: float | None


class Event(NamedTuple):
    """A present event that belongs to a finding."""

    finding: int  # its row of the batch's findings
    attr_start: int | None
    concept: str | None


@dataclass(eq=False)
class Exam:
    """One report, as far as guidelines ask about it."""

    place: int  # in the batch
    row: ReportRow
    sentences: Sequence[Sentence]
    first_sentence: int  # its place in the batch
    events: Mapping[int, Sequence[Event]]  # by the place of their sentence in the batch
    has_lung_rads: bool
    words: LesionWords

    def events_in(self, number: int) -> Sequence[Event]:
        """Those of one of its sentences."""
        return self.events.get(self.first_sentence + number, ())

    def text_of(self, *sections: str) -> str:
        """The sentences of those sections, or of all, without reference text."""
        chosen = (s for s in self.sentences if s.role != REFERENCE and (not sections or s.section in sections))
        return "; ".join(sentence.text[:LONGEST_SENTENCE].replace("\n", " ") for sentence in chosen)

    @cached_property
    def text(self) -> str:
        """All that the report says of this patient."""
        return self.text_of()

    @cached_property
    def reason(self) -> str:
        """The exam's description, and why it was done."""
        sent = filter(None, (self.row.exam, self.row.diagnosis))
        opening = islice((s for s in self.sentences if s.section not in ORDER_SECTIONS), 1)
        unlabelled = (s.text[:LONGEST_SENTENCE] for s in opening if s.section != "impression")
        history = (text for text in unlabelled if not self.words.describes.search(text))
        return "; ".join([*sent, self.text_of("exam", "indication", "history"), *history])

    @cached_property
    def has_known_cancer(self) -> bool:
        """Whether the reason for the exam names a cancer of the patient's, or the report calls one known."""
        words = self.words
        clauses = [clause for clause in CLAUSE_END.split(self.reason) if "?" not in clause]
        if words.cancer.may_match(self.text) and words.known.may_match(self.text):  # most reports have neither
            clauses += [clause for clause in CLAUSE_END.split(self.text) if words.known.search(clause)]
        return any(words.cancer.search(clause) and not words.no_cancer.search(clause) for clause in clauses)

    def says(self, pattern: Pattern) -> bool:
        """Whether the report affirms this of the patient, outside its advice."""
        sentences = (s.text[:LONGEST_SENTENCE] for s in self.sentences if s.role != REFERENCE)
        matching = (text for text in (self.row.exam or "", *sentences) if pattern.search(text))
        return any(
            affirms(pattern, text, self.words.denial) and not self.words.not_so_now.search(text) for text in matching
        )

    @cached_property
    def procedure(self) -> list[str]:
        """The description and the sentences that show the exam to be a biopsy or the like. Mostly there are none."""
        words, title = self.words.procedures, self.row.exam or ""
        texts = [title] if words.named.search(title) else []
        opening = (s for n, s in enumerate(self.sentences) if s.section in (OF_TITLES if n else OF_FIRST_TITLES))
        titles = filter(words.title.search, (sentence.text[:LONGEST_SENTENCE] for sentence in opening))
        texts += [text for text in titles if words.named.search(text) and not words.advises.search(text)]
        if words.done.may_match(self.text):
            told = (s for s in self.sentences if s.role != REFERENCE and s.section not in OF_OTHER_DAYS)
            sentences = (sentence.text[:LONGEST_SENTENCE] for sentence in told)
            texts += [text for text in sentences if affirms(words.done, text, self.words.denial)]
        if texts and words.abandoned.search(self.text):
            return []
        return [text for text in texts if not words.other_day.search(text)]

    @cached_property
    def first_target(self) -> int | None:
        """The first of its findings that a needle could be aimed at, as a row of the batch's findings."""
        events = (event for number in range(len(self.sentences)) for event in self.events_in(number))
        return next((event.finding for event in events if event.concept in self.words.procedures.targets), None)

    @cached_property
    def named_targets(self) -> set[int]:
        """Those that the procedure names with their place, as in "the left lower lobe mass was sampled"."""
        words = self.words.procedures
        placed = {text for text in self.procedure if words.done.search(text) and words.organs.search(text)}
        numbers = (n for n, sentence in enumerate(self.sentences) if sentence.text[:LONGEST_SENTENCE] in placed)
        stated = (n for n in numbers if self.sentences[n].section not in ORDER_SECTIONS)
        return {event.finding for n in stated for event in self.events_in(n) if event.concept in words.targets}

    @cached_property
    def is_screening(self) -> bool:
        """Whether it is a screening exam for lung cancer."""
        return self.has_lung_rads or bool(self.words.screening.search(self.reason))


@dataclass(eq=False)
class Lesion:
    """A row of findings, with the words about it."""

    exam: Exam
    row: Finding
    place: int  # among the batch's findings
    sentence_nos: Sequence[int]  # those that mention it, in order
    intervals: IntervalReader
    _said: dict[Pattern, bool] = field(default_factory=dict)  # each rule is tried for several ages and counts

    @cached_property
    def text(self) -> str:
        """Its part of each sentence that mentions it."""
        return "; ".join(map(self._piece, self.sentence_nos))

    def size_mm(self, is_mean: bool) -> float | None:
        """A mean is rounded to whole millimetres. A word such as "tiny" stands for a size just under its limit."""
        if not (size := self.row.size_mm):
            limits = (limit for limit, words in sorted(self.exam.words.tiny.items()) if words.search(self.text))
            return next((limit - 1 for limit in limits if not is_mean or limit == min(self.exam.words.tiny)), None)
        return int((self.row.mean_size_mm or size) + 0.5) if is_mean else size

    @cached_property
    def stable_days(self) -> float:
        """For how long it has not changed: as its own words say, else since the latest exam that is compared."""
        words, exam_time = self.exam.words, self.exam.row.report_time
        is_stable = self.row.change == "stable" or (not self.row.change and words.stable.search(self.text))
        if not is_stable:
            return 0
        clauses = [clause for clause in re.split(r";|\.\s", self.text) if words.stable.search(clause)] or [self.text]
        for texts, choose in ((clauses, max), ([self.exam.text_of("comparison")], min)):
            days = [span[0] for text in texts if (span := self.intervals.first([text]))]
            if exam_time:
                dates = (readings for text in texts for _, readings in dates_in(text, exam_time.date()))
                ago = ([(exam_time.date() - day).days for day in readings] for readings in dates)
                days += [min(past) for readings in ago if (past := [n for n in readings if n > 0])]
            if days:
                return choose(days)
        return 0

    def says(self, pattern: Pattern) -> bool:
        """Whether its words, its heading or its site affirm this."""
        if pattern not in self._said:
            text = f"{self.text}; {(self.row.site or '').replace('_', ' ')}"
            self._said[pattern] = affirms(pattern, text, self.exam.words.denial)
        return self._said[pattern]

    def is_sampled(self, organ: Pattern) -> bool:
        """Whether the report is that of its own biopsy or treatment. The first words that name an organ decide."""
        procedure, words = self.exam.procedure, self.exam.words.procedures
        if not procedure or words.aside.search(self.text):
            return False
        if self.exam.named_targets:
            return self.place in self.exam.named_targets
        placed = next((text for text in procedure if organ.search(text) or words.organs.search(text)), None)
        return bool(organ.search(placed)) if placed else self.place == self.exam.first_target

    def _piece(self, number: int) -> str:
        """The sentence without the clauses about other findings, and the next one if that names nothing."""
        exam, sentence = self.exam, self.exam.sentences[number]
        text, start, end = sentence.text, 0, len(sentence.text)
        places = [
            (event.attr_start - sentence.start_char, event.finding == self.place)
            for event in exam.events_in(number)
            if event.attr_start is not None and (event.finding == self.place or event.concept)
        ]
        anchor = min((at for at, is_itself in places if is_itself), default=0)
        for at in (at for at, is_itself in places if not is_itself and at != anchor):
            between = list(PARTING.finditer(text, min(at, anchor), max(at, anchor)))
            if between and at < anchor:
                start = max(start, between[-1].end())
            elif between:
                end = min(end, between[-1].start())
        following = exam.sentences[number + 1 : number + 2]
        goes_on = [s.text for s in following if not exam.events_in(number + 1) and exam.words.goes_on.match(s.text)]
        pieces = sentence.heading or "", text[max(start, anchor - LONGEST_SENTENCE) : end], *goes_on
        return "; ".join(" ".join(piece[: 2 * LONGEST_SENTENCE].split()) for piece in pieces if piece)


def find_lesions(
    batch: Batch, is_wanted: np.ndarray, words: LesionWords, intervals: IntervalReader
) -> Iterator[list[Lesion]]:
    """The wanted rows of findings, grouped by report. What only the reason for the exam names is left out."""
    if not len(which := np.flatnonzero(is_wanted)):
        return
    findings, events, assessments = (batch.tables[name] for name in ("findings", "events", "assessments"))
    reports = batch.doc_index_of(findings)[which]
    rows = grouped(reports, zip(which.tolist(), rows_of(Finding, findings, which), strict=True))
    is_read = np.bincount(reports, minlength=len(batch.reports)) > 0
    is_linked = events["is_present"].to_numpy() & (batch.finding_of_event >= 0)
    linked = np.flatnonzero(is_linked & is_read.take(batch.doc_index_of(events)))
    owners, sentences_of = batch.finding_of_event[linked], batch.sentence_rows(events)[linked]
    listed = as_rows(Event, [owners.tolist(), *columns_of(events, Event._fields[1:], linked)])
    events_in = grouped(sentences_of, listed)
    mentioned_in = grouped(owners[is_wanted[owners]], sentences_of[is_wanted[owners]].tolist())
    screened = set(batch.doc_index_of(assessments)[batch.coded(assessments, "system").among(["Lung-RADS"])].tolist())
    for report, row, sentences in with_sentences(batch, np.flatnonzero(is_read)):
        first, lesions = batch.sentence_bounds.item(report), []
        exam = Exam(report, row, sentences, first, events_in, report in screened, words)
        for place, finding in rows[report][:MOST_LESIONS]:
            numbers = {finding.sentence_no, *(sentence - first for sentence in mentioned_in[place])}
            if stated := sorted(n for n in numbers if sentences[n].section not in ORDER_SECTIONS):
                lesions.append(Lesion(exam, finding, place, stated, intervals))
        if lesions:
            yield lesions
