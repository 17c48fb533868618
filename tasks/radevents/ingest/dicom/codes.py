"""What is known of DICOM's codes, and how to read one."""

import tomllib
from pathlib import Path
from typing import Any

CODES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def code_of(item: Any, sequence: str) -> str:
    """The value of the code in one of an item's sequences, or nothing."""
    return next(
        (str(code.get("CodeValue") or code.get("LongCodeValue") or "") for code in item.get(sequence) or ()), ""
    )


def meaning_of(item: Any, sequence: str) -> str:
    """The same code in words."""
    return next((str(code.get("CodeMeaning") or "").strip() for code in item.get(sequence) or ()), "")


def name_in_words(person: Any) -> str:
    """Ann Ray for Ray^Ann."""
    return " ".join(filter(None, (person.given_name, person.middle_name, person.family_name)))
