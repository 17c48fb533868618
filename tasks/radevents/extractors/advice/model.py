"""Fill advised_steps and exam_scopes."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import lru_cache
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from radevents.extractors.advice import ADVISED_STEPS
from radevents.extractors.advice.clauses import LONGEST_SENTENCE, on_one_line
from radevents.extractors.advice.exams import ExamReader
from radevents.extractors.advice.guidelines import Guidelines
from radevents.extractors.advice.matching import joined, read_matching
from radevents.extractors.advice.policy import read_exam_rules, read_step_rules
from radevents.extractors.advice.report import Report, reports_with_advice
from radevents.extractors.advice.step import Step
from radevents.extractors.advice.steps import StepReader
from radevents.extractors.advice.timing import Named, Timer
from radevents.extractors.batch import Batch
from radevents.extractors.recommendations.intervals import IntervalReader
from radevents.extractors.recommendations.rules import read_rules
from radevents.extractors.rows import CACHED, table_of
from radevents.extractors.sections import BOILERPLATE
from radevents.text.lexicon import read_toml

BORROWED = ("lexicon", "rules")  # data files of the recommendations extractor


def adopt(folder: Path, upstream: Mapping[str, Any]) -> None:
    """Copy the words for times, and the default timeframes, as the recommendations model has them."""
    for name in BORROWED:
        shutil.copyfile(upstream["recommendations"].folder / f"{name}.toml", folder / f"recommendations_{name}.toml")


class Model:
    """The rules of the four data files, ready to apply."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.folder = folder
        self.matching, self.rules = read_matching(folder / "matching.toml"), read_step_rules(folder / "steps.toml")
        exam_rules, defaults = read_exam_rules(folder / "exams.toml"), read_rules(folder / "recommendations_rules.toml")
        intervals = IntervalReader(read_toml(folder / "recommendations_lexicon.toml")["intervals"])
        timer = Timer(self.matching, self.rules, defaults, intervals)
        self.steps = StepReader(self.matching, self.rules, exam_rules, timer)
        self.guidelines = Guidelines(folder, intervals)
        self.exams = ExamReader(self.matching, exam_rules)
        remembered = lru_cache(CACHED)
        self._closing, self._cancels = remembered(self._read_closing), remembered(self._read_cancelling)

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """Both tables, for a batch that the extractors upstream have read."""
        reports = list(reports_with_advice(batch, self._declining(batch)))
        named = self.guidelines.named_in(batch, {one.place: one.row.text for one in reports if one.recommendations})
        rows = [row for report in reports for row in self._rows(report, named.get(report.place, ()))]
        return {"advised_steps": table_of(batch, ADVISED_STEPS, rows), "exam_scopes": self.exams.scopes(batch)}

    def _declining(self, batch: Batch) -> np.ndarray:
        """For each sentence, whether it says that no follow-up is needed, or calls off earlier advice."""
        rules, is_declining = self.rules, batch.sentences_in(batch.tables["no_follow_up"])
        has_cue = batch.sentences_with(batch.tokens.among(rules.cancelling_cues))
        cued = np.flatnonzero(has_cue & ~batch.has_role(*BOILERPLATE))
        for at, text in zip(cued.tolist(), batch.tokens.quote(*batch.sentences.take(cued)), strict=True):
            if self._cancels(text[:LONGEST_SENTENCE]):
                is_declining[at] = True
        return is_declining

    def _read_cancelling(self, sentence: str) -> bool:
        text = on_one_line(sentence)
        return bool(self.rules.cancelling.search(text) and self.rules.follow_up.search(text))

    def _rows(self, report: Report, guidelines: Named) -> Iterator[dict[str, Any]]:
        text_key, seen = _md5(report.row.text), dict[str, int]()
        for step in self.steps.read(report, guidelines):
            days, side = step.timing and step.timing.interval.days, step.subject.laterality
            identity = f"{report.row.report_key} {sorted(step.tests)} {sorted(step.parts)} {side} {days}"
            seen[identity] = seen.get(identity, 0) + 1
            yield self._row(report, step, _md5(f"{identity} {seen[identity]}")[:20], text_key)

    def _row(self, report: Report, step: Step, step_key: str, text_key: str) -> dict[str, Any]:
        subject, timing, exam_time = step.subject, step.timing, report.row.report_time
        closed_by, is_closed_by_biopsy, is_minor = self._closing(step.tests)
        earliest_date = due_date = window_start = window_end = None
        if timing and exam_time:
            day, offsets = exam_time.date(), (ceil(timing.earliest_days), *timing.interval)
            earliest_date, due_date, window_start, window_end = [day + timedelta(days) for days in offsets]
        return {
            "report": report.place,
            "step_key": step_key,
            "sentence_no": step.sentence_no,
            "advice": report.sentences[step.sentence_no].text[:LONGEST_SENTENCE],
            "kind": step.kind,
            "source": step.source,
            "category": step.category,
            "is_declined": timing is None,
            "is_cancelling": step.is_cancelling,
            "is_amended": step.is_amended,
            "criticality": step.criticality,
            "is_conditional": step.is_conditional,
            "test": step.words,
            "closed_by": closed_by,
            "is_closed_by_biopsy": is_closed_by_biopsy,
            "contrast": step.contrast,
            "protocol": joined(step.protocols),
            "body_region": joined(step.parts),
            "exam_side": step.side,
            "finding_key": subject.finding_key,
            "reason": subject.words or step.reason,
            "concept": subject.concept,
            "laterality": subject.laterality,
            "site": joined(self.matching.sites_in(f"{subject.words or ''} {subject.site or ''}")),
            "change": subject.change,
            "is_minor": is_minor,
            "size_mm": subject.size_mm,
            "time_rule": timing and timing.rule,
            "interval_days": timing and timing.interval.days,
            "window_start_days": timing and timing.interval.earliest,
            "earliest_date": earliest_date,
            "window_start": window_start,
            "due_date": due_date,
            "window_end": window_end,
            "text_key": text_key,
        }

    def _read_closing(self, tests: tuple[str, ...]) -> tuple[str | None, bool, bool]:
        """The modalities that close any of the tests, whether a biopsy does, and whether all of them are minor."""
        matching = self.matching
        modalities = {modality for test in tests for modality in matching.closed_by.get(test, ())}
        return joined(modalities), any(matching.kind_of([t]) == "biopsy" for t in tests), set(tests) <= matching.minor


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
