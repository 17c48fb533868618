"""Fill the measurements table, and give each event its size.

A measurement belongs to the finding that it stands before ("an 8 mm nodule"), else to the one that the words before it
are about ("a nodule with spiculated margins measuring 8 mm"), else to a statement with no finding ("the spleen
measures 11 cm").
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.events import MEASUREMENTS
from radevents.extractors.events.measures import REACH, Measurement, Measures
from radevents.extractors.sections import BOILERPLATE, TABLE_HEADER, TABLE_ROW

FARTHEST = 6  # findings that a measurement may pass over
LONGEST_MODIFIERS = 8  # words between a size and the finding that it stands before


class Event(NamedTuple):
    """What the rules see of an event. Its start and end count from the start of its sentence."""

    event_no: int
    start: int | None
    end: int | None
    concept: str | None
    kind: str
    val: str | None
    is_existing: bool


class Sizes:
    """Finds the measurements of a batch, and the event that each belongs to."""

    def __init__(self, source: Mapping[str, Any], words: Mapping[str, str]) -> None:
        self.measures, owners = Measures(source), source["owners"]
        self.worth_reading, self.measurable = owners["worth_reading"], set(owners["measurable"].split())
        self.not_a_modifier, self.finite_verb = (
            self.measures.compiled(owners[n]) for n in ("not_a_modifier", "finite_verb")
        )
        self.stated, self.qualifier, self.subject = (
            self.measures.compiled(owners[name], "$") for name in ("stated", "qualifier", "subject")
        )
        self.respectively = self.measures.compiled(owners["respectively"])
        self.anatomy, self.aspects = set(words["anatomy"].split()), set(words["aspect"].split())

    def add_to(self, batch: Batch, events: pa.Table) -> tuple[pa.Table, pa.Table]:
        """The events with size_mm filled, and the measurements."""
        sentences = batch.tables["sentences"]
        has_number = pc.match_substring_regex(sentences["text"], self.worth_reading).to_numpy()
        chosen = np.flatnonzero(has_number & ~batch.has_role(*BOILERPLATE, TABLE_HEADER))
        sentence_of = batch.sentence_rows(events)
        rows = np.flatnonzero(np.isin(sentence_of, chosen))
        shift = pa.array(sentences["start_char"].to_numpy()[sentence_of[rows]])
        taken = events.take(rows)
        columns = [taken["event_no"], *(pc.subtract(taken[name], shift) for name in ("attr_start", "attr_end"))]
        columns += [taken[name] for name in Event._fields[3:]]
        events_in: dict[int, dict[int, Event]] = {place: {} for place in chosen.tolist()}
        listed = map(Event, *(column.to_pylist() for column in columns))
        for row, place, event in zip(rows.tolist(), sentence_of[rows].tolist(), listed, strict=True):
            events_in[place][row] = event

        measured, sizes = [], np.zeros(len(events))
        known: dict[tuple[Any, ...], list[tuple[Measurement, int | None]]] = {}
        read = sentences.select(["report_key", "sentence_no", "start_char", "text", "role", "lead_in_no"]).take(chosen)
        for place, sentence in zip(events_in, read.to_pylist(), strict=True):
            header = ""
            if sentence["role"] == TABLE_ROW and sentence["lead_in_no"] is not None:
                header = sentences["text"][place - sentence["sentence_no"] + sentence["lead_in_no"]].as_py()
            key = (sentence["text"], header, *events_in[place].values())
            if key not in known:
                known[key] = self._read(sentence["text"].replace("\n", " "), header, key[2:])
            row_of = {event.event_no: row for row, event in events_in[place].items()}
            for measurement, event_no in known[key]:
                measured.append(_row(sentence, measurement, event_no))
                if measurement.quantity == "size" and event_no is not None:
                    sizes[row_of[event_no]] = max(sizes[row_of[event_no]], *measurement.values)
        column = pa.array(sizes, mask=sizes == 0)
        return events.set_column(events.column_names.index("size_mm"), "size_mm", column), MEASUREMENTS.from_rows(
            measured
        )

    def _read(self, text: str, header: str, events: Sequence[Event]) -> list[tuple[Measurement, int | None]]:
        findings = [
            event
            for event in events
            if event.start is not None
            and (event.concept or text[event.start : event.end].split()[-1].lower() not in self.aspects)
        ]
        statements = [event for event in events if event not in findings] if len(events) < REACH else []
        starts = [event.start or 0 for event in findings]
        owners: list[tuple[Measurement, int | None]] = []
        measurements = self.measures.read(text, header)
        sizes = [measurement.start for measurement in measurements if measurement.quantity == "size"]
        is_in_turn = len(sizes) == len(findings) > 1 and self.respectively.search(text)
        in_turn = dict(zip(sizes, findings, strict=True)) if is_in_turn else {}
        for measurement in measurements:
            at = bisect_left(starts, measurement.start)
            earlier, later = findings[max(0, at - FARTHEST) : at], findings[at : at + 1]
            owner = in_turn.get(measurement.start) or self._owner(text, measurement, earlier, later)
            written = text[measurement.start : measurement.end]
            is_named = (event for event in statements if any(part in written for part in (event.val or "").split()))
            owner = owner or next(is_named, None) or (statements[0] if len(events) == 1 and statements else None)
            owners.append((measurement, owner.event_no if owner else None))
        return owners

    def _owner(self, text: str, measurement: Measurement, earlier: list[Event], later: list[Event]) -> Event | None:
        """The finding that a measurement belongs to, among the few before it and the one after it."""
        before = text[max(0, measurement.start - REACH) : measurement.start]
        clause_start = text.rfind(";", max(0, measurement.start - 4 * REACH), measurement.start)
        earlier = [event for event in earlier if (event.start or 0) > clause_start] or earlier
        if earlier and (earlier[-1].end or 0) >= measurement.end:
            return earlier[-1]
        described = self._described(text, measurement, earlier)
        if later and measurement.quantity in ("size", "prior_size", "percent", "attenuation"):
            gap = text[measurement.end : later[0].start]
            is_stated = self.stated.search(before) and (described or gap.lstrip().startswith((",", "and")))
            longest = LONGEST_MODIFIERS if later[0].concept in self.measurable else LONGEST_MODIFIERS // 2
            is_modifier = len(gap.split()) <= longest and not self.not_a_modifier.search(gap)
            is_apart = (is_stated and (gap.strip() or "measur" in before[-25:])) or (described and gap.startswith(","))
            if (
                is_modifier
                and not is_apart
                and (later[0].concept or not described or described.concept not in self.measurable)
            ):
                return later[0]
        if (subject := self.subject.search(before)) and subject[1].lower() in self.anatomy:
            return None if not earlier or (earlier[-1].end or 0) <= measurement.start - len(subject[0]) else described
        if not described and later and measurement.quantity != "size":
            return later[0]
        return described

    def _described(self, text: str, measurement: Measurement, earlier: list[Event]) -> Event | None:
        """What the words before a measurement are about: the last finding that has a size and qualifies no other."""

        def standing(numbered: tuple[int, Event]) -> tuple[bool, ...]:
            number, event = numbered
            start, end = event.start or 0, event.end or 0
            is_qualifier = number > 0 and bool(
                self.qualifier.search(text[max(earlier[number - 1].end or 0, start - 40) : start])
            )
            following = text[end : measurement.start]
            is_next_to_it = len(following.split()) <= 4 and not ("," in following or self.finite_verb.search(following))
            is_main = (not is_qualifier or is_next_to_it) and (
                event.kind != "diagnosis" or number == 0 or is_next_to_it
            )
            is_measurable = event.concept in self.measurable or (
                is_next_to_it and bool(event.concept) and not is_qualifier
            )
            return event.is_existing, is_main and is_measurable, is_main and bool(event.concept), is_main

        return max(reversed(list(enumerate(earlier))), key=standing)[1] if earlier else None


def _row(sentence: Mapping[str, Any], measurement: Measurement, event_no: int | None) -> dict[str, Any]:
    return {
        "report_key": sentence["report_key"],
        "sentence_no": sentence["sentence_no"],
        "event_no": event_no,
        "quantity": measurement.quantity,
        "value": max(measurement.values),
        "mean_mm": measurement.mean,
        "short_axis_mm": measurement.short_axis,
        "start_char": sentence["start_char"] + measurement.start,
        "end_char": sentence["start_char"] + measurement.end,
    }
