"""What an extractor tells the platform about itself. Reading this loads no model code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow as pa

from radevents.tables import BOOL, REPORT_KEY, SENTENCE_KEY, TEXT, Table

FOLDER = Path(__file__).parent
FAILURES = Table(
    "extraction_failures",
    "One row per report on which an extractor failed. It has no rows from that extractor or later ones.",
    {**REPORT_KEY, "extractor": (TEXT, "The extractor."), "reason": (TEXT, "The kind of error, and where it arose.")},
    key=("report_key",),
)


@dataclass(frozen=True)
class Task:
    """Something that a model learns, and that a site can give labels for."""

    name: str
    extractor: str
    # "report" or "span": one class for each. "tags": marked spans. "trees" or "links": marked spans, linked.
    # "chains": marked spans, of which those that are linked name one thing.
    kind: str
    classes: tuple[str, ...] = ()  # or the types of its marks
    relations: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    negative: str | None = None  # the class that says that there is nothing
    is_ordered: bool = False
    shares_with: str | None = None  # another task whose weights are its own too
    modalities: tuple[str, ...] = ()  # for a report task, those that get a label; empty for all
    body_regions: tuple[str, ...] = ()

    @property
    def part(self) -> str:
        """The name under which its weights are trained and stored."""
        return self.shares_with or self.name

    @property
    def has_values(self) -> bool:
        """Whether a label is one class, and not a set of marks."""
        return self.kind in ("report", "span")


@dataclass(frozen=True)
class AddedColumn:
    """A column that an extractor adds to an earlier one's table.

    It is output as a table of its own name, with that table's key and a row for each value. A flag has only the key,
    and is true where it has a row.
    """

    table: Table
    name: str
    kind: pa.DataType
    comment: str

    @property
    def is_flag(self) -> bool:
        """Whether it is a Boolean column."""
        return self.kind == BOOL

    @property
    def output(self) -> Table:
        """The table in which its values are kept."""
        key = {name: self.table.columns[name] for name in self.table.key}
        return Table(
            self.name,
            self.comment,
            key if self.is_flag else {**key, self.name: (self.kind, self.comment)},
            self.table.key,
        )


@dataclass(frozen=True)
class ReferenceTable:
    """A table that is read from one of an extractor's data files, and holds nothing of any report."""

    table: Table
    read: Callable[[Path], list[dict[str, Any]]]  # from the extractor's folder


@dataclass(frozen=True)
class Extractor:
    """The folder of this name holds model.py, with train(training) and a class Model(folder, options).

    Model.apply takes a Batch and returns an Arrow table for each of the outputs. Model.predict takes a Task and
    an EvaluationBatch, and returns a Label for each. Every TOML file beside model.py is copied into the model's
    folder, so that a trained model is whole without the package's data. One with no tasks needs no train, and
    may have adopt(folder, upstream), to copy what it needs from the models upstream.
    """

    name: str
    tables: tuple[Table, ...]
    tasks: tuple[Task, ...]  # in the order of training
    needs: tuple[str, ...] = ()
    # Boolean columns that it adds to `sentences`, with comments. Each is output as a table of the true sentences.
    flags: Mapping[str, str] = field(default_factory=dict)
    adds: tuple[AddedColumn, ...] = ()  # any other columns that it adds
    reference_tables: tuple[ReferenceTable, ...] = ()
    # Extractors whose starter labels it trains on, besides its own.
    also_trains_on: tuple[str, ...] = ()
    # Tasks in which the second reader is asked about doubtful items.
    second_reader_tasks: tuple[str, ...] = ()
    # Settings under [name] in radevents.toml, with their allowed values. The first is the default.
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Settings that name a site's own copy of a data file, each with a function that refuses a bad one.
    replaceable: Mapping[str, Callable[[Path], Any]] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """Where its code, data files and starter labels lie."""
        return FOLDER / self.name

    @property
    def added_columns(self) -> list[AddedColumn]:
        """Its flags, and the other columns that it adds."""
        sentences = Table("sentences", "", SENTENCE_KEY, tuple(SENTENCE_KEY))
        return [*(AddedColumn(sentences, name, BOOL, comment) for name, comment in self.flags.items()), *self.adds]

    @property
    def outputs(self) -> dict[str, Table]:
        """The tables that Model.apply returns, by name: those that it declares, and one for each added column."""
        return {table.name: table for table in (*self.tables, *(column.output for column in self.added_columns))}

    @property
    def stored_tables(self) -> tuple[str, ...]:
        """The files that the nightly job keeps for each shard."""
        return (*self.outputs, FAILURES.name)

    def starter_files(self) -> list[Path]:
        """The files of starter labels that it trains on."""
        return [p for name in (self.name, *self.also_trains_on) for p in sorted(FOLDER.glob(f"{name}/starter/*.txt"))]

    def code(self) -> ModuleType:
        """Import its model.py."""
        return import_module(f"{__package__}.{self.name}.model")
