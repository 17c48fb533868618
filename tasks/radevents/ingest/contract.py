"""Bring rows under the extract contract: codes, times, keys, and the reason why a bad row is refused."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain
from typing import Any

import pyarrow as pa

from radevents.errors import UnreadableFile, UnreadableRow
from radevents.ingest.bodies import as_plain_text
from radevents.ingest.exams import exam_in, modality_of_exam, region_of
from radevents.ingest.forgotten import REASON, Forgotten
from radevents.ingest.parts import is_addendum
from radevents.ingest.patient_ids import all_ids
from radevents.ingest.people import age_at, day_of, stated_age
from radevents.ingest.rows import DOCUMENT_MAPPING, Rows
from radevents.ingest.signatures import may_be_signed, signer_of
from radevents.ingest.times import (
    NUMERIC,
    join_day_and_clock,
    local_and_universal,
    parse_time,
    repeated_hour,
    settle_date_order,
    with_colons,
)
from radevents.settings import Settings, Source
from radevents.tables import BIG, BOOL, DATE, REPORTS, TEXT, VERSION, Table
from radevents.vocabulary import CODED, MISSING, VOCABULARY, plain, spellings_of_codes

LONGEST_TEXT = 1_000_000
LONGEST_BODY = 20_000_000  # as RTF or HTML
KEY_LENGTH = 20
LONGEST_TIME = 60
DEFAULTS = {"status": "final", "report_type": "radiology", "language": "en"}
TIMES = ("report_time", "updated_time")
WITHOUT_TEXT = ("withdrawn", "now_final", "part_deleted", "patient_update")
SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
WHOLE_FLOAT = re.compile(r"([1-9]\d*)[.,]0+")
UNKNOWN_PATIENT = frozenset(VOCABULARY["tables"]["unknown_patient"].split())
SURROGATE = re.compile("[\ud800-\udfff]")
NO_RESULT = "its status says that the exam has not been done, or has no result"
# What a version_key is a hash of. Stored versions have such keys, so the first list never changes.
HASHED = (
    *("report_id", "patient_id", "institution", "report_time", "updated_time", "status", "modality", "exam"),
    *("setting", "department", "diagnosis", "report_type", "language", "text"),
)
HASHED_WHEN_SENT = ("radiologist", "ordering_provider", "kept_columns")
# Cells that readers give besides the contract's columns, and that a row needs when it is replayed.
READERS_CELLS = (
    *("long_report_id", "long_patient_id", "other_patient_ids", "document_id", "parent_document_id"),
    *("outline", "kept_columns"),
)

ARRIVALS = Table(
    "arrivals",
    "One row per row of an extract. One whose status is patient_update is about a patient, and is no report.",
    {
        **REPORTS.columns,
        **VERSION,
        "long_patient_id": (TEXT, "patient_id with its assigning authority, or as it was before it was tidied."),
        "other_patient_ids": (TEXT, "The patient's further ids, as HL7 writes them. Never published."),
        "merged_patient_id": (TEXT, "An id that is retired in favour of patient_id, with its authority."),
        "is_alive": (BOOL, "True when the row denies that the patient has died."),
        "patient_name": (TEXT, "Never published."),
        "birth_date": (TEXT, "As it was written. Never published."),
        "birth_day": (DATE, "birth_date, where it can be read. Never published."),
        "row": (BIG, "The row's place among those of its file, from 0."),
        "line": (BIG, "Its number, as a person would count it."),
        "member": (TEXT, "The file within an archive that it stood in."),
        "reason": (TEXT, "Why the row is refused, else NULL."),
        "sent": (TEXT, "Of a refused row, its cells as they were sent, in JSON."),
    },
)


def key_of(*parts: str) -> str:
    """A hash of the parts. The dbt project makes the same keys in SQL."""
    return hashlib.sha256("\x1f".join(parts).encode("utf-8", "replace")).hexdigest()[:KEY_LENGTH]


def conform(
    read: Callable[[], Iterable[Rows]],
    institution: str,
    settings: Settings,
    *,
    needs_text: bool = True,
    forgotten: Forgotten | None = None,
) -> Iterator[pa.Table]:
    """A row that names an institution with settings of its own is read by those, and any other by the file's."""

    def by_source() -> Iterator[tuple[str, Rows]]:
        for rows in read():
            named = _each_distinct(_tidy, rows.columns.get("institution", []))
            if settings.sources.keys().isdisjoint(named):
                yield institution, rows
                continue
            names = [name if name in settings.sources else institution for name in named]
            for name in dict.fromkeys(names):
                yield name, rows.take([position for position, other in enumerate(names) if other == name])

    def order_of(name: str, dated: tuple[str, ...]) -> str | None:
        """Costs a second pass, so it is asked only when a date depends on it."""
        columns = (rows.columns.get(column, ()) for other, rows in by_source() if other == name for column in dated)
        return settings.source(name).date_order or settle_date_order(filter(None, chain.from_iterable(columns)), name)

    @cache
    def date_order(name: str) -> str | None:
        return order_of(name, (*TIMES, "report_clock"))

    @cache
    def birth_order(name: str) -> str | None:
        try:
            return order_of(name, (*TIMES, "birth_date", "death_date"))
        except UnreadableFile:
            return None

    count = 0
    for name, rows in by_source():
        chunk = _Chunk(rows, settings.source(name))
        chunk.read_ids(name)
        chunk.read_codes()
        chunk.read_texts(needs_text)
        chunk.read_times(partial(date_order, name))
        chunk.make_keys()
        chunk.infer(partial(birth_order, name))
        chunk.add_sex_and_age_to_keys()
        chunk.give_reasons(forgotten)
        counted = range(count, count := count + len(rows.numbers))
        places = {"line": rows.numbers, "member": [rows.member or None] * len(counted), "row": rows.places or counted}
        columns = chunk.columns | places
        yield ARRIVALS.pad(
            pa.table({f.name: pa.array(columns[f.name], f.type) for f in ARRIVALS.schema if f.name in columns})
        ).select(list(ARRIVALS.columns))


