"""Tables that people keep by hand, such as crosswalks and labels."""

import csv
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TextIO

from radevents.errors import UnreadableFile, UsageError
from radevents.ingest.decoding import read_lines
from radevents.ingest.delimited import LONGEST_FIELD, SEPARATORS
from radevents.settings import Source
from radevents.vocabulary import plain

FORMULA_STARTS = ("=", "+", "-", "@")


def read_small_table(path: Path, is_header: Callable[[set[str]], bool], needs: str) -> list[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells under the plain spelling of their columns' names."""
    csv.field_size_limit(LONGEST_FIELD)
    try:
        lines = list(read_lines(path, Source()))
        for separator in SEPARATORS:
            reader = csv.reader(lines, delimiter=separator)
            if header := next((names for row in reader if is_header(set(names := [*map(plain, row)]))), None):
                return [
                    (reader.line_num, dict(zip(header, map(_unguarded, row), strict=False)))
                    for row in reader
                    if "".join(row).strip()
                ]
    except (UnreadableFile, csv.Error) as problem:
        raise UsageError(f"{path}: {problem}") from None
    raise UsageError(f"{path} needs the columns {needs}")


def write_small_table(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV that is safe to open in a spreadsheet."""
    csv.writer(file).writerows(map(_guarded, row) for part in ([header], rows) for row in part)


def _guarded(value: object) -> object:
    """A spreadsheet would run such text as a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value


def _unguarded(cell: str) -> str:
    return (cell[1:] if cell[:1] == "'" and cell[1:].lstrip().startswith(FORMULA_STARTS) else cell).strip()
