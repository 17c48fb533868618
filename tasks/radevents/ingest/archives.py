"""Unpack gzip and zip files, within limits."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from radevents.errors import UnreadableFile

ALWAYS_ALLOWED, LARGEST_UNPACKED, GREATEST_RATIO = 256_000_000, 20_000_000_000, 200
MOST_MEMBERS = 200_000
DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


def allowance(path: Path) -> int:
    """The most bytes that a compressed file may unpack to."""
    return min(max(ALWAYS_ALLOWED, GREATEST_RATIO * path.stat().st_size), LARGEST_UNPACKED)


def check_size(path: Path) -> None:
    """By a zip file's own list, which zipfile holds each member to."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except DAMAGE:
        raise UnreadableFile("it is damaged or cut off, or has a password") from None
    if len(members) > MOST_MEMBERS or sum(member.file_size for member in members) > allowance(path):
        raise _too_large(allowance(path))


def unpack(path: Path, scratch: Path, budget: list[int]) -> Iterator[tuple[str, Path]]:
    """Each member's name, and a file that holds it until the next is asked for. Nested archives share one budget."""
    try:
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as packed:
                yield "", _copy(packed, scratch / path.stem, budget)
            return
        check_size(path)
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                name = PurePosixPath(member.filename.replace("\\", "/"))
                if (
                    not member.is_dir()
                    and name.name
                    and not any(p.startswith((".", "__MACOSX")) for p in name.parts if p != "..")
                ):
                    with archive.open(member) as packed:
                        target = _copy(packed, scratch / name.name, budget)
                    yield member.filename, target
                    target.unlink()
    except DAMAGE:
        raise UnreadableFile("it is damaged or cut off, or has a password") from None


def _copy(packed: Any, target: Path, budget: list[int]) -> Path:
    with target.open("wb") as file:
        while block := packed.read(1 << 20):
            budget[0] -= file.write(block)
            if budget[0] < 0:
                raise _too_large(budget[1])
    return target


def _too_large(limit: int) -> UnreadableFile:
    return UnreadableFile(f"it unpacks to more than {limit:,} bytes or {MOST_MEMBERS:,} files: unpack or split it")
