"""Fill advised_steps and exam_scopes."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import timedelta
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from radevents.extractors.advice import ADVISED_STEPS
from radevents.extractors.advice.clauses import LONGEST_SENTENCE
from radevents.extractors.advice.exams import ExamReader
from radevents.extractors.advice.guidelines import Guidelines
from radevents.extractors.advice.matching import read_matching
from radevents.extractors.advice.policy import read_exam_rules, read_step_rules
from radevents.extractors.advice.report import Report, reports_with_advice
from radevents.extractors.advice.step import Step
from radevents.extractors.advice.steps import StepReader
from radevents.extractors.advice.timing import Timer
from radevents.extractors.batch import Batch
from radevents.extractors.recommendations.intervals import IntervalReader
from radevents.extractors.recommendations.rules import read_rules
from radevents.extractors.sections import BOILERPLATE
from radevents.tables import REPORT_CONTEXT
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

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """Both tables, for a batch that the extractors upstream have read."""
        reports = reports_with_advice(batch, self._declining(batch), self.guidelines)
        rows = [row for report in reports for row in self._rows(report)]
        return {
            "advised_steps": ADVISED_STEPS.from_rows(rows) if rows else ADVISED_STEPS.empty,
            "exam_scopes": self.exams.scopes(batch),
        }

    def _declining(self, batch: Batch) -> pa.Table:
        """The sentences that say that no follow-up is needed, or call off earlier advice."""
        sentences, is_declining = batch.tables["sentences"], batch.sentences_in(batch.tables["no_follow_up"])
        has_cue = batch.sentences_with(batch.tokens.where(self.rules.cancelling_cues.__contains__))
        candidates = np.flatnonzero(has_cue & ~batch.has_role(*BOILERPLATE))
        for at, text in zip(candidates.tolist(), sentences["text"].take(candidates).to_pylist(), strict=True):
            text = " ".join(text[:LONGEST_SENTENCE].split())
            is_declining[at] |= bool(self.rules.cancelling.search(text) and self.rules.follow_up.search(text))
        return sentences.select(["report_key", "sentence_no"]).filter(is_declining)

    def _rows(self, report: Report) -> Iterator[dict[str, Any]]:
        shared = {name: report.row[name] for name in ("report_key", *REPORT_CONTEXT)}
        shared["text_key"], seen = _md5(report.row["text"]), Counter[str]()
        for step in self.steps.read(report):
            days = step.timing and step.timing.interval.days
            identity = (
                f"{shared['report_key']} {sorted(step.tests)} {sorted(step.parts)} {step.subject.laterality} {days}"
            )
            seen[identity] += 1
            yield {"step_key": _md5(f"{identity} {seen[identity]}")[:20], **shared, **self._row(report, step)}

    def _row(self, report: Report, step: Step) -> dict[str, Any]:
        matching, subject, timing = self.matching, step.subject, step.timing
        closers = {modality for test in step.tests for modality in matching.closed_by.get(test, ())}
        row = {
            **{name: getattr(subject, name) for name in ("finding_key", "concept", "laterality", "size_mm", "change")},
            **{name: getattr(step, name) for name in ("sentence_no", "kind", "source", "category", "criticality")},
            **{name: getattr(step, name) for name in ("contrast", "is_conditional", "is_cancelling", "is_amended")},
            "advice": report.sentences[step.sentence_no]["text"][:LONGEST_SENTENCE],
            "is_declined": timing is None,
            "test": step.words,
            "closed_by": " ".join(sorted(closers)) or None,
            "is_closed_by_biopsy": any(matching.kind_of([test]) == "biopsy" for test in step.tests),
            "protocol": " ".join(sorted(step.protocols)) or None,
            "body_region": " ".join(sorted(step.parts)) or None,
            "exam_side": step.side,
            "site": " ".join(sorted(matching.sites_in(f"{subject.words or ''} {subject.site or ''}"))) or None,
            "is_minor": set(step.tests) <= matching.minor,
            "reason": subject.words or step.reason,
            "time_rule": timing and timing.rule,
            "interval_days": timing and timing.interval.days,
            "window_start_days": timing and timing.interval.earliest,
        }
        if timing and report.row["report_time"]:
            offsets = ceil(timing.earliest_days), *timing.interval
            names = "earliest_date", "due_date", "window_start", "window_end"
            day = report.row["report_time"].date()
            row |= {name: day + timedelta(days) for name, days in zip(names, offsets, strict=True)}
        return row


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
