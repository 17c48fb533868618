"""Read a data file of clinical policy into checked classes, and refuse a site's copy that does not fit."""

import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from radevents.errors import UsageError
from radevents.text.lexicon import read_toml

WORD_EDGE = r"(?:(?<!\w)|(?!\w))"  # anywhere but inside a word
CLAUSE_END = re.compile(r"[,;]|\.\s|\b(?:and|but|while)\b", re.I)
LONGEST_CLAUSE = 200  # characters
LINE_BREAK = re.compile(r"\n\s*")


def _compile(written: Any) -> re.Pattern[str]:
    if not isinstance(written, str):
        raise ValueError("must be a pattern in quotes")
    pattern = LINE_BREAK.sub("", written).replace(" ", r"\s+")
    try:
        return re.compile(rf"(?<!\w)(?:{pattern}){WORD_EDGE}", re.I | re.S)
    except re.error as error:
        raise ValueError(f"is no regular expression: {error.msg}") from None


def _split(written: Any) -> Any:
    return written.split() if isinstance(written, str) else written


# A regular expression for whole words in any letter case. A space is any white space, and a line break is none.
Wording = Annotated[re.Pattern[str], BeforeValidator(_compile)]
# Words or names, parted by white space.
Names = Annotated[frozenset[str], BeforeValidator(_split)]


class Policy(BaseModel):
    """A table of a data file. A key that it does not declare is an error, so that no misspelt rule is ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


Contents = TypeVar("Contents", bound=Policy)


def read_policy(contents: type[Contents], path: Path) -> Contents:
    """Raises UsageError, with the key at fault, for a file that does not fit."""
    try:
        return contents.model_validate(read_toml(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} cannot be read: {error}") from None


def affirms(pattern: re.Pattern[str], text: str, denial: re.Pattern[str]) -> bool:
    """Whether the pattern is found with no denial before it in its clause."""
    befores = (text[max(0, match.start() - LONGEST_CLAUSE) : match.start()] for match in pattern.finditer(text))
    return any(not denial.search(CLAUSE_END.split(before)[-1]) for before in befores)
