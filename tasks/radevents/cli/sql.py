"""radevents sql"""

import json
import math
import re
import sys
from argparse import Namespace
from datetime import date, time
from decimal import Decimal

import duckdb

from radevents.errors import UsageError
from radevents.lake.database import each_row, open_warehouse
from radevents.lake.home import Home

# These are raised before any row is read, so they can quote only the query.
ABOUT_THE_QUERY = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)


def main(options: Namespace) -> int:
    """Run a query on the warehouse, and print its rows."""
    if not options.query.strip():
        raise UsageError("the query is empty")
    with open_warehouse(Home.at(options.home)) as connection:
        try:
            result = connection.sql(options.query)
            if result is not None:
                {"table": _table, "csv": _csv, "json": _json}[options.format](result)
        except ABOUT_THE_QUERY as error:
            raise UsageError(str(error)) from None
        except duckdb.IOException:
            raise UsageError("a file cannot be read or written") from None
        except duckdb.Error as error:
            said = (
                "the warehouse is read-only" if "read-only mode" in str(error) else re.split("['\"\n:]", str(error))[0]
            )
            raise UsageError(f"{said}. Details are withheld when they may quote a report.") from None
    return 0


def _table(result: duckdb.DuckDBPyRelation) -> None:
    from radevents.cli.display import show

    show(result)


def _csv(result: duckdb.DuckDBPyRelation) -> None:
    from radevents.ingest.small_tables import write_small_table

    write_small_table(
        sys.stdout, [column[0] for column in result.description], each_row(result.to_arrow_reader(10_000))
    )


def _json(result: duckdb.DuckDBPyRelation) -> None:
    names: list[str] = []
    for name, *_ in result.description:
        names.append(f"{name}_{len(names)}" if name in names else name)
    sys.stdout.write("[")
    for number, row in enumerate(each_row(result.to_arrow_reader(10_000))):
        cells = (None if isinstance(value, float) and not math.isfinite(value) else value for value in row)
        sys.stdout.write(",\n" * bool(number) + json.dumps(dict(zip(names, cells, strict=True)), default=_plain))
    print("]")


def _plain(value: object) -> object:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value.isoformat() if isinstance(value, date | time) else str(value)
