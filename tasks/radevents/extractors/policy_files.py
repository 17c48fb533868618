"""Read a data file of clinical policy into checked classes, and refuse a site's copy that does not fit."""

import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationError

from radevents.errors import UsageError
from radevents.text.lexicon import read_toml
from radevents.text.patterns import Pattern, compile_pattern

WORD_EDGE = r"(?:(?<!\w)|(?!\w))"  # anywhere but inside a word
CLAUSE_END = re.compile(r"[,;]|\.\s|\b(?:and|but|while)\b", re.I)
LONGEST_CLAUSE = 200  # characters
LINE_BREAK = re.compile(r"\n\s*")


def _compile(written: Any) -> Pattern:
    if not isinstance(written, str):
        raise ValueError("must be a pattern in quotes")
    pattern = LINE_BREAK.sub("", written).replace(" ", r"\s+")
    try:
        return compile_pattern(rf"(?<!\w)(?:{pattern}){WORD_EDGE}", re.I | re.S)
    except re.error as error:
        raise ValueError(f"is no regular expression: {error.msg}") from None


def _split(written: Any) -> Any:
    return written.split() if isinstance(written, str) else written


# A regular expression for whole words in any letter case. A space is any white space, and a line break is none.
Wording = Annotated[Pattern, PlainValidator(_compile)]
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


def affirms(pattern: Pattern, text: str, denial: Pattern) -> bool:
    """Whether the pattern is found with no denial before it in its clause."""
    for match in pattern.finditer(text):
        before = text[max(0, match.start() - LONGEST_CLAUSE) : match.start()]
        if not denial.search(CLAUSE_END.split(before)[-1]):
            return True
    return False
