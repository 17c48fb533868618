"""Pull reports from where a hospital keeps them: a query on its database, or a folder in a bucket or on an SFTP server.

`queries` gives the rows that changed since a mark, through `database`, `marks` and `report_lines`. `folders` copies
the objects that are new into a local folder, through `stores`, and there they are read as files. Both pass over what
the last pull saw, which they know by hashes, and `waiting` gives both their timeout. SQLAlchemy, fsspec and the drivers
are imported only when a source needs them. What a home remembers between pulls is in pipeline/pulls.py.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Position:
    """How far a source has been read. It holds only while the source's fingerprint stays the same."""

    fingerprint: str = ""
    mark: str = ""  # as `marks` writes it
    seen: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))  # hashes, in rising order

    def has_seen(self, hashes: Iterable[int]) -> list[bool]:
        """Whether the last pull saw each row or object."""
        wanted = np.fromiter(hashes, np.uint64)
        return (self.seen.searchsorted(wanted, "right") > self.seen.searchsorted(wanted, "left")).tolist()


def hash_of(cells: Iterable[str | None]) -> int:
    """Eight bytes that stand for a row, or for one state of an object."""
    joined = "\x1f".join([cell or "" for cell in cells])
    return int.from_bytes(hashlib.sha256(joined.encode("utf-8", "replace")).digest()[:8])
