"""Bring rows under the extract contract: codes, times, keys, and the reason why a bad row is refused."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain
from typing import Any

import pyarrow as pa

from radevents.errors import UnreadableRow
from radevents.ingest.bodies import as_plain_text
from radevents.ingest.exams import exam_in, modality_of, region_of
from radevents.ingest.forgotten import REASON, Forgotten
from radevents.ingest.rows import DOCUMENT_MAPPING, Rows
from radevents.ingest.times import (
    NUMERIC,
    join_day_and_clock,
    local_and_universal,
    parse_time,
    settle_date_order,
    with_colons,
)
from radevents.settings import Settings, Source
from radevents.tables import BIG, REPORTS, TEXT, TIME, Table
from radevents.vocabulary import CODED, COLUMNS, plain, spellings_of_codes

LONGEST_TEXT = 1_000_000
LONGEST_BODY = 20_000_000  # as RTF or HTML
PEOPLE = ("radiologist", "ordering_provider", "sex", "age_years", "death_date")
UNHASHED = ("report_clock", "line_no", "patient_name", "birth_date", *PEOPLE)
KEY_LENGTH = 20
LONGEST_TIME = 60
DEFAULTS = {"status": "final", "report_type": "radiology", "language": "en"}
TIMES = ("report_time", "updated_time")
MISSING = {"", "null", "NULL", "None", "NaN", "nan", "NAN", "NaT", "NA", "N/A", "n/a", "#N/A", "\\N", "-"}
SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
SURROGATE = re.compile("[\ud800-\udfff]")

ARRIVALS = Table(
    "arrivals",
    "One row per row of an extract.",
    {
        **REPORTS.columns,
        "updated_utc": (TIME, "updated_time on one clock, for sorting."),
        "patient_name": (TEXT, "Never published."),
        "birth_date": (TEXT, "As it was written. Never published."),
        "version_key": (TEXT, "Equal for rows that say the same."),
        "row": (BIG, "The row's place among those of its file, from 0."),
        "line": (BIG, "Its number, as a person would count it."),
        "member": (TEXT, "The file within an archive that it stood in."),
        "reason": (TEXT, "Why the row is refused, else NULL."),
        "sent": (TEXT, "Of a refused row, its cells as they were sent, in JSON."),
    },
)


def key_of(*parts: str) -> str:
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

    @cache
    def date_order(name: str) -> str | None:
        """Costs a second pass, so it is asked only when a date depends on it."""
        columns = (
            rows.columns.get(column, ())
            for other, rows in by_source()
            if other == name
            for column in (*TIMES, "report_clock")
        )
        return settings.source(name).date_order or settle_date_order(filter(None, chain.from_iterable(columns)), name)

    count = 0
    for name, rows in by_source():
        columns = _conform(rows, name, settings.source(name), partial(date_order, name), needs_text)
        if forgotten and forgotten.marks:
            _leave_out(columns, forgotten)
        places = {"line": rows.numbers, "member": [rows.member or None] * len(rows.numbers)}
        counted = range(count, count := count + len(rows.numbers))
        yield ARRIVALS.build({**columns, **places, "row": rows.places or counted})


def _leave_out(columns: dict[str, list[Any]], forgotten: Forgotten) -> None:
    for at, ids in enumerate(
        zip(*(columns[c] for c in ("institution", "patient_id", "report_id", "sent")), strict=True)
    ):
        if forgotten.holds(*ids):
            for name, values in columns.items():
                values[at] = {"institution": ids[0], "reason": REASON}.get(name)


def _conform(
    rows: Rows, institution: str, source: Source, date_order: Callable[[], str | None], needs_text: bool
) -> dict[str, list[Any]]:
    count, reasons = len(rows.numbers), dict(rows.problems)
    columns: dict[str, list[Any]] = {
        name: _each_distinct(_tidy, rows.columns[name]) if name in rows.columns else [None] * count
        for name in COLUMNS
        if name != "text"
    }
    texts = columns["text"] = [
        text if not text or text.isascii() else SURROGATE.sub("\ufffd", text)
        for text in rows.columns.get("text") or [None] * count
    ]

    for position, text in enumerate(texts):
        if text and len(text) <= LONGEST_BODY and ("<" in text or not text[0].isalpha() or text.startswith("JVBER")):
            try:
                texts[position] = as_plain_text(text)
            except UnreadableRow as problem:
                reasons.setdefault(position, str(problem))

    def refuse(reason: str, is_bad: Iterable[object]) -> None:
        for position, bad in enumerate(is_bad):
            if bad:
                reasons.setdefault(position, reason)

    refuse("report_id is empty", (value is None for value in columns["report_id"]))
    reason = "report_id reads like a piece of text: put quotes round any field that has a line break"
    if rows.mapping != DOCUMENT_MAPPING:
        refuse(reason, (value and (value.count(" ") > 3 or ": " in value) for value in columns["report_id"]))
    for name in ("report_id", "patient_id"):
        reason = f"{name} has lost digits to scientific notation: export the column as text"
        refuse(reason, (value and SCIENTIFIC.fullmatch(value) for value in columns[name]))
    sent_modalities = columns["modality"]
    for name in CODED:
        sent = columns[name]
        columns[name] = _each_distinct(partial(_code, name, spellings_of_codes(name, source.codes.get(name, {}))), sent)
        if name in DEFAULTS:  # these decide how a report is read, so an unknown one is not passed over
            reason = f"{name} has an unknown code: map it under codes.{name} for this source in radevents.toml"
            refuse(reason, (code is None for code in columns[name]))
    if needs_text:
        is_blank = (not text or text.isspace() or text in MISSING for text in texts)
        refuse(
            "text is empty",
            (a and b not in ("withdrawn", "now_final") for a, b in zip(is_blank, columns["status"], strict=True)),
        )
    refuse(f"text is longer than {LONGEST_TEXT:,} characters", (text and len(text) > LONGEST_TEXT for text in texts))

    def times_of(value: str | None) -> tuple[Any, Any]:
        if value and len(value) > LONGEST_TIME:
            return None, None
        value = value and with_colons(value)
        moment = value and parse_time(value, date_order() if NUMERIC.search(value) else None)
        return local_and_universal(moment, source) if moment else (None, None)

    if "report_clock" in rows.columns:
        columns["report_time"] = list(map(join_day_and_clock, columns["report_time"], columns["report_clock"]))
    for name in TIMES:
        pairs = _each_distinct(times_of, columns[name])
        refuse(f"{name} is not a date", (v and not pair[0] for v, pair in zip(columns[name], pairs, strict=True)))
        columns[name], columns["updated_utc"] = [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def day_of(value: str | None) -> Any:
        return (moment := times_of(value)[0]) and moment.date()

    columns["death_date"], columns["kept_columns"] = _each_distinct(day_of, columns["death_date"]), [None] * count
    births = _each_distinct(lambda v: v and not NUMERIC.search(v) and day_of(v), columns["birth_date"])
    columns["age_years"] = [
        at.year - born.year - ((at.month, at.day) < (born.month, born.day))
        if born and at
        else (int(age) if age and age.isdecimal() and len(age) < 4 else None)
        for born, at, age in zip(births, columns["report_time"], columns["age_years"], strict=True)
    ]
    places = columns["institution"] = [value or institution for value in columns["institution"]]
    said = zip(*(map(str, columns[name]) for name in COLUMNS if name not in UNHASHED), strict=True)
    columns["version_key"] = [key_of(*parts) for parts in said]
    columns["report_key"] = [key_of("report", a, b or "") for a, b in zip(places, columns["report_id"], strict=True)]
    columns["patient_key"] = [b and key_of("patient", a, b) for a, b in zip(places, columns["patient_id"], strict=True)]

    exams = columns["exam"] = [exam or exam_in(text or "") for exam, text in zip(columns["exam"], texts, strict=True)]
    columns["modality"] = [
        code or (sent and modality_of(sent)) or (exam and modality_of(exam)) or (sent and "OT")
        for code, sent, exam in zip(columns["modality"], sent_modalities, exams, strict=True)
    ]
    columns["body_region"] = [exam and region_of(exam) for exam in exams]
    columns["reason"], columns["sent"] = [reasons.get(n) for n in range(count)], [None] * count
    for position in reasons:
        cells = {name: values[position] for name, values in rows.columns.items()}
        columns["sent"][position] = json.dumps({"cells": cells, "problem": rows.problems.get(position)})
    return columns


def _each_distinct(change: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    changed = {value: change(value) for value in set(values)}
    return [changed[value] for value in values]


def _tidy(value: str | None) -> str | None:
    if value is None:
        return None
    value = value.strip() if value.isascii() else SURROGATE.sub("\ufffd", value.strip())
    if value.startswith('="') and value.endswith('"'):  # how spreadsheets are told to keep leading zeros
        value = value[2:-1]
    return None if value in MISSING else value


def _code(column: str, spellings: dict[str, str], value: str | None) -> str | None:
    return DEFAULTS.get(column) if value is None else spellings.get(plain(value))
