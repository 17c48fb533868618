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
REQUIRED = ("report_id", "text")


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def allowed_codes(column: str) -> list[str]:
    return list(VOCABULARY["codes"][column])


def spellings_of_codes(column: str, own: Mapping[str, str]) -> dict[str, str]:
    codes = VOCABULARY["codes"][column]
    common = {plain(spelling): code for code, others in codes.items() for spelling in [code, *others.split()]}
    return common | {plain(spelling): code for spelling, code in own.items()}


@cache
def names_of_column(column: str) -> list[str]:
    return [plain(name) for name in [column, *VOCABULARY["columns"][column].split()]]


def map_columns(header: list[str], own: Mapping[str, str]) -> dict[str, int]:
    """Where each column of the contract stands in a header."""
    names = [plain(name) for name in header]
    found = {column: names.index(plain(name)) for column, name in own.items() if plain(name) in names}
    for column in COLUMNS:
        places = [names.index(name) for name in names_of_column(column) if name in names]
        free = [place for place in places if place not in found.values()]
        if free and column not in own:
            found[column] = free[0]
    return found
