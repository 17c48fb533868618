"""JSON: an object on each line, an array of them, or FHIR. Numbers are kept as they were written."""

import json
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from radevents.errors import UnreadableFile
from radevents.ingest import fhir
from radevents.ingest.decoding import read_lines
from radevents.ingest.pieces import PIECE
from radevents.ingest.rows import Record, Rows, as_rows, as_text, find_columns
from radevents.settings import Source
from radevents.vocabulary import map_columns

LARGEST_DOCUMENT = 200_000_000  # bytes; a file with an object on each line may be any size
DECODE = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False).decode


def read_json(path: Path, source: Source) -> Iterator[Rows]:
    mapping: dict[str, str] = {}

    @cache
    def places_in(keys: tuple[str, ...]) -> dict[str, int]:
        places = map_columns(list(keys), source.columns)
        mapping.update({column: keys[place] for column, place in places.items()})
        return places

    @cache
    def originals() -> dict[str, str]:
        """Costs a second pass, so it is asked only when a document refers to another."""
        return fhir.original_ids(value for _, value in _values(path, source))

    def records() -> Iterator[tuple[int, Record, str | None]]:
        count = 0
        for number, value in _values(path, source):
            count += 1
            if not isinstance(value, dict):
                is_piece = not str(value).lstrip().startswith("{")
                yield number, {"text": str(value)}, PIECE if is_piece else "the line is not one JSON object"
            elif "resourceType" in value:
                mapping.update(fhir.MAPPING)
                found = enumerate(fhir.read_resource(value, originals), 1)
                yield from ((number or place, record, problem) for place, (record, problem) in found)
            else:
                places, cells = places_in(tuple(value)), list(value.values())
                nested = [column for column, place in places.items() if isinstance(cells[place], dict | list)]
                record = dict(zip(places, as_text(cells[place] for place in places.values()), strict=True))
                yield number or 1, record, f"{nested[0]} is a list or an object, not text" if nested else None
        if count and mapping.get("text") != fhir.MAPPING["text"]:
            find_columns(list(dict.fromkeys(mapping.values())), source)

    return as_rows(records(), mapping)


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
