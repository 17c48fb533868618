"""The extract contract's columns and codes, and how they are commonly spelled."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from functools import cache
from pathlib import Path

VOCABULARY = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
COLUMNS: tuple[str, ...] = tuple(VOCABULARY["columns"])
CODED: tuple[str, ...] = tuple(VOCABULARY["codes"])
MISSING = frozenset(["", *VOCABULARY["tables"]["missing"].split()])
HL7_PLACE = re.compile(r"([A-Z][A-Z0-9]{2})-(\d+)(?:\.(\d+))?")  # such as OBR-4.2


def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def column_name(name: str) -> str:
    """The name that a kept column has in `reports`: "Scanner ID" becomes scanner_id."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def allowed_codes(column: str) -> list[str]:
    """The values that a coded column can have."""
    return list(VOCABULARY["codes"][column])


def spellings_of_codes(column: str, mapped: Mapping[str, str]) -> dict[str, str]:
    """The code for each plain spelling. A source's own spellings come before the common ones."""
    codes = VOCABULARY["codes"][column]
    common = {plain(spelling): code for code, others in codes.items() for spelling in [code, *others.split()]}
    return common | {plain(spelling): code for spelling, code in mapped.items()}


@cache
def names_of_column(column: str) -> list[str]:
    """The plain names that a column of the contract goes by."""
    return [plain(name) for name in [column, *VOCABULARY["columns"][column].split()]]


def map_columns(header: list[str], mapped: Mapping[str, str]) -> dict[str, int]:
    """Where each column of the contract stands in a header."""
    names = [plain(name) for name in header]
    taken = {column: names.index(plain(name)) for column, name in mapped.items() if plain(name) in names}
    for column in COLUMNS:
        places = [names.index(name) for name in names_of_column(column) if name in names]
        free = [place for place in places if place not in taken.values()]
        if free and column not in mapped:
            taken[column] = free[0]
    return taken
