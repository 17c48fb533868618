"""Copy the objects of a remote folder that are new or changed into a local one, where they are read as files."""

import os
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from radevents.ingest.contract import key_of
from radevents.ingest.dicom import OPENING_BYTES, holds_no_report
from radevents.ingest.files import is_passed_over
from radevents.ingest.remote import Position, hash_of
from radevents.ingest.remote.stores import Store, StoredObject
from radevents.ingest.remote.waiting import SourceFailed, SourceIsSilent, call_with_timeout, with_timeout
from radevents.settings import Source

BLOCK_BYTES, SMALL_BYTES = 8 << 20, 64 << 10  # a small object is fetched in one request
LONGEST_NAME = 200  # in bytes; most file systems allow 255
QUIET_SECONDS = 5  # a bucket shows an object only once it is whole, but an SFTP server shows it while it grows


@dataclass
class Fetched:
    """What came of looking in a folder."""

    seen: list[int] = field(default_factory=list)  # the hashes of the objects that earlier pulls have read
    copies: dict[Path, int] = field(default_factory=dict)  # the new ones, oldest first, and their hashes
    waiting: int = 0  # how many are still being written
    problem: str | None = None  # why some or all could not be fetched


def fingerprint_of(source: Source) -> str:
    """Every object is read again when this changes."""
    return key_of(repr((source.folder, source)))


def fetch_new(source: Source, last: Position, target: Path, institution: str) -> Fetched:
    """Copy each object that the last pull did not see. One that fails, or changes meanwhile, is left for the next."""
    fetched, failures, seconds = Fetched(), [], source.timeout_seconds
    with closing(call_with_timeout(partial(Store, source), seconds)) as store:
        fetched.seen, new = _list(store, last, seconds)
        names = local_names([f"{institution}/{one.path.removeprefix(f'{store.root}/')}" for one in new])
        copies = {}
        for stored, name in zip(new, names, strict=True):
            try:
                _copy(store, stored, target / name, seconds)
                copies[stored] = target / name
            except SourceIsSilent:
                raise
            except SourceFailed as problem:
                failures.append((stored, str(problem)))
        if new and store.kind == "sftp":
            time.sleep(min(max(0, new[-1].modified + QUIET_SECONDS - time.time()), QUIET_SECONDS))
        unchanged = set(_list(store, last, seconds)[1]) if new else set()
    for stored, name in zip(new, names, strict=True):
        if stored in copies and stored in unchanged:
            fetched.copies[copies[stored]] = _hash(stored)
        else:
            (target / name).unlink(missing_ok=True)  # a FHIR file would look into those beside it
    fetched.waiting = sum(stored not in unchanged for stored in new)
    if problems := [problem for stored, problem in failures if stored in unchanged]:
        fetched.problem = f"{len(problems):,} of its files could not be fetched: {problems[0]}"
    return fetched


def local_names(names: list[str]) -> list[str]:
    """A path for each object's name: the same where that is safe, and never one that leads out of the folder."""
    paths = ["/".join(map(_safe_part, name.split("/"))) for name in names]
    folders = {str(folder).casefold() for path in paths for folder in PurePosixPath(path).parents}
    # In a bucket, "a" can be an object while "a/b" is another.
    return [f"{key_of(path)}/{path}" if path.casefold() in folders else path for path in paths]


def _safe_part(part: str) -> str:
    is_safe = part not in ("", ".", "..") and "\0" not in part and len(os.fsencode(part)) <= LONGEST_NAME
    endings = "".join(ending for ending in PurePosixPath(part).suffixes[-2:] if ending[1:].isalnum())[-20:]
    return part if is_safe else key_of(part) + endings


def _list(store: Store, last: Position, seconds: int) -> tuple[list[int], list[StoredObject]]:
    """The hashes of the objects that were seen before, and the others, oldest first."""
    seen, new = [], []
    for page in with_timeout(store.pages(), seconds):
        hashes = [*map(_hash, page)]
        for stored, one, is_seen in zip(page, hashes, last.has_seen(hashes), strict=True):
            if is_seen:
                seen.append(one)
                continue
            name = PurePosixPath(stored.path.removeprefix(f"{store.root}/"))
            is_marker = stored.path.endswith("/") or not (stored.size or name.suffix)  # of a folder, or _SUCCESS
            if not is_marker and not is_passed_over(name):
                new.append(stored)
    return seen, sorted(new, key=lambda stored: (stored.modified, stored.path))


def _hash(stored: StoredObject) -> int:
    return hash_of((stored.path, str(stored.size), stored.version))


def _copy(store: Store, stored: StoredObject, path: Path, seconds: int) -> None:
    def blocks() -> Generator[bytes, None, None]:
        if stored.size <= SMALL_BYTES:
            yield store.files.cat_file(stored.path)
            return
        yield (opening := store.files.cat_file(stored.path, start=0, end=OPENING_BYTES))
        if not holds_no_report(opening):  # the start of an image is enough to pass it over
            for start in range(len(opening), stored.size, BLOCK_BYTES):
                yield store.files.cat_file(stored.path, start=start, end=min(start + BLOCK_BYTES, stored.size))

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.writelines(with_timeout(blocks(), seconds))
