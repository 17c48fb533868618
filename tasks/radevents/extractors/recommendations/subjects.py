"""Decide which assessment category, if any, belongs to the finding that a recommendation is about."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch
from radevents.extractors.recommendations.categories import CategoryReader

SENTENCES_BACK = 4
LONGEST_SENTENCE = 1000  # characters read
SIDE = re.compile(r"\b(?:left|right)\b", re.I)


class Assessment(NamedTuple):
    """What a recommendation takes from a row of `assessments`."""

    system: str
    category: str
    modifier: str | None
    interval_days: int | None


class Subjects:
    """Reads back from the advice to the nearest sentence that names a finding or a category."""

    def __init__(self, batch: Batch, reader: CategoryReader, assessments: pa.Table) -> None:
        self.reader, self.sentences = reader, batch.tables["sentences"]
        self.doc_index = batch.tokens.doc_index[batch.sentences.firsts]
        self.in_sentence: dict[int, list[Assessment]] = defaultdict(list)
        self.in_item: dict[tuple[int, Any], dict[Assessment, None]] = defaultdict(dict)
        self.in_report: dict[int, dict[tuple[Assessment, frozenset[str]], None]] = defaultdict(dict)
        self.findings: dict[int, list[str]] = defaultdict(list)
        if not len(assessments):
            return
        rows = assessments.select(Assessment._fields).to_pylist()
        for at, row in zip(batch.sentence_rows(assessments).tolist(), rows, strict=True):
            assessment, report = Assessment(**row), self.doc_index[at]
            self.in_sentence[at].append(assessment)
            self.in_item[report, self._cell("item_no", at)][assessment] = None
            self.in_report[report][assessment, _sides(self._words(at))] = None
        events = batch.tables["events"]
        holders = batch.sentence_rows(events)
        is_finding = events["is_present"].to_numpy() & events["concept"].is_valid().to_numpy()
        is_finding &= np.isin(self.doc_index[holders], list(self.in_report))
        for at, words in zip(holders[is_finding].tolist(), events["attr"].filter(is_finding).to_pylist(), strict=True):
            self.findings[at].append(words or "")

    def category_of(self, advice: int) -> Assessment | None:
        """None when in doubt, since another finding's category could put a follow-up off for a year."""
        report = self.doc_index[advice]
        if report not in self.in_report:
            return None
        item, subject, words = self._cell("item_no", advice), advice, self._words(advice)
        while not self.in_sentence.get(subject) and not self.findings.get(subject):
            if advice - subject == SENTENCES_BACK or not self._cell("sentence_no", subject):
                break
            subject -= 1
            words += f" {self._words(subject)}" if self.in_sentence.get(subject) or self.findings.get(subject) else ""
        is_apart = subject < advice and item is not None and item != self._cell("item_no", subject)
        sides = _sides(self._words(advice)) or _sides(words)
        stated = self.in_sentence.get(subject)
        if not stated and not is_apart:  # "A 2 cm cyst. Bosniak IIF." or a category just after the advice
            beside = [at for at in (subject - 1, subject + 1, advice + 1) if self._only_assesses(at, advice)]
            stated = [assessment for at in beside for assessment in self.in_sentence[at]]
            stated = stated or list(self.in_item.get((report, item), ()) if item is not None else ())
        # Advice that stands apart from every lesion may be about any of them.
        is_general = is_apart or self._cell("section", subject) != self._cell("section", advice)
        if not stated or is_general or (sides and sides.isdisjoint(_sides(self._words(subject)) or sides)):
            stated = [
                assessment
                for assessment, its_sides in self.in_report[report]
                if (stated or self.reader.systems[assessment.system].is_per_exam)
                and not (sides and its_sides and sides.isdisjoint(its_sides))
            ]
        fitting = [assessment for assessment in stated if self._fits(assessment, advice, subject, words)]
        timed = [assessment for assessment in fitting if assessment.interval_days]
        return min(timed, key=lambda assessment: assessment.interval_days or 0, default=next(iter(fitting), None))

    def _fits(self, assessment: Assessment, advice: int, subject: int, words: str) -> bool:
        """Whether the advice and its finding are of the kind that the system judges."""
        system = self.reader.systems[assessment.system]
        if self.reader.patterns["screening"].search(self._words(advice)) and not self.findings.get(advice):
            words, subject = self._words(advice), advice  # screening goes on, whatever finding was named last
        organs = [other.organ for other in self.reader.systems.values() if other is not system]
        rest = system.organ.sub("", self._words(advice) if subject in self.in_sentence else words)
        if any(organ.search(rest) for organ in (*organs, self.reader.patterns["other_organ"])):
            return False
        findings = self.findings.get(subject, ())
        if findings and not any(map(system.lesion.search, findings)):
            return subject in self.in_sentence and not assessment.modifier
        # The S of Lung-RADS 2S marks some other finding, so the advice must show that it is not about that one.
        return not assessment.modifier or bool(findings) or bool(self.reader.patterns["screening"].search(words))

    def _only_assesses(self, at: int, advice: int) -> bool:
        is_near = at in self.in_sentence and self.doc_index[at] == self.doc_index[advice]
        return is_near and not self.findings.get(at) and self._cell("item_no", at) == self._cell("item_no", advice)

    def _cell(self, column: str, at: int) -> Any:
        return self.sentences[column][at].as_py()

    def _words(self, at: int) -> str:
        return f"{self._cell('heading', at) or ''} {self._cell('text', at)[:LONGEST_SENTENCE]}"


def _sides(words: str) -> frozenset[str]:
    return frozenset(side.lower() for side in SIDE.findall(words))
