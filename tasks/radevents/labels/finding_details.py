"""Labels of a finding's size, side and organ, and the words of a report that stand for each finding.

Rules read these values, so no model learns from such labels. They are kept, exchanged and compared like any other, and
`radevents evaluate` scores the warehouse against them.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.declaration import Task
from radevents.extractors.findings.anatomy import anatomy_rows
from radevents.lake.database import open_warehouse
from radevents.lake.home import Home
from radevents.text.labels import Label
from radevents.vocabulary import plain

Row = dict[str, Any]
Tables = Mapping[str, Sequence[Row]]  # one report's rows of TABLES
TABLES = ("sentences", "events", "findings", "measurements")
NOT_STATED = "not_stated"
SIZE = re.compile(r"([0-9]{1,4}(?:[.,][0-9]{1,2})?|[.,][0-9]{1,2}) ?(mm|cm)?", re.IGNORECASE)


@dataclass(frozen=True)
class DetailTask(Task):
    """A column of `findings` that people can correct. With no classes, its values are millimetres."""

    column: str = ""

    def value_in(self, finding: Row) -> str:
        """What a row of `findings` says, as a label would say it."""
        value = finding[self.column]
        return NOT_STATED if value is None else value if self.classes else f"{round(value, 2):g}"


@cache
def detail_tasks() -> dict[str, DetailTask]:
    """The three tasks, by name."""
    organs = sorted({row["organ"] for row in anatomy_rows(EXTRACTORS["findings"].folder)})
    declared = {
        "finding_size": ("size_mm", ()),
        "finding_side": ("laterality", ("left", "right", "bilateral", NOT_STATED)),
        "finding_organ": ("organ", (*organs, NOT_STATED)),
    }
    return {
        name: DetailTask(name, "findings", "span", classes, column=column)
        for name, (column, classes) in declared.items()
    }


def value_of(task: Task, written: str) -> str:
    """An answer to any task, in the spelling that is stored. A UsageError says what is allowed."""
    for name in task.classes or [NOT_STATED]:
        if plain(name) == plain(written):
            return name
    if task.classes:
        raise UsageError(f"a label of {task.name} is one of {', '.join(task.classes)}")
    if not (size := SIZE.fullmatch(written.strip())) or not (number := float(size[1].replace(",", "."))):
        raise UsageError(f"a size is written as 7, 7.5 mm or 1.2 cm, or else as {NOT_STATED}")
    return f"{number * (10 if (size[2] or '').lower() == 'cm' else 1):g}"


def mention_of(finding: Row, tables: Tables) -> Row | None:
    """The event that a finding has its certainty from. One that has none, such as a table's row, has its sentence."""
    events = [row for row in tables["events"] if row["finding_key"] == finding["finding_key"] and row["attr_end"]]
    if events:
        return max(
            events,
            key=lambda row: [row[column] == finding[column] for column in ("certainty", "concept", "sentence_no")],
        )
    for sentence in tables["sentences"]:
        if sentence["sentence_no"] == finding["sentence_no"] and sentence["text"]:
            at = sentence["text"].find(finding["attr"]) if finding["attr"] else -1
            start = sentence["start_char"] + max(at, 0)
            end = start + len(finding["attr"]) if at >= 0 else sentence["end_char"]
            return {**finding, "attr_start": start, "attr_end": end}
    return None


def finding_spans(tables: Tables) -> dict[str, tuple[int, int]]:
    """By finding_key, the words that a label of that finding is put on. No two findings get the same start.

    They are its mention. Findings that share one, as in "nodules of 4 mm and 6 mm", get what tells them apart.
    """
    findings = sorted(tables["findings"], key=lambda row: row["finding_key"])
    mentioned = [(finding, mention) for finding in findings if (mention := mention_of(finding, tables))]
    sharing, spans = Counter(mention["attr_start"] for _, mention in mentioned), {}
    taken = {start for start, count in sharing.items() if count == 1}
    for finding, mention in mentioned:
        span: tuple[int, int] | None = mention["attr_start"], mention["attr_end"]
        if sharing[mention["attr_start"]] > 1:
            span = next((words for words in _telling_words(finding, mention, tables) if words[0] not in taken), None)
        if span:
            spans[finding["finding_key"]] = span
            taken.add(span[0])
    return spans


def _telling_words(finding: Row, mention: Row, tables: Tables) -> Iterator[tuple[int, int]]:
    """Its size, its place, its side, its mention, and at last any word of the sentence."""
    for row in sorted(tables["measurements"], key=lambda row: row["start_char"]):
        if row["value"] == finding["size_mm"] and row["sentence_no"] in (
            mention["sentence_no"],
            finding["sentence_no"],
        ):
            yield row["start_char"], row["end_char"]
    sentence = next((row for row in tables["sentences"] if row["sentence_no"] == mention["sentence_no"]), {})
    written = (finding["loc"], finding["laterality"], finding["attr"])
    for pattern in (*(re.escape(words) for words in written if words), r"\w+"):
        for match in re.finditer(pattern, sentence.get("text") or "", re.IGNORECASE):
            yield sentence["start_char"] + match.start(), sentence["start_char"] + match.end()


def published_values(home: Home, task: DetailTask, labels: Sequence[Label]) -> list[Label | None]:
    """What the warehouse says of each label's finding. None where it has no finding at those words."""
    reports: dict[str, dict[str, list[Row]]] = {x.report["report_key"]: {name: [] for name in TABLES} for x in labels}
    with open_warehouse(home) as connection:
        for name in TABLES:
            query = f"from {name} where report_key in (select unnest(?::varchar[]))"
            for row in connection.sql(query, params=[list(reports)]).to_arrow_table().to_pylist():
                reports[row["report_key"]][name].append(row)
    values = {
        (key, span[0]): task.value_in(finding)
        for key, tables in reports.items()
        for spans in [finding_spans(tables)]
        for finding in tables["findings"]
        if (span := spans.get(finding["finding_key"]))
    }
    answers = (values.get((label.report["report_key"], label.start)) for label in labels)
    return [label.answered(value=value) if value else None for label, value in zip(labels, answers, strict=True)]