class _Chunk:
    """Some rows on their way from cells to the columns of ARRIVALS. A column that is all NULL may be left out."""

    def __init__(self, rows: Rows, source: Source) -> None:
        self.rows, self.source, self.count, self.reasons = rows, source, len(rows.numbers), dict(rows.problems)
        self.columns: dict[str, list[Any]] = {
            name: cells if name in ("text", "outline") else _each_distinct(_tidy, cells)
            for name, cells in rows.columns.items()
            if any(cells) or name == "text"
        }
        self.sent_modalities = self["modality"]

    def __getitem__(self, name: str) -> list[Any]:
        return self.columns.get(name) or [None] * self.count

    def refuse(self, reason: str, is_bad: Iterable[object]) -> None:
        for position, bad in enumerate(is_bad):
            if bad:
                self.reasons.setdefault(position, reason)

    def read_ids(self, institution: str) -> None:
        self.columns["institution"] = [value or institution for value in self["institution"]]
        for at, value in enumerate(self["patient_id"]):
            if value and value.lower() in UNKNOWN_PATIENT:
                self.columns["patient_id"][at] = None
                self.columns.setdefault("long_patient_id", self["long_patient_id"])[at] = None
        needed = zip(self["status"], self["patient_id"], self["report_id"], strict=True)
        missing = [
            None if (patient if status == "patient_update" else report) else status or "final"
            for status, patient, report in needed
        ]
        self.refuse("patient_id is empty", (status == "patient_update" for status in missing))
        self.refuse("report_id is empty", missing)
        if self.rows.mapping != DOCUMENT_MAPPING:
            reason = "report_id reads like a piece of text: put quotes round any field that has a line break"
            self.refuse(reason, (value and (value.count(" ") > 3 or ": " in value) for value in self["report_id"]))
        for name in ("report_id", "patient_id"):
            joined = "".join(filter(None, self[name]))
            if "+" in joined:
                reason = f"{name} has lost digits to scientific notation: export the column as text"
                self.refuse(reason, (value and SCIENTIFIC.fullmatch(value) for value in self[name]))
            if (".0" in joined or ",0" in joined) and self.rows.mapping != DOCUMENT_MAPPING:
                # 123.0 is 123. The long id lets a home that already knows it as 123.0 keep its key.
                ids, long_ids = self.columns[name], self.columns.setdefault(f"long_{name}", self[f"long_{name}"])
                for at, value in enumerate(ids):
                    if value and not long_ids[at] and (number := WHOLE_FLOAT.fullmatch(value)):
                        ids[at], long_ids[at] = number[1], value

    def read_codes(self) -> None:
        for name in CODED:
            spellings = spellings_of_codes(name, self.source.codes.get(name, {}))
            self.columns[name] = _each_distinct(partial(_code, name, spellings), self[name])
            if name in DEFAULTS and None in self[name]:  # these decide how a report is read
                reason = f"{name} has an unknown code: map it under codes.{name} for this source in radevents.toml"
                self.refuse(reason, (code is None for code in self[name]))
        self.refuse(NO_RESULT, (status == "no_result" for status in self["status"]))

    def read_texts(self, needs_text: bool) -> None:
        texts = self.columns["text"] = [
            text if not text or text.isascii() else SURROGATE.sub("\ufffd", text) for text in self["text"]
        ]
        outlines, statuses = list(self["outline"]), self["status"]
        for at, text in enumerate(texts):
            if text and len(text) <= LONGEST_BODY:
                try:
                    if "<" in text or "\\" in text or "_x" in text or not text[0].isalpha() or text[:5] == "JVBER":
                        texts[at] = as_plain_text(text)
                        outlines[at] = outlines[at] if texts[at] == text else None
                except UnreadableRow as problem:
                    self.reasons.setdefault(at, str(problem))
        self.columns["outline"] = outlines
        if needs_text:
            is_blank = (not text or text.isspace() or text in MISSING for text in texts)
            self.refuse("text is empty", (a and b not in WITHOUT_TEXT for a, b in zip(is_blank, statuses, strict=True)))
        self.refuse(
            f"text is longer than {LONGEST_TEXT:,} characters", (len(text or "") > LONGEST_TEXT for text in texts)
        )

    def read_times(self, date_order: Callable[[], str | None]) -> None:
        def times_of(value: str | None) -> tuple[Any, Any, Any]:
            if not value or len(value) > LONGEST_TIME:
                return None, None, None
            value = with_colons(value)
            moment = parse_time(value, date_order() if not value.isdigit() and NUMERIC.search(value) else None)
            if not moment:
                return None, None, None
            return *local_and_universal(moment, self.source), repeated_hour(moment, self.source)

        columns = self.columns
        if "report_clock" in columns:
            columns["report_time"] = list(map(join_day_and_clock, self["report_time"], self["report_clock"]))
        for name in [name for name in (*TIMES, "likely_time", "stored_time") if name in columns]:
            read = _each_distinct(times_of, written := columns[name])
            columns[name] = [local for local, _, _ in read]
            if name in TIMES:
                self.refuse(f"{name} is not a date", (a and not b for a, b in zip(written, self[name], strict=True)))
            if name in ("updated_time", "stored_time"):  # a resource may be stored again long after it was issued
                columns["updated_utc"] = [new[1] or old for new, old in zip(read, self["updated_utc"], strict=True)]
                columns["repeated_hour"] = [hour for _, _, hour in read]

    def make_keys(self) -> None:
        said = [map(str, self[name]) for name in HASHED]
        rows: Iterable[Iterable[str]] = zip(*said, strict=True)
        if more := [self[name] for name in HASHED_WHEN_SENT if name in self.columns]:
            rows = ((*row, *filter(None, cells)) for row, *cells in zip(rows, *more, strict=True))
        self.columns["version_key"] = [key_of(*row) for row in rows]
        ids = zip(self["institution"], self["report_id"], strict=True)
        self.columns["report_key"] = [key_of("report", institution, value or "") for institution, value in ids]
        self.columns["patient_key"] = _each_distinct(
            lambda ids: ids[1] and key_of("patient", *ids),
            list(zip(self["institution"], self["patient_id"], strict=True)),
        )

    def infer(self, date_order: Callable[[], str | None]) -> None:
        """Fill in what the sender left out. It comes after the keys, which are of what was sent."""
        columns, texts = self.columns, self["text"]
        columns["status"] = [
            "addendum" if status in ("preliminary", "final", "corrected") and text and is_addendum(text) else status
            for status, text in zip(self["status"], texts, strict=True)
        ]
        exams = columns["exam"] = [exam or exam_in(text or "") for exam, text in zip(self["exam"], texts, strict=True)]
        imaged = [exam if kind != "note" else None for exam, kind in zip(exams, self["report_type"], strict=True)]
        columns["modality"] = list(map(modality_of_exam, self["modality"], self.sent_modalities, imaged))
        columns["body_region"] = [exam and region_of(exam) for exam in exams]
        columns["radiologist"] = [
            name or (signer_of(text) if may_be and kind != "note" and status != "addendum" else None)
            for name, text, may_be, kind, status in zip(
                self["radiologist"], texts, may_be_signed(texts), self["report_type"], columns["status"], strict=True
            )
        ]
        if None in (sent := self["report_time"]):
            times = zip(sent, self["likely_time"], self["updated_time"], strict=True)
            columns["report_time"] = [exam or likely or updated for exam, likely, updated in times]
            columns["is_time_inferred"] = [a is not b or None for a, b in zip(sent, self["report_time"], strict=True)]
        deaths = self["death_date"]
        for name, written in (("birth_day", self["birth_date"]), ("death_date", deaths)):
            columns[name] = _each_distinct(partial(day_of, date_order=date_order), written)
        lost = (cell for cell, day in zip(deaths, columns["death_date"], strict=True) if not day)
        self.rows.unread.note("death_date, where it is no date or needs date_order", lost)
        ages = _each_distinct(stated_age, self["age_years"])
        columns["age_years"] = list(map(age_at, self["report_time"], columns["birth_day"], ages))
        columns["is_alive"] = _each_distinct(lambda cell: cell and True, self["is_alive"])
        columns["document_version"] = _each_distinct(_whole_number, self["document_version"])

    def add_sex_and_age_to_keys(self) -> None:
        """A row may correct only these. The age stands for the birth date, which a published hash could betray."""
        rows = zip(self["version_key"], self["sex"], self["age_years"], strict=True)
        self.columns["version_key"] = [
            key if sex is None and age is None else key_of(key, str(sex), str(age)) for key, sex, age in rows
        ]

    def give_reasons(self, forgotten: Forgotten | None) -> None:
        """A refused row keeps its cells, so that it can be replayed. A forgotten patient's keeps nothing."""
        reasons, sent = self.columns["reason"], self.columns["sent"] = self["reason"], self["sent"]
        for at, reason in self.reasons.items():
            cells = {name: values[at] for name, values in self.rows.columns.items()}
            reasons[at], sent[at] = reason, json.dumps({"cells": cells, "problem": self.rows.problems.get(at)})
        if forgotten and forgotten.marks:
            ids = list(map(all_ids, self["patient_id"], self["long_patient_id"], self["other_patient_ids"]))
            for at, row in enumerate(zip(self["institution"], ids, self["report_id"], sent, strict=True)):
                if forgotten.holds(*row):
                    for name, values in self.columns.items():
                        values[at] = {"institution": row[0], "reason": REASON}.get(name)


def _each_distinct(change: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    changed = {value: change(value) for value in set(values)}
    return list(map(changed.__getitem__, values))


def _tidy(value: str | None) -> str | None:
    if value is None:
        return None
    value = value.strip() if value.isascii() else SURROGATE.sub("\ufffd", value.strip())
    if value[:2] == '="' and value.endswith('"'):  # how spreadsheets are told to keep leading zeros
        value = value[2:-1]
    return None if value in MISSING else value


def _code(column: str, spellings: dict[str, str], value: str | None) -> str | None:
    if value is None:
        return DEFAULTS.get(column)
    region_less = re.split("[-_ (]", value)[0] if column == "language" else value  # en-CA is en
    return spellings.get(plain(value)) or spellings.get(plain(region_less))


def _whole_number(value: str | None) -> int | None:
    return int(value) if value and value.isdecimal() and len(value) < 18 else None
