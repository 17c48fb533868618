"""Account for every column of a table: it is a column of the contract, a part of the text, kept, or named as unread."""

import json
import re
from collections.abc import Callable, Sequence

from radevents.errors import UnreadableFile, UnreadableRow
from radevents.ingest.parts import join_parts, section_named, without_repeated_parts
from radevents.ingest.rows import PROSE, Unread
from radevents.settings import Source
from radevents.vocabulary import HL7_PLACE, MISSING, VOCABULARY, column_name, map_columns, names_of_column, plain

Cells = list[str | None]
# A column such as "Addendum" may only say whether there is one, or when it was written.
FLAG = re.compile(rf"[\W\d_]*|{'|'.join(VOCABULARY['tables']['flags'].split())}", re.I)
FIELD_WIDTHS = frozenset(VOCABULARY["tables"]["field_widths"])
BODY = "body"


class Header:
    """The columns of one table, and how each is read."""

    def __init__(self, names: Sequence[str], source: Source) -> None:
        self.names, self.source, self.spellings = names, source, [plain(name) for name in names]
        self.places = map_columns(self.spellings, source.columns)
        free = {place: name for place, name in enumerate(self.spellings) if place not in self.places.values()}
        kept, more_text = ({*map(plain, named)} for named in (source.keep_columns, source.text_columns))
        self.kept = {column_name(names[place]): place for place, name in enumerate(self.spellings) if name in kept}
        text_names = {*names_of_column("text"), *map(plain, [source.columns.get("text", "text")])}
        # "Report Text 2" goes on where "Report Text" or "Report Text 1" was full.
        self.body = [self.places["text"]] if "text" in self.places else []
        self.body += [place for place, name in free.items() if name != (stem := _stem(name)) and stem in text_names]
        self.parts = {
            place: section_named(_stem(name)) or name
            for place, name in free.items()
            if name in more_text or (name not in kept and (name in text_names or section_named(_stem(name))))
        }
        self.doubtful = {place for place in self.parts if free[place] in text_names - more_text}
        self.unread = sorted(free.keys() - {*self.body, *self.parts, *self.kept.values()})

    @property
    def is_death_list(self) -> bool:
        """Whether the table only says which patients have died."""
        return {"patient_id", "death_date"} <= self.places.keys() and not (self.body or self.parts)

    @property
    def id_place(self) -> int:
        """Where the id stands that tells a row from a stray line."""
        return self.places["patient_id" if self.is_death_list else "report_id"]

    @property
    def text_place(self) -> int:
        """Where the text begins. A row that cannot be split into cells is kept there."""
        return next(iter([*self.body, *self.parts]), -1)

    @property
    def missing(self) -> list[str]:
        """The required columns that it lacks. A list of withdrawals needs no text."""
        has = {"report_id": "report_id" in self.places, "text": self.body or self.parts or "status" in self.places}
        return [] if self.is_death_list else [column for column, is_there in has.items() if not is_there]

    @property
    def is_whole(self) -> bool:
        """Whether it names all that an extract needs, and so is certainly a header."""
        return self.is_death_list or ("report_id" in self.places and bool(self.body or self.parts))

    @property
    def mapping(self) -> dict[str, str]:
        """Where each column is read from, in words."""
        text = " + ".join(self.names[place] for place in [*self.body, *self.parts])
        places = {**self.places, **self.kept}
        return {column: self.names[place] for column, place in places.items()} | ({"text": text} if text else {})

    def leave_unread(self, places: Sequence[int]) -> None:
        """Take these columns for no part of the text, as when they hold lists."""
        self.unread += [place for place in places if self.parts.pop(place, None)]

    def checked(self) -> "Header":
        """The same header, unless no extract can be read under it."""
        for column, name in self.source.columns.items():
            if column not in self.places and not HL7_PLACE.fullmatch(name):
                raise UnreadableFile(f"there is no column '{name}', which radevents.toml names for {column}")
        if self.missing:
            raise UnreadableFile(
                f"no column was recognised as {' or '.join(self.missing)}: rename it, or map it under `columns` for"
                " this source in radevents.toml"
            )
        for column, place in self.places.items():
            if self.spellings.count(self.spellings[place]) > 1:
                raise UnreadableFile(f"two columns have the name that is read as {column}: remove or rename one")
        return self

    def read(self, cells_at: Callable[[int], Cells], problems: dict[int, str], unread: Unread) -> dict[str, Cells]:
        """The contract's columns, from the cells at each place. Adds to `problems` and `unread`."""
        columns = {column: cells_at(place) for column, place in self.places.items()}
        for place in self.unread:
            if not unread.get(name := self.names[place].strip() or f"column {place + 1}"):
                unread.note(name, cells_at(place))
        if self.is_death_list:
            columns["status"] = ["patient_update" for _ in columns["patient_id"]]
        if self.kept:
            rows = (zip(self.kept, row, strict=True) for row in zip(*map(cells_at, self.kept.values()), strict=True))
            columns["kept_columns"] = [kept_as_json(dict(row)) for row in rows]
        if self.body and self.body != [self.places.get("text")]:
            columns["text"] = [*map(_continued, *map(cells_at, self.body))]
        if self.parts:
            self._add_parts(columns, [cells_at(place) for place in self.parts], problems)
        return columns

    def _add_parts(self, columns: dict[str, Cells], parts: list[Cells], problems: dict[int, str]) -> None:
        bodies = columns.get("text") or [None] * len(parts[0])
        texts = columns["text"] = list(bodies)
        outlines: Cells = [None] * len(bodies)
        columns["outline"] = outlines
        for at, (body, *cells) in enumerate(zip(bodies, *parts, strict=True)):
            filled = [
                (name, place, cell)
                for (place, name), cell in zip(self.parts.items(), cells, strict=True)
                if cell and cell.strip() not in MISSING and not FLAG.fullmatch(cell.strip())
                if place not in self.doubtful or PROSE.search(cell)
            ]
            try:
                if at not in problems:
                    whole = without_repeated_parts([(BODY, 0, None if body in MISSING else body), *filled])
                    texts[at], outlines[at] = join_parts(whole)
                    continue
            except UnreadableRow as problem:
                problems[at] = str(problem)
            texts[at] = "\n".join(filter(None, [body, *cells]))


def kept_as_json(cells: dict[str, str | None]) -> str | None:
    """The value of `kept_columns`."""
    filled = {name: cell.strip() for name, cell in sorted(cells.items()) if cell and cell.strip() not in MISSING}
    return json.dumps(filled) if filled else None


def _stem(name: str) -> str:
    return name.rstrip("0123456789")


def _continued(*cells: str | None) -> str:
    """A cell that is as long as a database allows was cut in mid-word."""
    filled = [cell for cell in cells if cell and cell not in MISSING]
    return "".join(cell if len(cell) in FIELD_WIDTHS else f"{cell}\n" for cell in filled[:-1]) + "".join(filled[-1:])
