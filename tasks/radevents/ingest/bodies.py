"""Turn a report's body into text when it is RTF, HTML or CDA."""

import re
from html.parser import HTMLParser

from striprtf.striprtf import font_table_group, rtf_to_text

from radevents.errors import UnreadableRow
from radevents.vocabulary import VOCABULARY

ONLY_PDF = "the report exists only as a PDF, which is not read: have it sent as text"
LONGEST_FONT_TABLE = 15_000
WORDS = {kind: set(names.split()) for kind, names in VOCABULARY["markup"].items()}
BLOCKS, INLINE = WORDS["blocks"], WORDS["inline"]
VALUE = r"""\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s<>]*+)"""
ATTRIBUTE = rf"[\w:.-]++{VALUE}|{'|'.join(sorted(WORDS['attributes_without_value']))}"
# Senders leave "<" unescaped, and a parser would take "a<b and stable. <br>" for one tag.
NO_TAG = re.compile(rf"<(?![!?]|/?[a-z][\w:.-]*+(?:\s*+(?:{ATTRIBUTE}))*+\s*+/?>)", re.I)
LAYOUT = re.compile(rf"<(?:html|body|clinicaldocument|{'|'.join(sorted(BLOCKS))})[\s>]", re.I)
LINE_BREAK = re.compile(r"(?:<br ?/?>[ \t]*)?\r?\n(?:<br ?/?>(?![ \t]*\r?\n))?", re.I)
SHIFTS = {"sup": "^", "sub": "_"}
NUMBER = re.compile(r"[-+\u2212]?\d")
# Text may hold "<5 mm" or "<name>", so only clear signs count.
MARKUP = re.compile(
    r"^\s*<(?:!doctype|\?xml|html|body|clinicaldocument|(?:div|p|span|pre|b|h\d)[ >])|<br ?/?>|</p>", re.I
)


class NoText(UnreadableRow):
    """Nothing is damaged, but the report has no form that is read."""


def as_plain_text(body: str) -> str:
    opening = body[:40].lstrip()
    if opening.startswith(("%PDF-", "JVBERi0")):
        raise NoText(ONLY_PDF)
    if opening.startswith("{\\rtf"):
        try:
            if len(font_table_group(body)) > LONGEST_FONT_TABLE:  # striprtf's time grows with its square
                raise ValueError
            return rtf_to_text(body, errors="replace").strip()
        except (ValueError, TypeError, LookupError, OverflowError):
            raise UnreadableRow("the RTF is damaged") from None
    if "<" not in body or not MARKUP.search(body):
        return body
    # Text with a few tags left in it is still laid out by its own line breaks.
    return markup_to_text(body if LAYOUT.search(body) else LINE_BREAK.sub("<br>", body))


def markup_to_text(markup: str) -> str:
    is_cda = "<ClinicalDocument" in markup[:2000]
    if is_cda and "<structuredBody" not in markup:
        raise NoText(ONLY_PDF if "application/pdf" in markup else "the CDA document has no structured body")
    reader = _Reader(is_cda)
    try:
        reader.feed(markup[markup.index("<structuredBody") :] if is_cda else NO_TAG.sub("&lt;", markup))
        reader.close()
    except AssertionError:
        raise UnreadableRow("the HTML is damaged") from None
    return "\n".join(line.strip() for line in "".join(reader.parts).split("\n")).strip()


class _Reader(HTMLParser):
    def __init__(self, is_cda: bool) -> None:
        super().__init__()
        self.is_cda, self.parts, self.unread, self.is_verbatim = is_cda, ["\n"], 0, False
        self.hidden, self.shift = WORDS["unread_in_cda" if is_cda else "unread_in_html"], ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.unread = 0 if tag == "body" else self.unread + (tag in self.hidden)
        self.shift = SHIFTS.get(tag, self.shift)
        self.is_verbatim |= tag == "pre"
        if tag == "br" or (tag in BLOCKS and not self.parts[-1].endswith("\n")):
            self.parts.append("\n")
        elif tag in ("td", "th"):
            self.parts.append(" ")
        elif not (self.is_cda or self.unread or tag in BLOCKS or tag in INLINE):
            self.parts.append(self.get_starttag_text() or "")  # a placeholder such as <date>

    def handle_endtag(self, tag: str) -> None:
        self.unread = max(0, self.unread - (tag in self.hidden))
        self.shift = "" if tag in SHIFTS else self.shift
        self.is_verbatim &= tag != "pre"
        if tag in BLOCKS and not self.parts[-1].endswith("\n"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if self.shift and self.parts[-1][-1:].isdigit() and NUMBER.match(data):
            data = self.shift + data  # so that two numbers do not run together
        self.shift = ""
        if not self.unread and (self.is_verbatim or data.strip() or not self.parts[-1].endswith("\n")):
            self.parts.append(data if self.is_verbatim else re.sub(r"\s+", " ", data))
