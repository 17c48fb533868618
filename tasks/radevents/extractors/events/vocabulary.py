"""Files of concepts, with their terms and codes."""

import tomllib
from pathlib import Path
from typing import Any

from radevents.errors import UsageError

KINDS_OF_TERM = ("en", "chest", "sv")
CODE_FIELDS = {"system": str, "code": str, "name": str, "is_broader": bool}


def read_terms(path: Path) -> dict[str, Any]:
    """The file's tables. One that is not in the form of terms.toml is refused."""
    try:
        source = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for name, entry in source["concepts"].items():
            terms = {kind: listed for kind, listed in entry.items() if kind != "codes"}
            if not entry or not all(kind in KINDS_OF_TERM and isinstance(t, str) for kind, t in terms.items()):
                raise ValueError(f"{name} needs its terms as text under {', '.join(KINDS_OF_TERM)}")
            if not isinstance(codes := entry.get("codes", []), list) or not all(map(_is_code, codes)):
                raise ValueError(f'{name} needs its codes as [{{ system = "...", code = "..." }}], each in quotes')
    except (OSError, ValueError, AttributeError, KeyError) as error:
        raise UsageError(f"{path} is not a [concepts] table of terms: {error}") from None
    return source


def _is_code(code: Any) -> bool:
    is_typed = isinstance(code, dict) and all(type(value) is CODE_FIELDS.get(key) for key, value in code.items())
    return is_typed and bool(code.get("system") and code.get("code"))
