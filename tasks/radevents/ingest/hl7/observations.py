"""Make one report's text from its OBX and NTE segments, and see what their statuses say of the whole."""

import re
from functools import lru_cache

from radevents.ingest.attachments import Attachment, texts_of, without_repeats
from radevents.ingest.bodies import NoText, as_plain_text
from radevents.ingest.hl7.messages import TABLES, VALUE, Message, Segment
from radevents.ingest.parts import Part, join_parts, says_already, section_named, with_heading, wording
from radevents.ingest.rows import Unread
from radevents.vocabulary import plain, spellings_of_codes

STATUS = 11  # OBX-11
STATES: dict[str, str] = TABLES["observation_status"]
STATUS_WORDS = spellings_of_codes("status", {})
TEXT, CODED, MEASURED = (frozenset(TABLES["value_types"][kind].split()) for kind in ("text", "coded", "measured"))
UID = re.compile(r"\d+(?:\.\d+){4,}")
POINTER = re.compile(TABLES["pointer"], re.I)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
SHORTEST_REPORT_WORDS = 12
COMMENT = "comment"


class Observations:
    """The parts of one report, in the order of its segments."""

    def __init__(self, message: Message, segments: list[Segment], unread: Unread) -> None:
        self.message, self.unread = message, unread
        self.parts: list[Part] = []
        self.states: set[str] = set()  # by table 0085, and "" for an OBX that has none
        self.attachments: list[Attachment] = []
        self.values: dict[int, str] = {}  # a coded or measured part's place -> its value without its label
        self.has_numbers = False
        for segment in segments:
            if segment[0] == "OBX":
                self._add_observation(segment)
            else:  # NTE, ADD, or a field that the settings name as text
                value = message.bar.join(segment[1:]) if segment[0] == "ADD" else "".join(segment[3:4])
                name, number, _ = (
                    self.parts[-1] if segment[0] == "ADD" and self.parts else (COMMENT, len(self.parts), 0)
                )
                self.parts.append((name, number, message.text(value)))
        self.names = {name for name, _, _ in self.parts}

    def _add_observation(self, segment: Segment) -> None:
        message = self.message
        if len(segment) <= STATUS or segment[VALUE + 1] or segment[STATUS] not in STATES:
            segment = _with_bars_in_text(segment, message.bar)
        kind, value, state = segment[2], segment[VALUE], _state(segment[STATUS])
        name, number = _part_name(segment[3], message.marks), _set_id(segment[1]) or len(self.parts) + 1
        self.states.add(state)
        if state in ("part_deleted", "withdrawn"):
            self.parts.append((name, number, None))
        elif kind in TEXT or not kind:
            if not (value[:1].isdigit() and UID.fullmatch(value)):
                self.parts.append(("addendum" if state == "addendum" else name, number, message.text(value)))
        elif kind == "ED":
            components = [*value.split(message.caret, 4), "", "", "", ""]
            media_type = f"{components[1]}/{components[2]}"
            self.attachments.append(Attachment(media_type, message.unescape(components[4]), components[3]))
        elif kind in CODED or kind in MEASURED:
            if said := self._coded(segment) if kind in CODED else self._measured(segment):
                self.has_numbers |= kind in MEASURED
                label = message.part(segment, 3, 2)
                self.values[len(self.parts)] = said
                self.parts.append((name, number, f"{label}: {said}" if label else said))
        else:
            self.unread.note(f"OBX of type {kind if len(kind) < 4 else 'unknown'}", [value])

    def _coded(self, segment: Segment) -> str:
        """Each code's own words: those of the sender, else of its system, else the code itself."""
        codes = [["", code] for code in segment[VALUE].split(self.message.tilde)]
        words = (next(filter(None, (self.message.part(code, 1, n) for n in (9, 2, 5, 1))), "") for code in codes)
        return "; ".join(filter(None, words))

    def _measured(self, segment: Segment) -> str:
        number = segment[VALUE].replace(self.message.caret, "").strip('" ')
        return number and f"{number} {self.message.part(segment, VALUE + 1)}".strip()

    @property
    def are_numbers_only(self) -> bool:
        """As a laboratory's results are."""
        return self.has_numbers and not self.attachments and len(self.values) == len(self.parts)

    def status(self, sent: str | None) -> str | None:
        """The report's status, given that of OBR-25."""
        states = self.states
        # A report that is withdrawn whole is sent from its first line. Else only a comment or a line was wrong.
        has_first_line = any(number == 1 and name not in (COMMENT, "addendum") for name, number, _ in self.parts)
        if sent == "withdrawn" or (states == {"withdrawn"} and has_first_line):
            return "withdrawn"
        if states and states <= {"part_deleted", "withdrawn"}:
            return "part_deleted"
        if "now_final" in states and not self.attachments and not any(text for _, _, text in self.parts):
            return "now_final"
        if states == {"no_result"}:
            return "no_result"
        if sent != "no_result" and (states == {"addendum"} or self.names - {COMMENT} == {"addendum"}):
            return "addendum"
        unknown = sorted(states - {"", *STATES.values()})
        return sent or next(iter([*unknown, *(s for s in ("preliminary", "corrected") if s in states)]), None)

    def text_and_outline(self) -> tuple[str, str | None]:
        """Values that only repeat the text are left out, and so is the shorter of a text and its attached copy."""
        parts = self.parts
        if self.values or self.attachments or "addendum" in self.names or COMMENT in self.names:
            parts = self._tidy_parts()
        if not self.attachments:
            return join_parts(parts)
        values = {self.parts[at][2] for at in self.values}
        is_aside = [name == COMMENT or text in values for name, _, text in parts]
        body = join_parts([part for part, aside in zip(parts, is_aside, strict=True) if not aside])[0]
        body = self._with_documents(as_plain_text(body))
        asides = [text for (_, _, text), aside in zip(parts, is_aside, strict=True) if aside and text]
        return "\n".join([body, *(text for text in asides if not says_already(body, text))]), None

    def _tidy_parts(self) -> list[Part]:
        asides = {*self.values, *(at for at, part in enumerate(self.parts) if part[0] == COMMENT)}
        body = wording("\n".join(text or "" for at, (_, _, text) in enumerate(self.parts) if at not in asides))
        parts: list[Part] = []
        for at, (name, number, text) in enumerate(self.parts):
            if text and at in asides and wording(self.values.get(at, text)) in body:
                continue
            if text and name == "addendum" and len(self.names) > 1 and not (parts and parts[-1][0] == name):
                text = with_heading(name, text)
            parts.append((name, number, text))
        return parts

    def _with_documents(self, text: str) -> str:
        sentences = SENTENCE_END.split(text)
        telling = [sentence for sentence in sentences if not POINTER.search(sentence)]
        words = sum(len(sentence.split()) for sentence in telling)
        try:
            return without_repeats([text if words else "", *texts_of(self.attachments)])
        except NoText:
            if not words or (telling != sentences and words < SHORTEST_REPORT_WORDS):
                raise
            self.unread["OBX with a PDF or an image"] = True
            return text


