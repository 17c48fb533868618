"""HL7 v2 ORU^R01 messages: bare, in FHS/BHS batches, or MLLP-framed. Each OBR group is a report."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from radevents.errors import UnreadableFile, UnreadableRow
from radevents.ingest.attachments import Attachment, texts_of, without_repeats
from radevents.ingest.bodies import NoText, as_plain_text
from radevents.ingest.decoding import encoding_of, encoding_of_file, read_lines
from radevents.ingest.rows import HL7_PLACE, Record, Rows, as_rows
from radevents.settings import Source
from radevents.vocabulary import VOCABULARY

# Where each column is looked for. A source names its own places under `columns`, in the same way.
PLACES = {
    "report_id": "OBR-3 OBR-18 OBR-2",
    "report_time": "OBR-7 OBR-8",
    "updated_time": "OBR-22 MSH-7",
    "status": "OBR-25",
    "modality": "OBR-24",
    "exam": "OBR-4.2 OBR-4.5 OBR-4",
    "setting": "PV1-2",
    "department": "PV1-3",
    "diagnosis": "OBR-31.2 OBR-31 OBR-13 DG1-3.2",
    "birth_date": "PID-7",
    "sex": "PID-8",
    "death_date": "PID-29",
}
SEGMENT = re.compile(r"[A-Z][A-Z0-9]{2}")
KNOWN_SEGMENTS = frozenset(VOCABULARY["hl7"]["segments"].split())
# A line of text may start with these letters too, as in "BTS guidelines" or "FHS: 140".
BOUNDARY = re.compile(r"(?:MSH|FHS|BHS)(?:\||[^\w\s]{5})|(?:BTS|FTS)\|")
UID = re.compile(r"\d+(?:\.\d+){4,}")
CHARSETS = {
    "8859/1": "cp1252",
    "UNICODE UTF-8": "utf-8",
    "UTF-8": "utf-8",
    **{f"8859/{n}": f"iso8859-{n}" for n in (*range(2, 10), 15)},
}
SHORTEST_REPORT_WORDS = 12
POINTER = re.compile(VOCABULARY["hl7"]["pointer"], re.I)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
FRAME_START, FRAME_END = "\x0b", "\x1c"


def read_hl7(path: Path, source: Source) -> Iterator[Rows]:
    places = {column: own for column, own in source.columns.items() if HL7_PLACE.fullmatch(own)}
    wanted = {
        c: [(s, int(f), int(part or 1)) for s, f, part in HL7_PLACE.findall(own)]
        for c, own in {**PLACES, **places}.items()
    }

    def records() -> Iterator[tuple[int, Record, str | None]]:
        for number, (lines, is_cut, is_decoded) in enumerate(_messages(path, source), 1):
            try:
                if is_cut:
                    raise UnreadableRow("the message is cut off: its frame is never closed")
                yield from ((number, *report) for report in Message(lines, is_decoded, source).reports(wanted))
            except UnreadableRow as problem:
                yield number, {"text": "\n".join(lines)}, str(problem)

    return as_rows(records(), {**PLACES, "patient_id": "PID-3", "text": "OBX-5", **places})


def _messages(path: Path, source: Source) -> Iterator[tuple[list[str], bool, bool]]:
    """Each message's lines. They stay bytes, as Latin-1, until the message has named its own character set."""
    with path.open("rb") as file:
        is_wide = file.read(2) in (b"\xff\xfe", b"\xfe\xff")
    encoding = source.encoding or (encoding_of_file(path) if is_wide else None)
    lines: list[str] = []
    is_open = False
    for raw in read_lines(path, replace(source, encoding=encoding or "latin-1")):
        for piece in raw.replace(FRAME_END, FRAME_END + "\r").split("\r"):
            line = piece.removeprefix("\xef\xbb\xbf").lstrip(FRAME_START).rstrip("\n" + FRAME_END + "\x1a")
            if BOUNDARY.match(line):
                if lines:
                    yield lines, is_open, bool(encoding)
                lines, is_open = [line] if line[:3] == "MSH" else [], FRAME_START in piece[:4]
            elif lines and line:
                lines.append(line)
            elif line.strip() and not lines:
                raise UnreadableFile("it is not HL7: a message starts with MSH")
            is_open &= FRAME_END not in piece
    if lines:
        yield lines, is_open, bool(encoding)


