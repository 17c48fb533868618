"""Fill advised_steps and exam_scopes. Nothing here is learned."""

import hashlib
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import timedelta
from itertools import groupby
from math import ceil
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.advice import ADVISED_STEPS, EXAM_SCOPES
from radevents.extractors.advice.matching import read_matching, side_in
from radevents.extractors.advice.steps import SENTENCES_BACK, Said, Step, StepReader
from radevents.extractors.batch import Batch
from radevents.extractors.recommendations.intervals import IntervalReader
from radevents.learn.distinct import each_distinct
from radevents.tables import REPORT_CONTEXT
from radevents.text.lexicon import read_toml

EVENT_COLUMNS = [
    "sentence_no",
    "kind",
    "attr",
    "val",
    "loc",
    "attr_start",
    "concept",
    "laterality",
    "size_mm",
    "change",
]


def adopt(folder: Path, upstream: Mapping[str, Any]) -> None:
    shutil.copyfile(upstream["recommendations"].folder / "lexicon.toml", folder / "recommendations.toml")


class Model:
    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.matching = read_matching(folder / "matching.toml")
        self.reader = StepReader(self.matching, IntervalReader(read_toml(folder / "recommendations.toml")["intervals"]))

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        steps = list(self._steps(batch))
        return {
            "advised_steps": ADVISED_STEPS.from_rows(steps) if steps else ADVISED_STEPS.empty,
            "exam_scopes": self._scopes(batch),
        }

    def _steps(self, batch: Batch) -> Iterator[dict[str, Any]]:
        tables = batch.tables
        keys = pa.chunked_array(
            [*tables["recommendations"]["report_key"].chunks, *tables["no_follow_up"]["report_key"].chunks], pa.string()
        ).unique()
        if not len(keys):
            return

        def by_report(table: pa.Table, columns: list[str] | None = None) -> dict[str, list[Any]]:
            grouped = defaultdict(list)
            wanted = table.select(["report_key", *columns]) if columns else table
            wanted = wanted.filter(pc.is_in(table["report_key"], keys))
            names = wanted.column_names
            for cells in zip(*(column.to_pylist() for column in wanted.columns), strict=True):
                row = dict(zip(names, cells, strict=True))
                grouped[row["report_key"]].append(row)
            return grouped

        sentences = by_report(tables["sentences"], ["section", "text"])
        findings = tables["events"]
        asking = np.concatenate([batch.sentence_rows(tables[name]) for name in ("recommendations", "no_follow_up")])
        is_near = np.isin(batch.sentence_rows(findings), asking[:, None] - np.arange(SENTENCES_BACK + 1))
        is_wanted = is_near & findings["attr"].is_valid().to_numpy()
        near = findings.select(["report_key", *EVENT_COLUMNS]).filter(is_wanted)
        is_present = findings["is_present"].to_numpy()[is_wanted]
        events, denied = by_report(near.filter(is_present)), by_report(near.filter(~is_present))
        entities = by_report(
            tables["entities"].filter(pc.is_in(tables["entities"]["type"], pa.array(["Reason", "Test", "Time"]))),
            ["sentence_no", "type", "start_char", "end_char", "text"],
        )
        advice, declined = by_report(tables["recommendations"]), by_report(tables["no_follow_up"])
        for key, [report] in by_report(batch.reports).items():
            day = report["report_time"] and report["report_time"].date()
            for row in advice[key]:
                row["window_days"] = [(row[edge] - day).days if day else 0 for edge in ("window_start", "window_end")]
            said = Said(report, sentences[key], *(_by_sentence(rows[key]) for rows in (events, denied, entities)))
            text_key = _md5(report["text"])
            seen: Counter[str] = Counter()
            for step in self.reader.read(said, advice[key], [row["sentence_no"] for row in declined[key]]):
                # Nothing that a new model is likely to read otherwise goes into the key.
                tests = sorted(step.tests) if step.advice else "declined"
                identity = f"{key} {report['patient_id']} {tests} {sorted(step.parts)} {step.finding.get('laterality')}"
                seen[identity] += 1
                yield {
                    "follow_up_key": _md5(f"{identity} {seen[identity]}")[:20],
                    "text_key": text_key,
                    **self._row(report, step),
                }

    def _row(self, report: Mapping[str, Any], step: Step) -> dict[str, Any]:
        advice, day = step.advice or {}, report["report_time"] and report["report_time"].date()
        closers = sorted({modality for test in step.tests for modality in self.matching.closed_by[test]})
        row = {
            **{name: report[name] for name in ("report_key", *REPORT_CONTEXT)},
            **{name: step.finding.get(name) for name in ("concept", "laterality", "size_mm", "change")},
            "sentence_no": step.sentence_no,
            "is_declined": not advice,
            "criticality": advice.get("criticality"),
            "is_conditional": step.is_conditional,
            "test": step.words,
            "closed_by": " ".join(closers) or None,
            "body_region": " ".join(sorted(step.parts)) or None,
            "exam_side": step.side,
            "site": " ".join(sorted(self.matching.sites_in(step.finding.get("words")))) or None,
            "is_minor": step.tests <= self.matching.minor and not self.matching.procedure.search(step.words or ""),
            "reason": step.finding.get("words") or advice.get("reason"),
        }
        if day and step.interval:
            offsets = ceil(step.earliest_days), step.interval.days, step.interval.earliest, step.interval.latest
            names = "earliest_date", "due_date", "window_start", "window_end"
            row |= {name: day + timedelta(days) for name, days in zip(names, offsets, strict=True)}
        return row

    def _scopes(self, batch: Batch) -> pa.Table:
        reports = batch.reports
        is_known = np.all(
            [reports[name].is_valid().to_numpy() for name in ("patient_key", "report_time", "modality", "exam")], axis=0
        )
        exams = reports.select(["report_key", *REPORT_CONTEXT, "exam", "text"]).filter(
            is_known & batch.reports_where("report_type", "radiology")
        )
        exams = exams.filter(self.matching.were_done(exams["text"]))
        if not len(exams):
            return EXAM_SCOPES.empty

        def scope(exam: str) -> tuple[str | None, str | None]:
            parts = set() if self.matching.procedure.search(exam.replace("_", " ")) else self.matching.parts_in(exam)
            return " ".join(sorted(self.matching.covered(parts))) or None, side_in(exam)

        found, which = each_distinct(scope, exams["exam"].combine_chunks())
        covers, sides = (pa.array(column, pa.string()).take(which) for column in zip(*found, strict=True))
        columns = {name: exams[name] for name in exams.column_names}
        return EXAM_SCOPES.build({**columns, "covers": covers, "exam_side": sides}).filter(covers.is_valid())


def _by_sentence(rows: list[Any]) -> dict[int, list[Any]]:
    return {number: list(some) for number, some in groupby(rows, itemgetter("sentence_no"))}


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
