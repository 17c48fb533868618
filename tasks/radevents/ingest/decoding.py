"""Turn bytes into text, whichever of the common encodings they have."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from charset_normalizer import from_bytes

from radevents.errors import UnreadableFile
from radevents.settings import Source

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
LONGEST_LINE = 50_000_000
MISREAD_UTF8 = re.compile("\xc3[\xa0-\xbf\u2014]|\xe2\u20ac")
UNDECODABLE = "it is not all UTF-8, UTF-16 or Windows-1252: set `encoding` for this source in radevents.toml"


def read_lines(path: Path, source: Source) -> Iterator[str]:
    """Lines with their own endings, since those inside a report's text count in its offsets."""
    encoding = source.encoding or encoding_of_file(path)
    try:
        with path.open(encoding=encoding, newline="") as file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), "")):
                if len(line) == LONGEST_LINE:
                    raise UnreadableFile(f"it has a line of more than {LONGEST_LINE:,} characters")
                if encoding == "cp1252" and not source.encoding and MISREAD_UTF8.search(line):
                    raise UnreadableFile("it mixes UTF-8 with another encoding: save it again as UTF-8")
                yield line if number else line.removeprefix("\ufeff")
    except UnicodeError:
        raise UnreadableFile(UNDECODABLE) from None


def encoding_of_file(path: Path) -> str:
    """Judged by the first megabyte that is not plain ASCII, so that a large file is never in memory."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 20) + file.readline(1 << 20), b"")
        telling = next((block for block in blocks if not block.isascii()), b"")
    return encoding_of(telling + b"\0" * (telling[:2] == b"\xff\xfe" and len(telling) % 2))


def encoding_of(data: bytes) -> str:
    if data.isascii():
        return "utf_8"
    found = from_bytes(data, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    if not (possible := {encoding for match in found for encoding in match.could_be_from_charset}):
        raise UnreadableFile(UNDECODABLE)
    return min(possible, key=ENCODINGS.index)
