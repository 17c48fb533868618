"""Progress bars and tables for the terminal."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from numbers import Number

import duckdb
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from radevents.lake.database import each_row

MOST_ROWS_ON_SCREEN = 200


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Bars on a terminal, and a line for each step in a log."""
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TimeElapsedColumn

    columns = SpinnerColumn(finished_text="✓"), "{task.description}", BarColumn(), TimeElapsedColumn()
    tasks: dict[str, TaskID] = {}
    bars = Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty())

    def advance(title: str, done: int, total: int) -> None:
        if title not in tasks:
            tasks[title] = bars.add_task(title)
            if bars.disable:
                print(title, file=sys.stderr, flush=True)
        bars.update(tasks[title], completed=done if total else 1, total=total or 1)

    if bars.disable:
        yield advance
    else:
        with bars:
            yield advance


def show(result: duckdb.DuckDBPyRelation, title: str | None = None) -> None:
    """Print a query's first rows as a table."""
    rows = list(islice(each_row(result.to_arrow_reader(MOST_ROWS_ON_SCREEN + 1)), MOST_ROWS_ON_SCREEN + 1))
    show_rows(result.columns, rows[:MOST_ROWS_ON_SCREEN], title)
    if len(rows) > MOST_ROWS_ON_SCREEN:
        print(f"These are the first {MOST_ROWS_ON_SCREEN:,} rows. For all of them, use --format csv or json.")


def show_rows(header: Sequence[str], rows: Sequence[Sequence[object]], title: str | None = None) -> None:
    """A cell is only ever text: never markup or a terminal's escape."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        is_number = any(isinstance(row[place], Number) for row in rows)
        table.add_column(_cell(name), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    if title:
        console.print(Text(f"\n{title}", style="bold"))
    console.print(table)


def percent(share: float) -> str:
    """A share from 0 to 1 as a percentage, without the sign."""
    return f"{100 * share:.1f}"


def _cell(value: object) -> Text:
    shown = "NULL" if value is None else str(value).lower() if isinstance(value, bool) else " ".join(str(value).split())
    return Text("".join(c if c.isprintable() else "\ufffd" for c in shown), style="dim" if value is None else "")
