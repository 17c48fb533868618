"""Turn a report's body into text when it is RTF, HTML or CDA."""

import re
from html.parser import HTMLParser

from striprtf.striprtf import font_table_group, rtf_to_text

from radevents.errors import UnreadableRow

ONLY_PDF = "the report exists only as a PDF, which is not read: have it sent as text"
LONGEST_FONT_TABLE = 15_000
BLOCKS = {"p", "div", "li", "tr", "ul", "ol", "table", "pre", "title", "section", "paragraph", "item", "caption"}
BLOCKS |= {f"h{level}" for level in range(1, 7)}
UNREAD = {"script", "style", "head", "entry"}
INLINE = {"html", "body", "span", "font", "b", "i", "u", "strong", "em", "a", "sup", "sub", "td", "th", "br", "hr"}
INLINE |= {"tbody", "thead", "img", "meta", "link", "o:p", "center", "col", "colgroup"}
# Text may hold "<5 mm" or "<name>", so only clear signs count.
MARKUP = re.compile(
    r"^\s*<(?:!doctype|\?xml|html|body|clinicaldocument|(?:div|p|span|pre|b|h\d)[ >])|<br ?/?>|</p>", re.I
)


def as_plain_text(body: str) -> str:
    opening = body[:40].lstrip()
    if opening.startswith(("%PDF-", "JVBERi0")):
        raise UnreadableRow(ONLY_PDF)
    if opening.startswith("{\\rtf"):
        try:
            if len(font_table_group(body)) > LONGEST_FONT_TABLE:  # striprtf's time grows with its square
                raise ValueError
            return rtf_to_text(body, errors="replace").strip()
        except (ValueError, TypeError, LookupError, OverflowError):
            raise UnreadableRow("the RTF is damaged") from None
    return markup_to_text(body) if "<" in body and MARKUP.search(body) else body


def markup_to_text(markup: str) -> str:
    is_cda = "<ClinicalDocument" in markup[:2000]
    if is_cda and "<structuredBody" not in markup:
        raise UnreadableRow(ONLY_PDF if "application/pdf" in markup else "the CDA document has no structured body")
    reader = _Reader(is_cda)
    try:
        reader.feed(markup[markup.index("<structuredBody") :] if is_cda else markup)
        reader.close()
    except AssertionError:
        raise UnreadableRow("the HTML is damaged") from None
    return "\n".join(line.strip() for line in "".join(reader.parts).split("\n")).strip()


class _Reader(HTMLParser):
    def __init__(self, is_cda: bool) -> None:
        super().__init__()
        self.is_cda, self.parts, self.unread, self.is_verbatim = is_cda, ["\n"], 0, False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.unread += tag in UNREAD
        self.is_verbatim |= tag == "pre"
        if tag == "br" or (tag in BLOCKS and not self.parts[-1].endswith("\n")):
            self.parts.append("\n")
        elif tag in ("td", "th"):
            self.parts.append(" ")
        elif not (self.is_cda or self.unread or tag in BLOCKS or tag in INLINE):
            self.parts.append(self.get_starttag_text() or "")  # a placeholder such as <date>

    def handle_endtag(self, tag: str) -> None:
        self.unread = max(0, self.unread - (tag in UNREAD))
        self.is_verbatim &= tag != "pre"
        if tag in BLOCKS and not self.parts[-1].endswith("\n"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self.unread and (self.is_verbatim or data.strip() or not self.parts[-1].endswith("\n")):
            self.parts.append(data if self.is_verbatim else re.sub(r"\s+", " ", data))
