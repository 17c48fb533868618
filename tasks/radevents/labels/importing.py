"""Read labels from files, tie each to its report and fold, and refuse those that do not fit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from radevents.errors import UsageError
from radevents.extractors.declaration import Task
from radevents.ingest.contract import key_of
from radevents.ingest.small_tables import read_small_table
from radevents.labels.brat import read_brat
from radevents.labels.conll import read_conll
from radevents.labels.finding_details import DetailTask, value_of
from radevents.labels.schema_mapping import translated
from radevents.labels.store import LabelStore
from radevents.labels.xmi import SUFFIXES, read_xmi
from radevents.lake.database import open_warehouse
from radevents.text.labels import Label, Link, Mark
from radevents.vocabulary import plain

FOLDS = 5
REPORTS = """
    select r.* exclude (death_date)
        replace (report_time::varchar as report_time, updated_time::varchar as updated_time), fold,
        (select list([start_char, end_char] order by sentence_no) from sentences s where s.report_key = r.report_key)
            as spans
    from reports r join corpus_folds using (report_key) where report_id in (select unnest(?))
"""


class Importer:
    """Reads labels for one task, or with no task for those that a table names."""

    def __init__(self, label_store: LabelStore, task: Task | None, institution: str | None) -> None:
        self.label_store, self.task, self.institution = label_store, task, institution
        self.reports: dict[str, list[dict[str, Any]]] = {}

    def read(self, paths: Sequence[Path]) -> list[Label]:
        """The labels in those files and folders. The first that does not fit raises a UsageError with its line."""
        files = [file for path in paths for file in (self._files_in(path) if path.is_dir() else [path])]
        if missing := [path for path in paths if not path.exists()] or (not files and list(paths)):
            raise UsageError(f"there are no labels at {missing[0]}")
        labels: list[Label] = []
        documents: list[tuple[Label, str, dict[Mark | Link, int], int]] = []
        for path in files:
            if path.suffix.lower() == ".ann":
                label, lines = read_brat(path)
                documents.append((label, str(path), lines, 1))
            elif path.suffix.lower() in (".conll", ".conllx"):
                documents += [(label, str(path), {}, line) for label, line in read_conll(path)]
            elif path.suffix.lower() in SUFFIXES:
                documents.append((read_xmi(path), str(path), {}, 1))
            else:
                labels += self._table(path)
        self._fetch([part for label, *_ in documents for part in _names(label.report["report_id"])[-1:]])
        return labels + [label for document in documents for label in self._document(*document)]

    def _files_in(self, folder: Path) -> list[Path]:
        files = sorted(folder.rglob("*.ann"))
        if not files and self.task and self.task.kind == "links":
            return sorted(
                path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.stem != "TypeSystem"
            )
        return files

    def _fetch(self, ids: list[str]) -> None:
        if wanted := sorted(set(ids) - self.reports.keys()):
            with open_warehouse(self.label_store.home) as connection:
                for row in connection.sql(REPORTS, params=[wanted]).to_arrow_table().to_pylist():
                    self.reports.setdefault(row["report_id"], []).append(row)

    def _report(self, report_id: str, institution: str | None, where: str) -> dict[str, Any] | None:
        matches = [
            r for r in self.reports.get(report_id, []) if (institution or self.institution) in (None, r["institution"])
        ]
        if len(matches) > 1:
            raise UsageError(f"{where}: several institutions have this report_id: name one with --institution")
        return matches[0] if matches else None

    def _label(self, task: Task, report: dict[str, Any], span: Sequence[int] | None = None, **said: Any) -> Label:
        row = {name: value for name, value in report.items() if name not in ("fold", "spans")}
        start, end = span or (0, len(row["text"]))
        return Label(task.name, row, start, end, fold=report["fold"], **said)

    def _document(self, document: Label, path: str, lines: dict[Mark | Link, int], first_line: int) -> Iterator[Label]:
        if (task := self.task) is None or task.kind == "report":
            raise UsageError("BRAT, CoNLL and XMI need --task, and labels of whole reports go in a CSV file")
        if isinstance(task, DetailTask):
            raise UsageError(f"labels of {task.name} go in a CSV file")
        *institution, report_id = _names(document.report["report_id"])
        report = self._report(report_id, next(iter(institution), None), path) or _loose_report(report_id, document.text)
        if task.kind == "links":
            document = translated(task, document)
            if "institution" not in report:
                report |= {"report_type": "note", "report_time": document.report.get("report_time")}
        # An addendum that came later leaves the offsets true.
        if not report["text"].startswith(document.text.rstrip()):
            raise UsageError(
                f"{path}:{first_line}: the text is not that of this report in the warehouse. Export it again"
            )
        if problem := _problem(task, document):
            raise UsageError(f"{path}:{lines.get(problem[0], first_line)}: {problem[1]}")
        report = {
            **report,
            "text": document.text if report["text"].strip() != document.text.strip() else report["text"],
        }
        if not task.has_values:
            yield self._label(
                task, report, marks=document.marks, links=document.links, other_lines=document.other_lines
            )
            return
        for mark in document.marks:
            yield self._label(task, report, mark[:2], value=mark.type)
        for start, end in (report["spans"] or []) if task.negative else []:
            if end <= len(report["text"]) and not any(mark.start < end and start < mark.end for mark in document.marks):
                yield self._label(task, report, (start, end), value=task.negative)

    def _table(self, path: Path) -> Iterator[Label]:
        tasks = {
            plain(name): task
            for name, task in self.label_store.tasks.items()
            if task.has_values and self.task in (None, task)
        }
        if not tasks:
            raise UsageError(f"{path}: this task's labels go in BRAT or CoNLL files")
        columns = {**tasks, "label": self.task}

        def is_header(names: set[str]) -> bool:
            return bool(names & {"reportid", "text"}) and bool(names & columns.keys())

        rows = read_small_table(path, is_header, "report_id, and label (with --task) or a task's name")
        self._fetch([cells["reportid"] for _, cells in rows if cells.get("reportid")])
        for line, cells in rows:
            where = f"{path}:{line}"
            for column in sorted(columns.keys() & {name for name, cell in cells.items() if cell}):
                task = columns[column] or tasks.get(plain(cells.get("task", "")))
                if task is None:
                    raise UsageError(f"{where}: say with --task, or in a column `task`, what these labels are for")
                yield self._row(task, cells, cells[column], where)

    def _row(self, task: Task, cells: dict[str, str], value: str, where: str) -> Label:
        try:
            chosen_class = value_of(task, value)
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from None
        words, report_id = cells.get("text", ""), cells.get("reportid")
        report = (
            self._report(report_id, cells.get("institution") or None, where) if report_id else _loose_report("", words)
        )
        if report is None or not report["text"]:
            raise UsageError(f"{where}: the warehouse has no such report. Load it with `radevents run` first")
        span = _span(report, cells, where) if task.kind == "span" and report_id else None
        rationale = [
            _find(report["text"], part, where) for part in cells.get("rationale", "").splitlines() if part.strip()
        ]
        marks = [Mark(*place, "Rationale") for place in rationale]
        label = self._label(task, report, span, value=chosen_class, marks=marks, annotator=cells.get("annotator", ""))
        if words and label.words.split() != words.split():
            raise UsageError(f"{where}: the text is not what the warehouse has at that place")
        return replace(label, report={**label.report, "language": cells.get("language") or report["language"]})


def _names(name: str) -> list[str]:
    """An exported file is named INSTITUTION@REPORT_ID, with unsafe characters escaped."""
    return [unquote(part) for part in name.split("@", 1)]


def _loose_report(report_id: str, text: str) -> dict[str, Any]:
    """Text that is in no warehouse has its fold from a hash of itself."""
    key = key_of("text", text)
    known = {
        "report_key": key,
        "report_id": report_id or key,
        "text": text,
        "language": "en",
        "report_type": "radiology",
    }
    return {**known, "fold": int(key[:8], 16) % FOLDS + 1, "spans": []}


def _span(report: dict[str, Any], cells: dict[str, str], where: str) -> Sequence[int]:
    try:
        if cells.get("startchar"):
            start, end = int(cells["startchar"]), int(cells["endchar"])
        elif cells.get("sentenceno"):
            start, end = dict(enumerate(report["spans"] or []))[int(cells["sentenceno"])]
        else:
            start, end = _find(report["text"], cells["text"], where)
        if 0 <= start < end <= len(report["text"]) and report["text"][start:end].strip():
            return start, end
    except (ValueError, KeyError):
        pass
    raise UsageError(f"{where}: give a place in the report: sentence_no, start_char and end_char, or text")


def _find(text: str, words: str, where: str) -> tuple[int, int]:
    if not (match := re.search(r"\s+".join(map(re.escape, words.split())), text)):
        raise UsageError(f"{where}: the report does not hold these words")
    return match.span()


def _problem(task: Task, label: Label) -> tuple[Mark | Link, str] | None:
    hint = "For a schema of your own, import under a new task's name with --own-schema"
    for mark in label.marks:
        if task.classes and mark.type not in task.classes:
            return mark, f"a span of {task.name} is one of {', '.join(task.classes)}. {hint}"
    heads: dict[int, int] = {}
    for link in label.links:
        if task.classes and link.type not in task.relations:
            return link, f"a link of {task.name} is one of {', '.join(task.relations) or 'none'}. {hint}"
        above: int | None = link.head
        while task.kind == "trees" and above is not None and above != link.child:
            above = heads.get(above)
        if task.kind == "trees" and (link.child in heads or above is not None):
            return link, "in a tree an entity has at most one head, and arcs form no cycle"
        heads[link.child] = link.head
    return None
