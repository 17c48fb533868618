"""De-identify rows of `reports`. A snapshot's other tables are extracted from these, and so agree with them."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import starmap
from typing import Any, NamedTuple

from radevents.extractors.phi.model import Model, without_overlaps
from radevents.extractors.phi.patterns import Identifier
from radevents.snapshots.dates import OLDEST_YEARS, shift_date, shift_weekdays, time_zones
from radevents.snapshots.known_identifiers import Known, fold, places
from radevents.snapshots.pseudonyms import Key
from radevents.snapshots.staff import STAFF_COLUMNS, Staff

Row = dict[str, Any]
FREE_TEXT = ("text", "exam", "diagnosis", "department")
# A column of `reports` that has no rule here is left empty.
CODED = ("status", "modality", "body_region", "setting", "report_type", "language", "sex")
TIMES = ("report_time", "updated_time")


class Edit(NamedTuple):
    """A span of the original text, and what replaces it."""

    start: int
    end: int
    new: str


class Cleaned(NamedTuple):
    """A de-identified row, with what the leak check needs to judge it."""

    row: Row
    known: Known
    edits: dict[str, list[Edit]]  # by column


@dataclass(frozen=True)
class Rules:
    """What de-identification needs besides a row and the model. It is the same for a whole snapshot."""

    key: Key
    today: date  # for a report with no time
    also: Sequence[str] = ()
    date_orders: Mapping[str, str] = field(default_factory=dict)  # by institution
    marked: Mapping[str, Sequence[Identifier]] = field(
        default_factory=dict, repr=False
    )  # text -> what people marked in it
    kept_columns: Sequence[str] = ()  # those of a site's further columns that were asked for
    staff: Staff = field(default_factory=Staff, repr=False)


def deidentify(rows: Sequence[Row], rules: Rules, model: Model) -> list[Cleaned]:
    """Each row also holds its patient's `names`, `ids` and `births`."""
    texts = list(dict.fromkeys(row[column] for row in rows for column in FREE_TEXT if row.get(column)))
    detected = dict(zip(texts, model.find(texts, rules.also), strict=True))
    return [_clean(row, detected, rules, model) for row in rows]


def _clean(row: Row, detected: Mapping[str, list[Identifier]], rules: Rules, model: Model) -> Cleaned:
    key, words = rules.key, model.words
    ids = [value for value in (row.get("report_id"), row.get("patient_id"), *(row.get("ids") or ())) if value]
    shift, language = key.shift(row.get("patient_key"), row["report_key"]), row.get("language") or "en"
    order = rules.date_orders.get(row.get("institution") or "", "ymd" if language == "sv" else "mdy")
    times = {c: datetime.fromisoformat(str(row[c])) for c in TIMES if row.get(c)}
    near = times["report_time"].date() if "report_time" in times else rules.today
    staff = [row[column] for column in STAFF_COLUMNS if row.get(column)]
    staff += rules.staff.named_in(row.get("text") or "", words)
    known = Known(words, [*(row.get("names") or ()), *staff], ids, row.get("births") or (), near)
    new: Row = {column: row.get(column) for column in CODED} | {column: at + shift for column, at in times.items()}
    new |= {column: key.pseudonym(column, row.get(column)) for column in ("report_key", "patient_key", "institution")}
    people = {column: rules.staff.person(row.get("institution"), row.get(column)) for column in STAFF_COLUMNS}
    new |= {column: key.pseudonym("staff", person) for column, person in people.items()}
    new["age_years"] = row.get("age_years") and min(row["age_years"], OLDEST_YEARS + 1)
    new["death_date"] = row.get("death_date") and date.fromisoformat(str(row["death_date"])) + shift
    new["kept_columns"] = _kept_columns(row.get("kept_columns"), rules.kept_columns)
    new["report_id"] = key.pseudonym("report_id", row["report_key"])
    new["patient_id"] = key.pseudonym("patient_id", row.get("patient_key"))
    senders = {re.sub(r"[ _-]", gap, fold(row.get("institution") or "")) for gap in ("", " ", "_", "-")}
    senders = {name for name in senders if len(name) > 2 and name not in words.ordinary and name != "default"}
    edits: dict[str, list[Edit]] = {}
    for column in FREE_TEXT:
        if not (text := row.get(column)):
            new[column] = text
            continue
        from_extract = sorted(known.find(text), key=lambda one: (one.start - one.end, one))
        folded = fold(text)
        from_extract += [Identifier(*span, "unit") for sender in sorted(senders) for span in places(folded, sender)]
        # An id or a name that looks like a date must not be shifted, since that would give the shift away.
        first = [one for one in from_extract if one.type == "id" and one.end - one.start > 5]
        names = {one[:2] for one in from_extract if one.type == "name"}
        first += [
            one._replace(type="name")
            for one in detected[text]
            if one.type == "date" and text[one.start : one.end].replace(" ", "").isalpha()
            if any(one.start <= start < one.end for start, _ in names)
        ]
        edits[column], beside_dates = [], [Edit(*span, "") for span in time_zones(text)]
        for start, end, kind in without_overlaps(
            text, [*first, *detected[text], *from_extract, *rules.marked.get(text, ())]
        ):
            moved = None
            if kind == "date" and not known.is_old_birth(text[start:end]):
                moved = shift_date(text[start:end], shift, order, near, words.months, language)
                beside_dates += starmap(Edit, shift_weekdays(text, start, end, shift, words.weekdays))
            edits[column].append(Edit(start, end, moved or ("90+" if kind == "age" else f"[{kind.upper()}]")))
        edits[column] = _with_those_that_fit(edits[column], beside_dates)
        new[column] = "".join(_pieces(text, edits[column]))
    # A ward's name has no sentence around it to show what it is.
    if (unit := row.get("department")) and (
        edits["department"] or not words.ordinary.issuperset(re.findall(r"\w+", unit.lower()))
    ):
        new["department"] = key.pseudonym("department", unit)
    return Cleaned(new, known, edits)


def _kept_columns(stored: str | None, wanted: Sequence[str]) -> str | None:
    kept = {name: value for name, value in json.loads(stored or "{}").items() if name in wanted}
    return json.dumps(kept) if kept else None


def _with_those_that_fit(edits: list[Edit], further: Sequence[Edit]) -> list[Edit]:
    """In order, and without those of the further edits that overlap another."""
    edits = list(edits)
    for edit in further:
        at = bisect_left(edits, edit)
        if all(other.end <= edit.start or edit.end <= other.start for other in edits[max(0, at - 1) : at + 1]):
            edits.insert(at, edit)
    return edits


def _pieces(text: str, edits: Sequence[Edit]) -> Iterator[str]:
    at = 0
    for start, end, new in edits:
        yield text[at:start] + new
        at = end
    yield text[at:]


def moved_span(edits: Sequence[Edit], start: int, end: int) -> tuple[int, int]:
    """Where a span lies after the edits. One that cuts into an identifier grows to hold what replaced it."""
    for edit in edits:
        start, end = (
            (edit.start if edit.start < start < edit.end else start),
            (edit.end if edit.start < end < edit.end else end),
        )
    first, last = (at + sum(len(e.new) - (e.end - e.start) for e in edits if e.end <= at) for at in (start, end))
    return first, last