class Message:
    def __init__(self, lines: list[str], is_decoded: bool, source: Source) -> None:
        self.marks, self.authority = lines[0][3:8], source.id_authority
        if len(set(self.marks)) < 5 or any(mark.isalnum() or not mark.isascii() for mark in self.marks):
            raise UnreadableRow("MSH-1 and MSH-2 do not hold five different delimiters")
        self.bar, self.caret, self.tilde, self.escape, self.ampersand = list(self.marks)
        header = [*lines[0].split(self.bar), *[""] * 18]
        self.charset = CHARSETS.get(header[17].split(self.tilde)[0].upper())
        if not is_decoded and not all(map(str.isascii, lines)):
            data = "\r".join(lines).encode("latin-1")
            try:
                lines = data.decode(self.charset or encoding_of(data)).split("\r")
            except (UnicodeError, UnreadableFile):
                raise UnreadableRow(
                    "the message is not in the character set of MSH-18: set `encoding` for its source"
                ) from None
        joined: list[list[str]] = []
        bars = 0
        for line in lines:
            if not joined or self._starts_segment(line, is_in_text=bars == 5 and joined[-1][0][:3] == "OBX"):
                joined.append([line])
                bars = line.count(self.bar)
            else:  # a line break that the sender did not escape
                joined[-1].append(line)
                bars += line.count(self.bar)
        self.segments = ["\n".join(parts).split(self.bar) for parts in joined]
        self.segments[0].insert(1, self.bar)

    def _starts_segment(self, line: str, is_in_text: bool) -> bool:
        """Within OBX-5, three capitals are more often a word such as RUL."""
        name, after = line[:3], line[3:4]
        if is_in_text:
            return after == self.bar and (name in KNOWN_SEGMENTS or name[0] == "Z")
        return after in (self.bar, "") and (name in KNOWN_SEGMENTS or bool(SEGMENT.fullmatch(name)))

    def part(self, segment: list[str] | None, field: int, component: int = 1) -> str:
        if segment is None or field >= len(segment) or not segment[field]:
            return ""
        parts = segment[field].split(self.tilde, 1)[0].split(self.caret)
        found = parts[component - 1].split(self.ampersand, 1)[0].strip() if component <= len(parts) else ""
        return "" if found == '""' else self.unescape(found)

    def unescape(self, value: str) -> str:
        """In one pass. An escape that is not closed, or not known, stays as it is."""
        return _escapes(self.escape).sub(self._meaning, value) if self.escape in value else value

    def _meaning(self, found: re.Match[str]) -> str:
        code = found[1]
        if code[0] == "X":
            data = bytes.fromhex(code[1:])
            return data.decode(self.charset or ("utf-8" if len(data) > 1 else "latin-1"), "replace")
        named = dict(zip("FSRET", self.marks, strict=True))
        return named.get(code, "\n" if code.startswith((".br", ".sp", ".ce")) else "")

    def reports(self, wanted: dict[str, list[tuple[str, int, int]]]) -> Iterator[tuple[Record, str | None]]:
        if self.part(self.segments[0], 9) not in ("ORU", ""):
            raise UnreadableRow("the message is no ORU, and so holds no result")
        shared: dict[str, list[str]] = {}
        groups: list[tuple[dict[str, list[str]], list[list[str]]]] = []
        is_in_group = False
        for segment in self.segments:
            if segment[0] == "OBR":
                groups.append(({**shared, "OBR": segment}, []))
            elif segment[0] in ("MSH", "PID", "PV1", "ORC"):
                shared = {**({"MSH": shared["MSH"]} if segment[0] == "PID" else shared), segment[0]: segment}
            elif is_in_group and segment[0] == "OBX":
                groups[-1][1].append(segment)
            elif is_in_group:
                groups[-1][0].setdefault(segment[0], segment)
            is_in_group = segment[0] == "OBR" or (is_in_group and segment[0] != "PID")
        if not groups:
            raise UnreadableRow("the message has no OBR segment")
        for named, results in groups:
            record: Record = self._patient(named.get("PID"))
            for column, places in wanted.items():
                record[column] = next(filter(None, (self.part(named.get(s), f, c) for s, f, c in places)), None)
            for column in ("report_time", "updated_time"):
                if (value := record[column]) and len(value) == len("YYYYMMDDHH") and value.isdigit():
                    record[column] = f"{value}00"
            try:
                self._add_text(record, results)
                yield record, None
            except UnreadableRow as problem:
                yield record, str(problem)

    def _patient(self, segment: list[str] | None) -> Record:
        """The id of the source's authority; else the record number, wherever it stands among the ids."""
        ids = [["", own] for own in (segment[3] if segment and len(segment) > 3 else "").split(self.tilde)]
        if self.authority:
            ids = [own for own in ids if self.part(own, 1, 4) == self.authority]
        chosen = min(
            ids, key=lambda own: (not self.part(own, 1), self.part(own, 1, 5) not in ("MR", "MRN")), default=None
        )
        name = " ".join(filter(None, (self.part(segment, 5, n) for n in (2, 3, 1))))
        return {
            "patient_id": self.part(chosen, 1) or ("" if self.authority else self.part(segment, 2)),
            "patient_name": name,
        }

    def _add_text(self, record: Record, results: list[list[str]]) -> None:
        states = [self.part(result, 11).upper() for result in results]
        lines, attachments = [], []
        for result, state in zip(results, states, strict=True):
            kind, value = self.part(result, 2), result[5] if len(result) > 5 else ""
            if state in ("D", "W"):
                continue
            if kind == "ED":
                parts = [*value.split(self.caret, 4), "", "", "", ""]
                attachments.append(Attachment(f"{parts[1]}/{parts[2]}", self.unescape(parts[4]), parts[3]))
            elif kind in ("TX", "FT", "ST", "") and not UID.fullmatch(value):
                lines += ["" if own == '""' else self.unescape(own) for own in value.split(self.tilde)]
        text = record["text"] = "\n".join(lines)
        if states and set(states) <= {"D", "W"}:
            record["status"] = "withdrawn"
        elif "U" in states and not text.strip():
            record["status"] = "now_final"
        elif states and set(states) == {"B"}:
            record["status"] = "addendum"
        elif not record["status"]:
            record["status"] = next(filter(None, states), None)
        if attachments and record["status"] not in ("withdrawn", "X"):
            record["text"] = _with_documents(as_plain_text(text), attachments)


def _with_documents(text: str, attachments: list[Attachment]) -> str:
    sentences = SENTENCE_END.split(text)
    own = [sentence for sentence in sentences if not POINTER.search(sentence)]
    words = sum(len(sentence.split()) for sentence in own)
    try:
        return without_repeats([text if words else "", *texts_of(attachments)])
    except NoText:
        if not words or (own != sentences and words < SHORTEST_REPORT_WORDS):
            raise
        return text


@lru_cache
def _escapes(escape: str) -> re.Pattern[str]:
    mark = re.escape(escape)
    return re.compile(rf"{mark}([FSTREHN]|X(?:[0-9A-Fa-f]{{2}})+|\.(?:br|sp|ce|fi|nf|in|ti|sk) ?[-+]?\d*){mark}")
