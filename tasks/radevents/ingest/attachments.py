"""Choose among the encoded forms of one report, as HL7 and FHIR carry them."""

import base64
import binascii
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from radevents.errors import UnreadableRow
from radevents.ingest.bodies import ONLY_PDF, NoText, as_plain_text, markup_to_text
from radevents.ingest.decoding import encoding_of

PREFERRED = ("plain", "html", "rtf", "xml", "cda", "text")
WORD = re.compile(r"\w+")
SHARE_IN_A_REPEAT = 0.8
CHARSET = re.compile(r"charset=\"?([\w-]+)")


class Attachment(NamedTuple):
    """One encoded form of a report, or of a part of it."""

    media_type: str
    data: str | None
    encoding: str = "base64"


def texts_of(attachments: Sequence[Attachment]) -> Iterator[str]:
    """A text for each form, the plainest first. Attachments of one form are parts of it."""
    kinds = [_kind(attachment) for attachment in attachments]
    problem: NoText | None = NoText(_why_unread(attachments))
    for kind in filter(kinds.__contains__, PREFERRED):
        parts = dict.fromkeys(_decode(part) for part, other in zip(attachments, kinds, strict=True) if other == kind)
        try:
            yield "\n".join(map(markup_to_text if kind in ("html", "xml", "cda") else as_plain_text, parts))
            problem = None
        except NoText as wrapped:  # such as a PDF within a CDA document
            problem = problem and wrapped
    if problem:
        raise problem


def without_repeats(texts: Iterable[str]) -> str:
    """Joined, but of two that say much the same only the longer is kept."""
    whole = ""
    for text in texts:
        if not says_much_the_same(whole, text):
            whole = f"{whole}\n{text}"
        elif len(_word_pairs(text)) > len(_word_pairs(whole)):
            whole = text
    return whole


def says_much_the_same(one: str, other: str) -> bool:
    """Whether most of the shorter text stands in the longer."""
    first, second = _word_pairs(one), _word_pairs(other)
    return len(first & second) >= SHARE_IN_A_REPEAT * min(len(first), len(second))


def _word_pairs(text: str) -> set[tuple[str, str]]:
    words = WORD.findall(text.lower())
    return set(pairwise(words * 2 if len(words) == 1 else words))


def _kind(attachment: Attachment) -> str | None:
    named = attachment.media_type.lower() or "plain"
    return next((kind for kind in PREFERRED if kind in named), None) if attachment.data and "pdf" not in named else None


def _why_unread(attachments: Sequence[Attachment]) -> str:
    if any("pdf" in attachment.media_type.lower() for attachment in attachments):
        return ONLY_PDF
    if not any(attachment.data for attachment in attachments):
        return "the report is only a link, which is never fetched: have its text sent"
    return "the report is attached in a form that is not text, HTML, RTF or CDA"


def _decode(attachment: Attachment) -> str:
    data = attachment.data or ""
    try:
        if attachment.encoding.lower() == "base64":
            raw = base64.b64decode("".join(data.split()), validate=True)
        elif attachment.encoding.lower() == "hex":
            raw = bytes.fromhex(data)
        else:
            return data
        named = CHARSET.search(attachment.media_type.lower())
        return raw.decode(named[1] if named else encoding_of(raw) or "utf-8").removeprefix("\ufeff")
    except (binascii.Error, ValueError, LookupError):
        raise UnreadableRow("the attachment is damaged, or not in the encoding that it names") from None
