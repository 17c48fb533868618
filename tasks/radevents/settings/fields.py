"""What the tables of the settings share: their base class, and the kinds of value that several of them take."""

import difflib
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from radevents.vocabulary import allowed_codes


class UnknownChoice(ValueError):
    """A key or value is none of those allowed."""

    def __init__(self, value: object, allowed: Collection[str]) -> None:
        near = difflib.get_close_matches(str(value), list(allowed), 1)
        self.value = value
        self.advice = f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(allowed) or 'nothing'}."


def choose(value: object, allowed: Collection[str]) -> str:
    """The value, if it is one of those allowed."""
    if not isinstance(value, str) or value not in allowed:
        raise UnknownChoice(value, allowed)
    return value


def one_of(allowed: Collection[str]) -> BeforeValidator:
    """For a field that takes one of these words. Any other is refused with the nearest as a hint."""
    return BeforeValidator(partial(choose, allowed=allowed))


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"'{name}' is no time zone. Use a name such as Europe/Stockholm.") from None
    return name


def _file(name: object, info: ValidationInfo) -> Path:
    if not isinstance(name, str | Path):
        raise ValueError("the name of a file must be text in quotes")
    path = (info.context or Path()) / name  # the context is the folder of the settings
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _variable(name: str) -> str:
    if not name.isidentifier():  # the message must not repeat what may be a password
        raise ValueError("this must be the name of an environment variable, such as RIS_URL, and not its value")
    return name


Variable = Annotated[str, AfterValidator(_variable)]
TimeZone = Annotated[str, AfterValidator(_time_zone)]
File = Annotated[Path, BeforeValidator(_file)]
Modality = Annotated[str, one_of(allowed_codes("modality"))]


class SettingsTable(BaseModel):
    """A table of the file. Its keys are its fields, less those marked `exclude`, which the program fills in."""

    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            choose(key, [name for name, field in cls.model_fields.items() if not field.exclude])
        return given
