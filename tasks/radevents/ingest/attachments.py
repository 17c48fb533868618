"""Choose among the encoded forms of one report, as HL7 and FHIR carry them."""

import base64
import binascii
import re
from collections.abc import Sequence
from typing import NamedTuple

from radevents.errors import UnreadableFile, UnreadableRow
from radevents.ingest.bodies import ONLY_PDF, markup_to_text
from radevents.ingest.decoding import encoding_of

PREFERRED = ("plain", "html", "rtf", "xml", "cda", "text")
CHARSET = re.compile(r"charset=\"?([\w-]+)")


class Attachment(NamedTuple):
    media_type: str
    data: str | None
    encoding: str = "base64"


def text_of(attachments: Sequence[Attachment]) -> str:
    for kind in PREFERRED:
        for attachment in attachments:
            if (
                attachment.data
                and kind in (attachment.media_type.lower() or "plain")
                and "pdf" not in attachment.media_type.lower()
            ):
                text = _decode(attachment, attachment.data)
                return markup_to_text(text) if kind in ("html", "xml", "cda") else text
    if any("pdf" in attachment.media_type.lower() for attachment in attachments):
        raise UnreadableRow(ONLY_PDF)
    if not any(attachment.data for attachment in attachments):
        raise UnreadableRow("the report is only a link, which is never fetched: have its text sent")
    raise UnreadableRow("the report is attached in a form that is not text, HTML, RTF or CDA")


def _decode(attachment: Attachment, data: str) -> str:
    try:
        if attachment.encoding.lower() == "base64":
            raw = base64.b64decode("".join(data.split()), validate=True)
        elif attachment.encoding.lower() == "hex":
            raw = bytes.fromhex(data)
        else:
            return data
        named = CHARSET.search(attachment.media_type.lower())
        return raw.decode(named[1] if named else encoding_of(raw)).removeprefix("\ufeff")
    except (binascii.Error, ValueError, LookupError, UnreadableFile):
        raise UnreadableRow("the attachment is damaged, or not in the encoding that it names") from None
