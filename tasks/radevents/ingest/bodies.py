"""Turn a report's body into the text that its reader saw: RTF, HTML, CDA, or text whose line ends are escaped."""

import re
from collections import Counter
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
    r"^\s*<(?:!doctype|\?xml|html|body|clinicaldocument|(?:div|p|span|pre|b|h\d)[ >])"
    r"|<br ?/?>|</(?:p|del|s|strike|span)>",
    re.I,
)
HIDING_STYLE = re.compile(VOCABULARY["hidden"]["style"], re.I)
RTF_HIDING = re.compile(rf"\\(?:{'|'.join(VOCABULARY['hidden']['rtf'].split())})(?![a-z])")
RTF_TOKEN = re.compile(r"\\([a-z]+)(-?\d+)? ?|\\'..|\\.|[{}]|[^\\{}]+", re.S)
ESCAPED_BREAK = re.compile(r"(?:\\r)?\\n|\\\.br\\|(?:\\X0D\\)?\\X0A\\|\\X0D(?:0A)?\\|(?:_x000D_)?_x000A_|_x000D_\n?")
# In "mass\nodule" the backslash is a slash, so a sure case must stand in the text.
SURE_BREAK = re.compile(r"\\n(?![a-z])|(?<![a-zA-Z])\\n|\\r\\n|\\\.br\\|\\X0[AD]|_x000[AD]_")


class NoText(UnreadableRow):
    """Nothing is damaged, but the report has no form that is read."""


def as_plain_text(body: str) -> str:
    """The body's text, whichever form it has."""
    opening = body[:40].lstrip()
    if opening.startswith(("%PDF-", "JVBERi0")):
        raise NoText(ONLY_PDF)
    if opening.startswith("{\\rtf"):
        try:
            if len(font_table_group(body)) > LONGEST_FONT_TABLE:  # striprtf's time grows with its square
                raise ValueError
            return rtf_to_text(_visible_rtf(body), errors="replace").strip()
        except (ValueError, TypeError, LookupError, OverflowError):
            raise UnreadableRow("the RTF is damaged") from None
    if ("\\" in body or "_x000" in body) and SURE_BREAK.search(body):
        body = ESCAPED_BREAK.sub("\n", body).replace("\n\\t", "\n\t")
    if "<" not in body or not MARKUP.search(body):
        return body
    # Text with a few tags left in it is still laid out by its own line breaks.
    return markup_to_text(body if LAYOUT.search(body) else LINE_BREAK.sub("<br>", body))


def _visible_rtf(rtf: str) -> str:
    """striprtf reads hidden, deleted and struck-out text like any other."""
    if not RTF_HIDING.search(rtf):
        return rtf
    visible, groups = [], [frozenset[str]()]  # for each open group, the control words that hide its text
    for token in RTF_TOKEN.finditer(rtf):
        if token[0] == "{":
            groups.append(groups[-1])
        elif token[0] == "}" and len(groups) > 1:
            groups.pop()
        elif token[1] == "plain":
            groups[-1] = frozenset()
        elif token[1] and RTF_HIDING.match(token[0]):
            groups[-1] = groups[-1] - {token[1]} if token[2] == "0" else groups[-1] | {token[1]}
        if token[0] in ("{", "}", "\\*") or not groups[-1] or token[1] == "par":
            visible.append(f"{token[0].rstrip()} " if token[1] else token[0])  # what ended the word may be gone
    return "".join(visible)


def markup_to_text(markup: str) -> str:
    """The text of an HTML page or of a CDA document's body, with a line for each block."""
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
        self.is_cda, self.parts, self.shift = is_cda, ["\n"], ""
        self.unread = WORDS["unread_in_cda" if is_cda else "unread_in_html"]
        self.hiding_selectors: set[str] = set()  # ".old" or "#note", from the page's own style sheet
        self.open_tags: list[str] = []
        self.open_counts: Counter[str] = Counter()
        self.hidden_from: int | None = None  # the place in open_tags of the element that hides what is being read

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "body":
            self._close(0)
        elif tag in WORDS["closed_by_the_next"] and self.open_tags[-1:] == [tag]:
            self._close(len(self.open_tags) - 1)
        if tag not in WORDS["without_content"]:
            if self.hidden_from is None and (tag in self.unread or (attrs and self._hides(tag, dict(attrs)))):
                self.hidden_from = len(self.open_tags)
            self.open_tags.append(tag)
            self.open_counts[tag] += 1
        if self.hidden_from is not None:
            return
        self.shift = SHIFTS.get(tag, self.shift)
        if tag == "br" or (tag in BLOCKS and not self.parts[-1].endswith("\n")):
            self.parts.append("\n")
        elif tag in ("td", "th"):
            self.parts.append("\t" if self.parts[-1].rstrip()[-1:].isdigit() else " ")  # "8" and "5 mm" are two values
        elif not (self.is_cda or tag in BLOCKS or tag in INLINE):
            self.parts.append(self.get_starttag_text() or "")  # a placeholder such as <date>

    def handle_endtag(self, tag: str) -> None:
        if self.open_counts[tag]:
            self._close(next(at for at in reversed(range(len(self.open_tags))) if self.open_tags[at] == tag))
        self.shift = "" if tag in SHIFTS else self.shift
        if tag in BLOCKS and self.hidden_from is None and not self.parts[-1].endswith("\n"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if self.open_tags[-1:] == ["style"]:
            for rule in data.split("}"):
                selectors, _, style = rule.rpartition("{")
                if HIDING_STYLE.search(style) and "@" not in selectors:
                    self.hiding_selectors.update(map(str.strip, selectors.removeprefix("<!--").split(",")))
        if self.hidden_from is not None:
            return
        if self.shift and self.parts[-1][-1:].isdigit() and NUMBER.match(data):
            data = self.shift + data  # so that two numbers do not run together
        self.shift, is_verbatim = "", self.open_counts["pre"]
        if not is_verbatim and self.parts[-1][-1:] in (" ", "\t"):
            data = data.lstrip()
        if data and (is_verbatim or data.strip() or not self.parts[-1].endswith("\n")):
            self.parts.append(data if is_verbatim else re.sub(r"\s+", " ", data))

    def _hides(self, tag: str, attributes: dict[str, str | None]) -> bool:
        names = [f"#{attributes.get('id')}", *(f".{name}" for name in (attributes.get("class") or "").split())]
        return bool(
            "hidden" in attributes
            or attributes.get("revised") == "delete"  # CDA
            or HIDING_STYLE.search(attributes.get("style") or "")
            or any(name in self.hiding_selectors or tag + name in self.hiding_selectors for name in names)
        )

    def _close(self, depth: int) -> None:
        self.open_counts.subtract(self.open_tags[depth:])
        del self.open_tags[depth:]
        if self.hidden_from is not None and self.hidden_from >= depth:
            self.hidden_from = None
