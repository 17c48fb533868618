"""What each copied table should look like in Postgres: its columns, comments, key and indexes."""

import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from radevents.errors import UsageError
from radevents.lake.database import identifier
from radevents.settings import Postgres, UnknownChoice

KNOWN = tomllib.loads(Path(__file__).with_name("tables.toml").read_text(encoding="utf-8"))
HASH = "_row_hash"
STATE = "radevents_copy"
LONGEST_NAME = 63  # bytes; Postgres would silently cut a longer one
NEVER_NULL = ("_key", "_no", "_id", "start_char")  # the endings of columns that can be in a primary key
# DuckDB's own hash is too often the same for texts that differ in two letters, and always for the sums 0 and -1.
HASHED_AS_TEXT = ("text", "numeric", "interval", "uuid")
# By DuckDB's name for the type. Any other is sent as text.
POSTGRES_TYPES = {
    **{name: name for name in ("boolean", "smallint", "integer", "bigint", "date", "uuid", "interval")},
    **dict.fromkeys(("tinyint", "utinyint"), "smallint"),
    **dict.fromkeys(("usmallint", "uinteger"), "bigint"),
    **dict.fromkeys(("decimal", "ubigint", "hugeint", "uhugeint"), "numeric"),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), "timestamp without time zone"),
    "timestamp with time zone": "timestamp with time zone",
    "time": "time without time zone",
    "float": "real",
    "double": "double precision",
}


@dataclass(frozen=True)
class Column:
    """A column, with its type in DuckDB."""

    name: str
    source_type: str
    comment: str
    is_coded: bool  # known never to quote a report, even if it is text

    @property
    def type(self) -> str:
        """Its type in Postgres, as format_type() spells it."""
        name = self.source_type.lower()
        return "text" if name.endswith("]") else POSTGRES_TYPES.get(name.partition("(")[0], "text")

    @property
    def selected(self) -> str:
        """DuckDB's SQL for its value as Postgres will hold it. Postgres has no NUL, and one sign keeps offsets true."""
        name = identifier(self.name)
        if self.type == "text":
            return f"replace({name}::varchar, chr(0), chr(65533)) as {name}"
        return f"{name}::{self.source_type} as {name}"


@dataclass(frozen=True)
class Layout:
    """One table, as far as it is copied."""

    name: str
    comment: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    withheld: tuple[str, ...]  # the columns that may quote a report, and were not asked for
    hides_file_names: bool = False  # its report_id is NULL where that is a file's name

    @property
    def names(self) -> list[str]:
        """The names of its columns."""
        return [column.name for column in self.columns]

    @property
    def has_primary_key(self) -> bool:
        """A key with a column that may be NULL gets a unique index in place of one."""
        return bool(self.key) and all(name.endswith(NEVER_NULL) for name in self.key)

    @property
    def indexed(self) -> list[str]:
        """The columns that get an index of their own."""
        return [name for name in self.names if name in KNOWN["indexed"] and (name,) != self.key[:1]]

    def hashed_rows(self, rows: str) -> str:
        """DuckDB's SQL for those rows' copied columns, and a hash of them."""
        spelled = [column for column in self.columns if column.type in HASHED_AS_TEXT]
        texts = [f"coalesce({identifier(column.name)}::varchar, chr(0) || '-')" for column in spelled]
        others = [identifier(column.name) for column in self.columns if column not in spelled]
        parts = ", ".join([f"md5_number(concat_ws(chr(0) || '|', '', {', '.join(texts)}))"] * bool(texts) + others)
        selected = ", ".join(column.selected for column in self.columns)
        return f"select *, (hash({parts}) >> 1)::bigint as {HASH} from (select {selected} from ({rows}))"


def is_coded(column: str, our_table: str | None) -> bool:
    """Whether tables.toml says that it never quotes a report. A site's own model has no `our_table`."""
    is_ours = our_table is not None and not {column, f"{our_table}.{column}"}.isdisjoint(KNOWN["never_quoting"])
    return is_ours or column in KNOWN["never_quoting_anywhere"]


def lay_out(name: str, comment: str, columns: Sequence[Column], key: tuple[str, ...], settings: Postgres) -> Layout:
    """The table less the columns that may not leave the home."""

    def is_asked_for(column: Column) -> bool:
        return settings.report_text or f"{name}.{column.name}" in settings.also_columns

    def is_allowed(column: Column) -> bool:
        return column.type != "text" or is_asked_for(column) or column.is_coded

    columns = [column for column in columns if f"{name}.{column.name}" not in KNOWN["never_copied"]]
    copied = tuple(filter(is_allowed, columns))
    if not copied:
        raise UsageError(f"every column of {name} may quote a report: name those to copy under [postgres] also_columns")
    for one in (settings.schema_name, name, *(column.name for column in copied)):
        if not 0 < len(one.encode()) <= LONGEST_NAME or one in (HASH, STATE):
            raise UsageError(f"'{one}' cannot be a name in Postgres: it is too long, or the copy itself needs it")
    withheld = tuple(column.name for column in columns if column not in copied)
    key = key if set(key) <= {column.name for column in copied} else ()
    hides_file_names = any(column.name == "report_id" and not is_asked_for(column) for column in copied)
    return Layout(name, comment, copied, key, withheld, hides_file_names)


def require_known(names: Sequence[str], known: Collection[str], key: str) -> None:
    """Refuse a slip in a list of the settings, which would otherwise remove a table or a column from Postgres."""
    for name in names:
        if name not in known:
            raise UsageError(f"'{name}' means nothing in [postgres] {key}. {UnknownChoice(name, known).advice}")


def column_names(layout: Layout) -> list[str]:
    """Each column of the table, copied or not, as TABLE.COLUMN."""
    return [f"{layout.name}.{name}" for name in (*layout.names, *layout.withheld)]
