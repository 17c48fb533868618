"""Split a file into HL7 v2 messages, and a message into segments and fields. Nothing here knows of reports."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from radevents.errors import UnreadableFile, UnreadableRow
from radevents.ingest.decoding import encoding_of, read_lines
from radevents.settings import Source

Segment = list[str]  # its name, and then its fields by their numbers

TABLES = tomllib.loads(Path(__file__).with_name("tables.toml").read_text(encoding="utf-8"))
SEGMENT = re.compile(r"[A-Z][A-Z0-9]{2}")
KNOWN_SEGMENTS = frozenset(TABLES["segments"].split())
# A line of text may start with these letters too, as in "BTS guidelines" or "FHS: 140".
BOUNDARY = re.compile(r"(?:MSH|FHS|BHS)(?:\||[^\w\s]{5})|(?:BTS|FTS)\|")
FRAME_START, FRAME_END = "\x0b", "\x1c"
VALUE = 5  # OBX-5


@dataclass
class Frame:
    """The lines of one message. They stay bytes, as Latin-1, until the message has named its character set."""

    lines: list[str] = field(default_factory=list)
    is_decoded: bool = False
    is_open: bool = False  # an MLLP frame that has not been closed
    ends_file_in_mid_line: bool = False


def read_frames(path: Path, source: Source) -> Iterator[Frame]:
    """The messages of a file: bare, in FHS/BHS batches, or MLLP-framed."""
    with path.open("rb") as file:
        is_decoded = file.read(2) in (b"\xff\xfe", b"\xfe\xff") or bool(source.encoding)
    frame, raw, usual_starts = Frame(), "", _segment_starts("|") - {"MSH|", "BTS|", "FTS|"}
    for raw in read_lines(path, source if is_decoded else source.model_copy(update={"encoding": "latin-1"})):
        if raw[:4] in usual_starts and frame.lines and FRAME_END not in raw:  # most lines, so they take the short way
            frame.lines.append(raw.rstrip("\r\n\x1a"))
            continue
        for piece in raw.replace(FRAME_END, FRAME_END + "\r").split("\r"):
            line = piece.removeprefix("\xef\xbb\xbf").lstrip(FRAME_START).rstrip("\n" + FRAME_END + "\x1a")
            if BOUNDARY.match(line):
                if frame.lines:
                    yield frame
                frame = Frame([line] if line[:3] == "MSH" else [], is_decoded, FRAME_START in piece[:4])
            elif frame.lines and line:
                frame.lines.append(line)
            elif line.strip() and not frame.lines:
                raise UnreadableFile("it is not HL7: a message starts with MSH")
            frame.is_open &= FRAME_END not in piece
    if frame.lines:
        frame.ends_file_in_mid_line = raw[-1] not in f"\r\n{FRAME_END}"
        yield frame


class Message:
    """The segments of one message, and the delimiters with which their fields are read."""

    def __init__(self, frame: Frame) -> None:
        lines, self.marks = frame.lines, frame.lines[0][3:8]
        if not _are_delimiters(self.marks):
            raise UnreadableRow("MSH-1 and MSH-2 do not hold five different delimiters")
        self.bar, self.caret, self.tilde, self.escape, self.ampersand = list(self.marks)
        named = [*lines[0].split(self.bar), *[""] * 18][17].upper().split(self.tilde)
        self.charset = next(filter(None, map(TABLES["character_sets"].get, reversed(named))), None)
        whole = "\r".join(lines)
        if not frame.is_decoded and (not whole.isascii() or "\x1b" in whole):
            data = whole.encode("latin-1")
            try:
                lines = data.decode(self.charset or encoding_of(data) or "utf-8").split("\r")
            except UnicodeError:
                raise UnreadableRow(
                    "the message is not in the character set of MSH-18: set `encoding` for its source"
                ) from None
        self.segments: list[Segment] = [line.split(self.bar) for line in self._whole_segments(lines)]
        self.header = self.segments[0]
        self.header.insert(1, self.bar)

    def _whole_segments(self, lines: list[str]) -> list[str]:
        """With the line breaks that the sender did not escape, and with what ADD segments go on to say."""
        starts = _segment_starts(self.bar)
        if all([line[:4] in starts for line in lines]):  # noqa: C419
            return lines
        segments: list[list[str]] = []
        bars = 0
        for line in lines:
            is_in_text = bars == VALUE and segments[-1][0][:3] == "OBX"
            if line[:4] == f"ADD{self.bar}" and (is_in_text or segments[-1][0][:3] not in ("OBX", "ADD")):
                segments[-1].append(line[4:])  # the segment was broken off, perhaps in mid-word
                bars -= 1
            elif not segments or self._starts_segment(line, is_in_text):
                segments.append([line])
                bars = 0
            else:
                segments[-1].append(f"\n{line}")
            bars += line.count(self.bar)
        return ["".join(parts) for parts in segments]

    def _starts_segment(self, line: str, is_in_text: bool) -> bool:
        """Within OBX-5, three capitals are more often a word such as RUL."""
        name, after = line[:3], line[3:4]
        if is_in_text:
            return after == self.bar and (name in KNOWN_SEGMENTS or name[0] == "Z")
        return after in (self.bar, "") and (name in KNOWN_SEGMENTS or bool(SEGMENT.fullmatch(name)))

    def part(self, segment: Segment | None, number: int, component: int = 1) -> str:
        """One component of a field's first repetition. Empty when it is not there."""
        if segment is None or number >= len(segment) or not (value := segment[number]):
            return ""
        if value.isalnum():
            return value if component == 1 else ""
        components = value.split(self.tilde, 1)[0].split(self.caret)
        value = components[component - 1].split(self.ampersand, 1)[0].strip() if component <= len(components) else ""
        return "" if value == '""' else self.unescape(value)

    def text(self, value: str) -> str:
        """A field of text, with a line for each repetition."""
        if self.tilde not in value and self.escape not in value and value != '""':
            return value
        return "\n".join("" if line == '""' else self.unescape(line) for line in value.split(self.tilde))

    def unescape(self, value: str) -> str:
        """In one pass. An escape that is not closed, or not known, stays as it is."""
        return _escapes(self.escape).sub(self._meaning, value) if self.escape in value else value

    def _meaning(self, escape: re.Match[str]) -> str:
        code = escape[1]
        if code[0] == "X":
            data = bytes.fromhex(code[1:])
            return data.decode(self.charset or ("utf-8" if len(data) > 1 else "latin-1"), "replace")
        if code.startswith((".br", ".sp", ".ce")):
            return "\n"
        if code[0] == ".":  # a skip or an indent parts two words
            before = escape.string[max(0, escape.start() - 1) : escape.start()]
            return " " if code.startswith(".sk") or before.strip(f" {self.escape}") else ""
        return dict(zip("FSRET", self.marks, strict=True)).get(code, "")


@lru_cache
def _are_delimiters(marks: str) -> bool:
    return len(set(marks)) == 5 and marks.isascii() and not any(map(str.isalnum, marks))


@lru_cache
def _segment_starts(bar: str) -> frozenset[str]:
    return frozenset(name + bar for name in KNOWN_SEGMENTS - {"ADD"})


@lru_cache
def _escapes(escape: str) -> re.Pattern[str]:
    mark, pair = re.escape(escape), "[0-9A-Fa-f]{2}"
    layout = r"\.(?:br|sp|ce|fi|nf|in|ti|sk) ?[-+]?\d*"
    return re.compile(rf"{mark}([FSTREHN]|X(?:{pair})+|[CM](?:{pair}){{2,3}}|{layout}){mark}")
