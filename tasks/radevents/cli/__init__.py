"""The `radevents` command. Each command's module is imported only when it runs, so that help is quick."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from datetime import date
from importlib import import_module
from pathlib import Path

from radevents.errors import RadeventsError, describe


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # cron's locale may be ASCII
    try:
        return import_module(f"{__name__}.{options.command}").main(options)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        print(f"radevents: {describe(error)}", file=sys.stderr)
        return error.exit_code if isinstance(error, RadeventsError) else 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="radevents",
        description="Turn radiology reports into event tables. To see it work: radevents demo",
        epilog="Exit 0 is success, 1 a failed run or check, 2 a wrong call.",
    )
    home_help = "the home folder (default: $RADEVENTS_HOME, else ./radevents-home)"
    parser.add_argument("--home", metavar="DIR", help=home_help)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        own_help = home_help.replace("-home", "-demo") if name == "demo" else home_help
        added.add_argument("--home", metavar="DIR", default=argparse.SUPPRESS, help=own_help)
        return added

    command("demo", "run the nightly job on fictional reports, in a home of its own")
    command("init", "write an empty home with a commented radevents.toml")
    run = command("run", "the nightly job, on the files named or else on the inbox")
    run.add_argument("files", nargs="*", type=Path, metavar="FILE", help="CSV, TSV, Parquet or JSON Lines")
    run.add_argument("--date", type=_day, metavar="DAY", help="the day that the run is for (default: today)")
    run.add_argument("--workers", type=_positive, metavar="N", help="processes that extract (default: one per core)")
    extract = command("extract", "write the extracted tables as Parquet, with no home")
    extract.add_argument("files", nargs="+", type=Path, metavar="FILE", help="CSV, TSV, Parquet or JSON Lines")
    extract.add_argument("--out", required=True, type=Path, metavar="DIR", help="where to write TABLE.parquet")
    for reader in (run, extract):
        reader.add_argument("--institution", metavar="NAME", help="the sender of rows that name none")
    sql = command("sql", "query the warehouse")
    sql.add_argument("query", metavar="QUERY", help="DuckDB SQL")
    sql.add_argument("--format", choices=("table", "csv", "json"), default="table")
    command("status", "show the last runs, rejects, checks and models")
    airflow = command("airflow", "start Airflow with the nightly DAG, on loopback")
    airflow.add_argument("--port", type=_positive, default=8080, metavar="N", help="default: 8080")
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"radevents {version('radevents')}")
        parser.exit()


def _day(value: str) -> date:
    try:
        return date.fromisoformat(value)
    except ValueError:
        raise argparse.ArgumentTypeError("write the day as YYYY-MM-DD") from None


def _positive(value: str) -> int:
    if not value.isdecimal() or not 0 < int(value) < 65536:
        raise argparse.ArgumentTypeError("give a whole number from 1 to 65535")
    return int(value)
