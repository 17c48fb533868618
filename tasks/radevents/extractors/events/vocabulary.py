"""Files of concepts and their terms."""

import tomllib
from pathlib import Path
from typing import Any

from radevents.errors import UsageError

KINDS_OF_TERM = ("en", "chest", "sv")


def read_terms(path: Path) -> dict[str, Any]:
    try:
        source = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for name, terms in source["concepts"].items():
            if not terms or not all(kind in KINDS_OF_TERM and isinstance(t, str) for kind, t in terms.items()):
                raise ValueError(f"{name} needs its terms as text under {', '.join(KINDS_OF_TERM)}")
    except (OSError, ValueError, AttributeError, KeyError) as error:
        raise UsageError(f"{path} is not a [concepts] table of terms: {error}") from None
    return source
