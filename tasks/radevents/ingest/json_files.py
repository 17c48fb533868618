"""JSON: an object on each line, an array of them, or FHIR. Numbers are kept as they were written."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from radevents.errors import UnreadableFile
from radevents.ingest import fhir
from radevents.ingest.decoding import read_lines
from radevents.ingest.headers import Header
from radevents.ingest.pieces import PIECE
from radevents.ingest.rows import Record, Rows, Unread, as_rows, as_text
from radevents.settings import Source
from radevents.vocabulary import map_columns, plain

LARGEST_DOCUMENT = 200_000_000  # bytes; a file with an object on each line may be any size
DECODE = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False).decode


def read_json(path: Path, source: Source) -> Iterator[Rows]:
    """The rows or resources of a file. Each object is read by its own keys."""
    mapping: dict[str, str] = {}
    unread, headers = Unread(), dict[tuple[str, ...], Header]()
    resources = fhir.Reader(_sent_apart(path, source), unread)

    def row_of(value: dict[str, Any]) -> tuple[Record, str | None]:
        if not (header := headers.get(keys := tuple(value))):
            header = headers[keys] = Header(keys, source)
            mapping.update(header.mapping)
        cells, problems = list(value.values()), dict[int, str]()
        for column, place in header.places.items():
            if isinstance(cells[place], dict | list):
                problems.setdefault(0, f"{column} is a list or an object, not text")
        for place in header.parts:
            if isinstance(cell := cells[place], list) and all(isinstance(line, str) for line in cell):
                cells[place] = "\n".join(cell)
            elif isinstance(cell, dict | list):
                unread.note(keys[place], [str(cell)])
                cells[place] = None
        texts = as_text(cells)
        columns = header.read(lambda place: texts[place : place + 1], problems, unread)
        return {column: values[0] for column, values in columns.items()}, problems.get(0)

    def records() -> Iterator[tuple[int, Record, str | None]]:
        count = 0
        for number, value in _values(path, source):
            count += 1
            if not isinstance(value, dict):
                is_piece = not str(value).lstrip().startswith("{")
                yield number, {"text": str(value)}, PIECE if is_piece else "the line is not one JSON object"
            elif "resourceType" in value:
                mapping.update(fhir.MAPPING)
                outcomes = enumerate(resources.read(value, {}), 1)
                yield from ((number or place, *outcome) for place, outcome in outcomes)
            else:
                yield number or 1, *row_of(value)
        if count and mapping.get("text") != fhir.MAPPING["text"]:
            Header(list({plain(key): key for keys in headers for key in keys}.values()), source).checked()

    return as_rows(records(), mapping, unread)


def _sent_apart(path: Path, source: Source) -> Callable[[str], Any]:
    """Finds a resource in the same file, or in a file beside it that is named for its type, as in a bulk export."""

    @cache
    def resources_of(kind: str) -> dict[str, Any]:
        """Costs further passes, so it is asked only when a report points to one. Only those pointed to are kept."""
        pointer = re.compile(rf"{kind}\\?/([\w.-]+)")
        wanted = {name for line in read_lines(path, source) for name in pointer.findall(line)}
        beside = (file for file in path.parent.glob("*json") if kind.lower() in file.name.lower())
        resources = {}
        for file in dict.fromkeys([*sorted(beside), path]):
            with suppress(UnreadableFile, OSError):  # it is refused when its own turn comes
                for _, value in _values(file, source):
                    if isinstance(value, dict) and value.get("resourceType") == kind and str(value.get("id")) in wanted:
                        resources[value["id"]] = value
        return resources

    def find(reference: str) -> Any:
        kind, _, name = reference.partition("/")
        return resources_of(kind).get(name, {}) if kind in fhir.TEXT_HOLDERS else {}

    return find


def _values(path: Path, source: Source) -> Iterator[tuple[int, Any]]:
    """With its line, or its place in an array. A file that is one object has the number 0."""
    lines = ((n, line) for n, line in enumerate(read_lines(path, source), 1) if line.strip())
    top = [pair for _, pair in zip(range(3), lines, strict=False)]
    is_lines = any(isinstance(_line(line), dict) and not line[0].isspace() for _, line in top)
    if (is_lines and len(top) > 1 and top[0][1].strip() != "[") or not top:
        yield from ((number, _line(line)) for number, line in chain(top, lines))
        return
    if path.stat().st_size > LARGEST_DOCUMENT:
        raise UnreadableFile(f"it is one JSON value of over {LARGEST_DOCUMENT:,} bytes: write an object on each line")
    try:
        whole = DECODE("".join(line for _, line in chain(top, lines)).rstrip().removesuffix(","))
    except json.JSONDecodeError as error:
        raise UnreadableFile(f"it is not JSON: {error.msg} at character {error.pos}") from None
    except RecursionError:
        raise UnreadableFile("its JSON is nested too deeply") from None
    if (
        isinstance(whole, dict)
        and "resourceType" not in whole
        and "report_id" not in map_columns(list(whole), source.columns)
    ):
        whole = next((value for value in whole.values() if isinstance(value, list)), whole)  # {"reports": [...]}
    yield from enumerate(whole, 1) if isinstance(whole, list) else [(0, whole)]


def _line(line: str) -> Any:
    try:
        return DECODE(line.rstrip().removesuffix(","))
    except (ValueError, RecursionError):
        return line
