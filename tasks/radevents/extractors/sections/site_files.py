"""Read and check the files that a site may put in the place of ours."""

import re
import tomllib
from pathlib import Path
from typing import Any

from radevents.errors import UsageError

FOLDER = Path(__file__).parent
EXAMPLE_ROLES = ("administrative", "reference", "statement")  # a later one wins


def read_examples(path: Path) -> dict[str, list[str]]:
    """The blocks of text for each role."""
    source = _read(path)
    for role, blocks in source.items():
        if role not in EXAMPLE_ROLES:
            raise UsageError(f"{path}: {role} is none of {', '.join(EXAMPLE_ROLES)}")
        if not isinstance(blocks, list) or not all(isinstance(block, str) for block in blocks):
            raise UsageError(f'{path}: {role} must be a list of texts, as in {role} = ["""..."""]')
    return {role: source.get(role, []) for role in EXAMPLE_ROLES}


def read_headers(path: Path) -> dict[str, Any]:
    """A copy of headers.toml."""
    return _read_copy(path, "headers.toml")


def read_layout(path: Path) -> dict[str, Any]:
    """A copy of layout.toml."""
    source = _read_copy(path, "layout.toml")
    patterns = {name: source["page_breaks"][name] for name in ("page_line", "banner")}
    for name, pattern in (patterns | source["placeholders"] | source["blank_fields"] | source["call_records"]).items():
        try:
            re.compile(pattern, re.VERBOSE)
        except re.error as error:
            raise UsageError(f"{path}: {name} is no pattern: {error}") from None
    return source


def _read_copy(path: Path, name: str) -> dict[str, Any]:
    """A copy may change any value, and must keep every key."""

    def keys(source: dict[str, Any]) -> set[str]:
        tables = {table: values if isinstance(values, dict) else {"": values} for table, values in source.items()}
        return {f"{t}.{key} ({type(value).__name__})" for t, values in tables.items() for key, value in values.items()}

    source = _read(path)
    theirs, ours = keys(source), keys(_read(FOLDER / name))
    if theirs != ours:
        problem = f"it lacks {min(ours - theirs)}" if ours - theirs else f"{min(theirs - ours)} is unknown"
        raise UsageError(f"{path} is not a copy of {name}: {problem}")
    return source


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} cannot be read as TOML: {error}") from None
