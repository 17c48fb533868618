"""Turn bytes into text: by a byte order mark, else as UTF-8, else as Windows-1252."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bs4 import UnicodeDammit

from radevents.errors import UnreadableFile
from radevents.settings import Source

LONGEST_LINE = 50_000_000
UNDECODABLE = "it is not all UTF-8, UTF-16 or Windows-1252: set `encoding` for this source in radevents.toml"


def encoding_of(data: bytes) -> str | None:
    """The encoding that the bytes are in."""
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).original_encoding


def read_lines(path: Path, source: Source) -> Iterator[str]:
    """Lines with their own endings, since those inside a report's text count in its offsets."""
    try:
        with path.open(encoding=source.encoding or encoding_of(_sample(path)), newline="") as file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), "")):
                if len(line) == LONGEST_LINE:
                    raise UnreadableFile(f"it has a line of more than {LONGEST_LINE:,} characters")
                yield line if number else line.removeprefix("\ufeff")
    except UnicodeError:
        raise UnreadableFile(UNDECODABLE) from None


def _sample(path: Path) -> bytes:
    """The first megabyte that is not plain ASCII, in whole characters, so that a large file is never in memory."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 20) + file.readline(1 << 20), b"")
        block = next((block for block in blocks if not block.isascii()), b"ascii")
    return block + b"\0" * (len(block) % 2)
