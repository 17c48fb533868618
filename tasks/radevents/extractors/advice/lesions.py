"""The findings that a guideline could apply to, each with what its report says of it and of the patient."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import pyarrow as pa

from radevents.extractors.advice.guideline_rules import LesionWords
from radevents.extractors.advice.rows import Row, rows_by_report
from radevents.extractors.batch import Batch
from radevents.extractors.policy_files import affirms
from radevents.extractors.recommendations.intervals import IntervalReader
from radevents.extractors.sections import ORDER_SECTIONS, REFERENCE
from radevents.text.written_dates import dates_in

LONGEST_SENTENCE = 600  # characters read
MOST_LESIONS = 60  # of one report
CLAUSE_END = re.compile(r"[.;,\n]|\bbut\b", re.I)
PARTING = re.compile(r"[;,]|\b(?:and|while)\b", re.I)
EVENT_COLUMNS = ("sentence_no", "event_no", "attr_start", "concept", "is_present")
SENTENCE_COLUMNS = ("sentence_no", "section", "role", "heading", "start_char", "text")


class Exam:
    """One report, as far as guidelines ask about it."""

    def __init__(self, row: Row, sentences: Sequence[Row], systems: Collection[str], words: LesionWords) -> None:
        self.row, self.sentences, self.systems, self.words = row, sentences, systems, words

    def text_of(self, *sections: str) -> str:
        """The sentences of those sections, or of all, without reference text."""
        chosen = (s for s in self.sentences if s["role"] != REFERENCE and (not sections or s["section"] in sections))
        return "; ".join(sentence["text"][:LONGEST_SENTENCE].replace("\n", " ") for sentence in chosen)

    @cached_property
    def text(self) -> str:
        """All that the report says of this patient."""
        return self.text_of()

    @cached_property
    def reason(self) -> str:
        """The exam's description, and why it was done."""
        sent = filter(None, (self.row["exam"], self.row["diagnosis"]))
        opening = islice((s for s in self.sentences if s["section"] not in ORDER_SECTIONS), 1)
        unlabelled = (s["text"][:LONGEST_SENTENCE] for s in opening if s["section"] != "impression")
        history = (text for text in unlabelled if not self.words.describes.search(text))
        return "; ".join([*sent, self.text_of("exam", "indication", "history"), *history])

    @cached_property
    def has_known_cancer(self) -> bool:
        """Whether the reason for the exam names a cancer of the patient's, or the report calls one known."""
        words = self.words
        clauses = [clause for clause in CLAUSE_END.split(self.reason) if "?" not in clause]
        clauses += [clause for clause in CLAUSE_END.split(self.text) if words.known.search(clause)]
        return any(words.cancer.search(clause) and not words.no_cancer.search(clause) for clause in clauses)

    def says(self, pattern: re.Pattern[str]) -> bool:
        """Whether the report affirms this of the patient, outside its advice."""
        sentences = (s["text"][:LONGEST_SENTENCE] for s in self.sentences if s["role"] != REFERENCE)
        matching = (text for text in (self.row["exam"] or "", *sentences) if pattern.search(text))
        return any(
            affirms(pattern, text, self.words.denial) and not self.words.not_so_now.search(text) for text in matching
        )

    @cached_property
    def is_screening(self) -> bool:
        """Whether it is a screening exam for lung cancer."""
        return "Lung-RADS" in self.systems or bool(self.words.screening.search(self.reason))


@dataclass(frozen=True, eq=False)
class Lesion:
    """A row of findings, with the words about it."""

    exam: Exam
    row: Row
    text: str  # its part of each sentence that mentions it
    sentence_nos: frozenset[int]
    intervals: IntervalReader

    def size_mm(self, is_mean: bool) -> float | None:
        """A mean is rounded to whole millimetres. A word such as "tiny" stands for a size just under its limit."""
        if not (size := self.row["size_mm"]):
            limits = (limit for limit, words in sorted(self.exam.words.tiny.items()) if words.search(self.text))
            return next((limit - 1 for limit in limits if not is_mean or limit == min(self.exam.words.tiny)), None)
        return int((self.row["mean_size_mm"] or size) + 0.5) if is_mean else size

    @cached_property
    def stable_days(self) -> float:
        """For how long it has not changed: as its own words say, else since the latest exam that is compared."""
        words, exam_time = self.exam.words, self.exam.row["report_time"]
        is_stable = self.row["change"] == "stable" or (not self.row["change"] and words.stable.search(self.text))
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

    def says(self, pattern: re.Pattern[str]) -> bool:
        """Whether its words, its heading or its site affirm this."""
        return affirms(pattern, f"{self.text}; {(self.row['site'] or '').replace('_', ' ')}", self.exam.words.denial)


def find_lesions(
    batch: Batch, findings: pa.Table, words: LesionWords, intervals: IntervalReader
) -> Iterator[list[Lesion]]:
    """Those rows of findings, grouped by report. What only the reason for the exam names is left out."""
    keys = findings["report_key"].unique()
    if not len(keys):
        return
    tables, by_report = batch.tables, partial(rows_by_report, keys)
    sentences, links = by_report(tables["sentences"], SENTENCE_COLUMNS), by_report(tables["finding_key"])
    events = by_report(tables["events"], EVENT_COLUMNS)
    assessments, reports = by_report(tables["assessments"], ["system"]), by_report(batch.reports)
    for key, rows in by_report(findings).items():
        exam = Exam(reports[key][0], sentences[key], {row["system"] for row in assessments[key]}, words)
        owners = {(link["sentence_no"], link["event_no"]): link["finding_key"] for link in links[key]}
        mentions, mentioned_in = defaultdict(list), defaultdict(set)
        for event in events[key]:
            if event["is_present"] and (owner := owners.get((event["sentence_no"], event["event_no"]))):
                mentions[event["sentence_no"]].append((owner, event))
                mentioned_in[owner].add(event["sentence_no"])
        lesions = []
        for row in rows[:MOST_LESIONS]:
            numbers = mentioned_in[row["finding_key"]] | {row["sentence_no"]}
            numbers = {n for n in numbers if exam.sentences[n]["section"] not in ORDER_SECTIONS}
            pieces = (_piece(exam, n, row, mentions) for n in sorted(numbers))
            lesions += [Lesion(exam, row, "; ".join(pieces), frozenset(numbers), intervals)] * bool(numbers)
        if lesions:
            yield lesions


def _piece(exam: Exam, number: int, finding: Row, mentions: Mapping[int, list[tuple[str, Row]]]) -> str:
    """The sentence without the clauses about other findings, and the next one if that names nothing."""
    sentence, key = exam.sentences[number], finding["finding_key"]
    text, start, end = sentence["text"], 0, len(sentence["text"])
    places = [
        (event["attr_start"] - sentence["start_char"], owner == key)
        for owner, event in mentions.get(number, ())
        if event["attr_start"] is not None and (owner == key or event["concept"])
    ]
    anchor = min((at for at, is_own in places if is_own), default=0)
    for at in (at for at, is_own in places if not is_own and at != anchor):
        between = list(PARTING.finditer(text, min(at, anchor), max(at, anchor)))
        if between and at < anchor:
            start = max(start, between[-1].end())
        elif between:
            end = min(end, between[-1].start())
    following = exam.sentences[number + 1 : number + 2]
    goes_on = [s["text"] for s in following if not mentions.get(number + 1) and exam.words.goes_on.match(s["text"])]
    pieces = sentence["heading"] or "", text[max(start, anchor - LONGEST_SENTENCE) : end], *goes_on
    return "; ".join(" ".join(piece[: 2 * LONGEST_SENTENCE].split()) for piece in pieces if piece)
