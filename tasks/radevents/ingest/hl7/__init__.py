"""HL7 v2: results (ORU), documents (MDM), and the merges and deaths of patients (ADT).

Each OBR group, or each MDM message, becomes a record. `tables.toml` says where each column is looked for and what the
standard's codes mean. `messages` splits the file, and `observations` makes the text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import lru_cache
from pathlib import Path

from radevents.errors import UnreadableRow
from radevents.ingest.exams import LABORATORY, LABORATORY_SECTIONS, modality_of
from radevents.ingest.headers import kept_as_json
from radevents.ingest.hl7.messages import TABLES, Frame, Message, Segment, read_frames
from radevents.ingest.hl7.observations import STATUS, Observations
from radevents.ingest.hl7.patients import merged_ids, patient_of, person_in
from radevents.ingest.rows import Record, Rows, Unread, as_rows
from radevents.settings import Source
from radevents.vocabulary import HL7_PLACE, column_name, plain, spellings_of_codes

Place = tuple[str, int, int]  # a segment, a field and a component
Outcome = tuple[Record, str | None]  # cells, and why they are refused

TIMES = ("report_time", "planned_time", "written_time", "updated_time", "death_date")
PEOPLE = ("radiologist", "ordering_provider")
TIME = re.compile(r"((?:1[89]|2[01])\d\d(?:\d\d){0,5})(\.\d+)?([-+]\d{4})?")
LONGEST_WAIT_FOR_RESULT = timedelta(days=30)
DOCUMENTS = TABLES["documents"]
CUT_OFF = "the message is cut off"
NO_RESULT = "the message is no ORU or MDM, and tells of no merge or death"


@dataclass
class Group:
    """One report: the first segment of each name that bears on it, and those that hold its text."""

    named: dict[str, Segment]
    texts: list[Segment] = field(default_factory=list)


def read_hl7(path: Path, source: Source) -> Iterator[Rows]:
    """The reports and patient updates of a file. Each has the number of its message."""
    reader = Reader(source)

    def records() -> Iterator[tuple[int, Record, str | None]]:
        for number, frame in _with_continuations(read_frames(path, source)):
            try:
                yield from [(number, *outcome) for outcome in reader.read(frame)]
            except UnreadableRow as problem:
                yield number, {"text": "\n".join(frame.lines)}, str(problem)

    return as_rows(records(), reader.mapping, reader.unread)


def _with_continuations(frames: Iterator[Frame]) -> Iterator[tuple[int, Frame]]:
    """A long message ends in DSC, and goes on in the one whose MSH-14 has the same pointer."""
    waiting: dict[str, tuple[int, Frame]] = {}
    for number, frame in enumerate(frames, 1):
        bar = frame.lines[0][3:4]
        if waiting and (start := waiting.pop("".join(frame.lines[0].split(bar)[13:14]), None)):
            (number, first), lines = start, frame.lines[1:]
            first.lines.pop()
            if first.lines[-1].rstrip(bar) == "ADD":  # it only says that the segment before it goes on
                first.lines.pop()
            first.lines += lines
            frame = replace(frame, lines=first.lines, is_open=first.is_open or frame.is_open)
        if frame.lines[-1][:4] == f"DSC{bar}" and (pointer := frame.lines[-1].split(bar)[1]):
            if pointer in waiting:
                yield waiting[pointer]
            waiting[pointer] = number, frame
        else:
            yield number, frame
    yield from waiting.values()


class Reader:
    """Reads the messages of one file by one source's settings, and notes what it leaves unread."""

    def __init__(self, source: Source) -> None:
        self.source, self.unread, self.has_seen_status = source, Unread(), False
        mapped = {column: place for column, place in source.columns.items() if HL7_PLACE.fullmatch(place)}
        self.places = {column: _places(places) for column, places in (TABLES["places"] | mapped).items()}
        self._places_among = lru_cache(self._find_places)  # a feed's messages have the same few sets of segments
        self.kept = {column_name(name): _places(name) for name in source.keep_columns if HL7_PLACE.fullmatch(name)}
        self.more_text = {name: number for name, number, _ in _places(" ".join(source.text_columns))}
        self.mapping = {**TABLES["places"], "patient_id": "PID-3", "text": "OBX-5 NTE-3", **mapped}
        used = [name for places in [*self.places.values(), *self.kept.values()] for name, _, _ in places]
        self.read_segments = {*used, "MRG", "EVN", "DSC"}
        self.statuses = spellings_of_codes("status", TABLES["result_status"] | source.codes.get("status", {}))
        self.mapped_modalities = {plain(code) for code in source.codes.get("modality", {})}

    def read(self, frame: Frame) -> list[Outcome]:
        """The records of one message."""
        if frame.is_open:
            raise UnreadableRow(f"{CUT_OFF}: its frame is never closed")
        message = Message(frame)
        kind, purpose = message.part(message.header, 9), TABLES["processing_id"].get(message.part(message.header, 11))
        if kind in ("ORU", "MDM", ""):
            groups = self._groups(message, kind == "MDM")
            outcomes = [self._report(message, group) for group in groups]
            if cut := self._cut(message, groups[-1], frame.ends_file_in_mid_line):
                outcomes[-1] = outcomes[-1][0], cut
        else:
            outcomes = self._patient_updates(message, kind)
        if purpose and not self.source.read_test_messages:
            problem = f"it is a test message: MSH-11 says {purpose}. If this feed is real, set read_test_messages"
            return [(record, problem) for record, _ in outcomes]
        return outcomes

    def _cut(self, message: Message, last_group: Group, ends_file_in_mid_line: bool) -> str | None:
        """An OBX that stops before its status is cut off, where this sender's others have one and a sign agrees."""
        last, before = message.segments[-1], [segment for segment in last_group.texts[-2:-1] if segment[0] == "OBX"]
        follows_status = len(before[0]) > STATUS if before else self.has_seen_status
        self.has_seen_status = follows_status or (last[0] == "OBX" and len(last) > STATUS)
        if last[0] == "DSC" and message.part(last, 1):
            return f"{CUT_OFF}: the message that goes on from its DSC is not in this file"
        if last[0] != "OBX":
            return None
        if ends_file_in_mid_line and last[-1].endswith(("\nO", "\nOB", "\nOBX")):
            return f"{CUT_OFF} within the name of a segment"
        stops_in_mid_sentence = before and last[2:3] == before[0][2:3] and last[-1][-1:].isalnum()
        if len(last) <= STATUS and follows_status and (ends_file_in_mid_line or stops_in_mid_sentence):
            return f"{CUT_OFF}: its last OBX stops before its status"
        return None

    def _groups(self, message: Message, is_document: bool) -> list[Group]:
        shared: dict[str, Segment] = {}
        groups: list[Group] = []
        group = None
        for segment in message.segments:
            name = segment[0]
            if group and name in ("OBX", "NTE", "ADD"):
                group.texts.append(segment)
                if name == "OBX" and name not in group.named:
                    group.named[name] = segment
            elif name == ("TXA" if is_document else "OBR"):
                groups.append(group := Group({**shared, name: segment}))
            elif name == "PID":
                shared, group = {"MSH": message.header, name: segment}, None
            elif group and name in self.more_text:
                group.texts.append(["NTE", "", "", *segment[self.more_text[name] :][:1]])
            elif name in ("OBX", "NTE", "ADD") or name not in self.read_segments:
                self.unread.note(f"{name} outside a report" if name in ("OBX", "NTE") else name, segment[1:])
            elif group and name not in ("PV1", "ORC"):
                group.named.setdefault(name, segment)
            else:
                shared[name] = segment
        if not groups:
            raise UnreadableRow(f"the message has no {'TXA' if is_document else 'OBR'} segment")
        return groups

    def _find_places(self, *segments: str) -> list[tuple[str, list[Place]]]:
        return [(column, [at for at in places if at[0] in segments]) for column, places in self.places.items()]

    def _cells(self, message: Message, named: dict[str, Segment]) -> Record:
        record = patient_of(message, named.get("PID"), self.source.id_authority)
        for column, places in self._places_among(*named):
            for name, number, component in places:
                if number < len(segment := named[name]) and segment[number]:
                    is_person = column in PEOPLE and component == 1
                    value = (
                        person_in(message, segment[number]) if is_person else message.part(segment, number, component)
                    )
                    if value.strip("0") or (value and column not in TIMES):
                        record[column] = value
                        break
        if "patient_id" in self.places:
            record["long_patient_id"] = None
        if self.kept:
            cells = {column: message.part(named.get(at[0][0]), *at[0][1:]) for column, at in self.kept.items()}
            record["kept_columns"] = kept_as_json(dict(cells))
        self._settle_times(message, record)
        return record

    def _settle_times(self, message: Message, record: Record) -> None:
        """Times may stop at any unit, and those with no offset have that of MSH-7."""
        sent = TIME.fullmatch(message.part(message.header, 7))
        offset = "" if self.source.time_zone or not sent else sent[3] or ""
        month = None
        for column in TIMES:
            value = record.get(column)
            if value and (offset or len(value) != len("YYYYMMDDHHMMSS")) and (time := TIME.fullmatch(value)):
                digits, _, zone = time.groups("")
                if len(digits) <= len("YYYYMMDD"):
                    record[column] = digits + "0101"[len(digits) - 4 :]
                    month = digits if column == "report_time" and len(digits) < len("YYYYMMDD") else month
                elif column != "death_date" or len(digits) == len("YYYYMMDDHH"):
                    record[column] = digits.ljust(len("YYYYMMDDHHMMSS"), "0") + (time[2] or "") + (zone or offset)
        planned, written = record.pop("planned_time", None), record.pop("written_time", None)
        if month or not record.get("report_time"):
            best = planned if planned and (not written or _is_shortly_before(planned, written)) else written
            record["likely_time"] = best if best and best.startswith(month or "") else record.get("report_time")
            record["report_time"] = None

    def _report(self, message: Message, group: Group) -> Outcome:
        record, order = self._cells(message, group.named), group.named.get("OBR")
        observations, sent = Observations(message, group.texts, self.unread), record.get("status")
        status = sent and self.statuses.get(plain(sent), sent)
        is_laboratory = False
        if document := group.named.get("TXA"):
            status = self._document(message, document, record, has_order=order is not None) or status
            is_laboratory = message.part(document, 2) in DOCUMENTS["types"]["laboratory"].split()
        record["status"] = observations.status(status)
        if "report_id" not in self.source.columns:
            # One order number may cover several accessions, and two systems may count alike.
            accession = message.part(order, 18)
            scope = [message.part(order, 3, 2), accession if not accession.replace(" ", "").isalpha() else ""]
            if scope := [part for part in scope if part and part != record.get("report_id")]:
                record["long_report_id"] = "/".join([record.get("report_id") or "", *scope])
        section, described = record.get("modality") or "", modality_of(record.get("exam") or "")
        if not self.mapped_modalities or plain(section) not in self.mapped_modalities:
            record["modality"] = TABLES["service_section"].get(section.upper(), section)
            is_laboratory |= not described and (
                section.upper() in LABORATORY_SECTIONS or (not section and observations.are_numbers_only)
            )
            is_laboratory |= section.upper() in LABORATORY_SECTIONS - {"SR", "CH"}  # also DICOM's SR, and "chest"
        try:
            if record["status"] != "withdrawn" or not observations.attachments:
                record["text"], record["outline"] = observations.text_and_outline()
        except UnreadableRow as problem:
            return record, str(problem)
        return record, LABORATORY if is_laboratory else None

    def _document(self, message: Message, document: Segment, record: Record, has_order: bool) -> str | None:
        """Add what TXA says, and return the document's status."""
        number, parent = (message.part(document, n) or message.part(document, n, 3) for n in (12, 13))
        status = DOCUMENTS["events"].get(message.part(message.header, 9, 2))
        completion = DOCUMENTS["completion"].get(message.part(document, 17))
        record["document_id"] = number and f"TXA/{number}"
        if parent and status in ("addendum", "corrected"):
            record["parent_document_id"] = f"TXA/{parent}"
            record["report_id"] = record.get("report_id") if has_order else parent
        if message.part(document, 2) in DOCUMENTS["types"]["notes"].split():
            record["report_type"] = "note"
        if message.part(document, 19) == "CA":  # table 0273: cancelled
            return "withdrawn"
        if completion == "final" and not any(segment[0] == "OBX" for segment in message.segments):
            return status or "now_final"
        return completion if status == "corrected" and completion == "preliminary" else status or completion

    def _patient_updates(self, message: Message, kind: str) -> list[Outcome]:
        """A record for each PID. One that says nothing of use is refused, but its ids are still known to `forget`."""
        event = message.part(message.header, 9, 2) or message.part(_first(message, "EVN"), 1)
        outcomes: list[Outcome] = []
        for at, segment in enumerate(message.segments):
            if segment[0] != "PID":
                continue
            record = self._cells(message, {"MSH": message.header, "PID": segment})
            record["status"] = "patient_update" if kind == "ADT" else None
            merge = next((s for s in message.segments[at + 1 :] if s[0] in ("MRG", "PID")), ["none"])
            if merge[0] == "MRG" and event in TABLES["patients"]["merges"].split():
                record |= merged_ids(message, merge, record, self.source.id_authority)
            has_died = message.part(segment, 30).upper()
            if has_died == "Y" and not record.get("death_date"):
                record["death_date"] = record.get("updated_time")
            elif not record.get("death_date") and (has_died == "N" or segment[29:30] == ['""']):
                record["is_alive"] = "true"
            is_news = kind == "ADT" and any(map(record.get, ("merged_patient_id", "death_date", "is_alive")))
            outcomes.append((record, None if is_news else NO_RESULT))
        if not outcomes:
            raise UnreadableRow(NO_RESULT)
        return outcomes


def _places(written: str) -> list[Place]:
    return [(name, int(number), int(component or 1)) for name, number, component in HL7_PLACE.findall(written)]


def _first(message: Message, name: str) -> Segment | None:
    return next((segment for segment in message.segments if segment[0] == name), None)


def _is_shortly_before(planned: str, written: str) -> bool:
    """An exam may be asked for months before it is done, and its result is then the better guide."""
    try:
        return (
            timedelta() <= date.fromisoformat(written[:8]) - date.fromisoformat(planned[:8]) <= LONGEST_WAIT_FOR_RESULT
        )
    except ValueError:
        return False
