"""Read the file, and say its first mistake in the file's own terms."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import (
    ValidationError,
)

from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.second_reader import SECOND_READER
from radevents.settings.fields import UnknownChoice
from radevents.settings.outputs import Digest
from radevents.settings.top_level import Settings, SettingsFile

# What a value must be, by the type of pydantic's error.
EXPECTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a table",
    "model_type": "a table",
    "greater_than_equal": "{ge} or more",
    "greater_than": "more than {gt}",
    "less_than_equal": "{le} or less",
    "missing": "given",
}


def read_settings(path: Path) -> Settings:
    """The settings in a file, or the defaults if there is none. The first mistake raises a UsageError."""
    if not path.is_file():
        return Settings()
    try:
        return SettingsFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")), context=path.parent)
    except ValidationError as errors:
        raise UsageError(f"{path}: {_explain(errors.errors()[0])}") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def read_digest_settings(path: Path) -> Digest | None:
    """The table [digest] even if another key is wrong, so that the digest can tell of the night that failed for it."""
    try:
        return read_settings(path).digest
    except UsageError:
        with suppress(ValueError, KeyError):
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))["digest"]
            return Digest.model_validate(table, context=path.parent)
        raise


def _explain(error: Any) -> str:
    keys = [key for key in error["loc"] if isinstance(key, str)]
    context = error.get("ctx", {})
    if isinstance(cause := context.get("error"), UnknownChoice):
        table = keys[:-2] if keys[-1:] == ["[key]"] else keys
        return f"'{cause.value}' means nothing in {_place(table)}. {cause.advice}"
    if error["type"] in EXPECTED:
        return f"{keys[-1]} in {_place(keys[:-1])} must be {EXPECTED[error['type']].format(**context)}"
    return f"{_place([key for key in keys if key != '[key]'])}: {cause or error['msg']}"


def _place(keys: Sequence[str]) -> str:
    """Where a key stands, as the file writes it: "[sources.north] codes.status"."""
    if not keys:
        return "the top level"
    tables = (*EXTRACTORS, SECOND_READER, "postgres", "digest")
    depth = 2 if keys[0] in ("sources", "tasks") else int(len(keys) > 1 or keys[0] in tables)
    table, key = ".".join(keys[:depth]), ".".join(keys[depth:])
    return f"[{table}] {key}".strip() if table else key