def _with_bars_in_text(segment: Segment, bar: str) -> Segment:
    """A bar that the sender did not escape pushes the rest of the text, and the status, into later fields."""
    segment = segment + [""] * (STATUS + 1 - len(segment))
    if segment[2] not in TEXT and segment[2]:
        return segment
    shifts = range(len(segment) - STATUS)
    shift = next((n for n in shifts if _state(segment[STATUS + n]) in STATUS_WORDS.values()), None)
    if shift is None:  # with no status to go by, words in the fields for units and ranges are text
        shift = max((n for n in range(1, STATUS - VALUE) if " " in segment[VALUE + n].strip(" ")), default=0)
    joined = [*segment[:VALUE], bar.join(segment[VALUE : VALUE + shift + 1]), *segment[VALUE + shift + 1 :]]
    return joined + [""] * (STATUS + 1 - len(joined))


@lru_cache(maxsize=4096)
def _set_id(sent: str) -> int | None:
    return int(sent) if sent.isdecimal() and len(sent) < 9 else None


@lru_cache(maxsize=4096)
def _state(sent: str) -> str:
    """Some senders spell the status out. One that is not known stays, to be mapped or refused."""
    return STATES.get(sent.strip().upper()) or STATUS_WORDS.get(plain(sent)) or sent.strip('" ')


@lru_cache(maxsize=4096)
def _part_name(identifier: str, marks: str) -> str:
    """The section that OBX-3 names, as in "71250&IMP" or "19005-8^Impression", else its code."""
    code, *others = identifier.split(marks[1])
    suffix = code.partition(marks[4])[2]
    if plain(suffix or code) in TABLES["comments"].split() or plain("".join(others[:1])) in TABLES["comments"].split():
        return COMMENT
    return next(filter(None, map(section_named, [suffix, code, *others[:1]])), plain(suffix or code))
