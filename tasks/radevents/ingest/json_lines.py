"""JSON Lines: one object for each report. Numbers are kept as they were written."""

import json
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from radevents.errors import UnreadableFile
from radevents.ingest.decoding import read_lines
from radevents.ingest.rows import CHUNK_ROWS, Rows, as_text, find_columns
from radevents.ingest.vocabulary import COLUMNS, map_columns
from radevents.settings import Source


def read_json_lines(path: Path, source: Source) -> Iterator[Rows]:
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False).decode

    @cache
    def places_in(keys: tuple[str, ...]) -> dict[str, int]:
        return map_columns(list(keys), source.columns)

    seen: dict[str, str] = {}  # column -> a key that held it
    lines = ((number, line) for number, line in enumerate(read_lines(path, source), 1) if line.strip())
    while chunk := list(islice(lines, CHUNK_ROWS)):
        rows, records = Rows([number for number, _ in chunk]), []
        for position, (_, line) in enumerate(chunk):
            try:
                parsed = decode(line.rstrip().removesuffix(","))
                keys, values = tuple(parsed), list(parsed.values())
            except (ValueError, TypeError, AttributeError, RecursionError):
                rows.problems[position] = "the line is not one JSON object"
                records.append({"text": line})
                continue
            record = {column: values[place] for column, place in places_in(keys).items()}
            seen.update({column: keys[place] for column, place in places_in(keys).items()})
            if nested := [column for column, value in record.items() if isinstance(value, dict | list)]:
                rows.problems[position] = f"{nested[0]} is a list or an object, not text"
            records.append(record)
        if len(rows.problems) == len(records) and not seen:
            raise UnreadableFile("it is not JSON Lines: write one object on each line")
        find_columns(list(dict.fromkeys([*seen.values(), *source.columns.values()])), source)
        rows.columns = {column: as_text(record.get(column) for record in records) for column in COLUMNS}
        yield rows
