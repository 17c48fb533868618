"""Open a text file, whichever of the common encodings it has."""

import re
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_path

from radevents.errors import UnreadableFile
from radevents.settings import Source

MISREAD_UTF8 = re.compile("\xc3[\xa0-\xbf\u2014]|\xe2\u20ac")
UNDECODABLE = "it is not text in UTF-8, UTF-16 or Windows-1252: set `encoding` for this source in radevents.toml"


def read_lines(path: Path, source: Source) -> Iterator[str]:
    """Lines with their own endings, since those inside a report's text count in its offsets."""
    encoding = source.encoding or _encoding(path)
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield file.readline().removeprefix("\ufeff")
            for line in file:
                if encoding == "cp1252" and not source.encoding and MISREAD_UTF8.search(line):
                    raise UnreadableFile("it mixes UTF-8 with another encoding: save it again as UTF-8")
                yield line
    except UnicodeError:
        raise UnreadableFile(UNDECODABLE) from None


def _encoding(path: Path) -> str:
    found = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False)
    possible = {encoding for match in found for encoding in match.could_be_from_charset}
    if not possible:
        raise UnreadableFile(UNDECODABLE)
    return min(possible, key=["utf_8", "utf_16", "cp1252"].index)
