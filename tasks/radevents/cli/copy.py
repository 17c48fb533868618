"""radevents copy"""

import sys
from argparse import Namespace

from radevents.cli.display import show_rows
from radevents.errors import RadeventsError, UsageError
from radevents.lake.home import Home
from radevents.outputs.postgres import ModelsNotCopied, copy_to_postgres
from radevents.settings import Postgres, read_settings


def main(options: Namespace) -> int:
    """Copy now, and show what each table was sent and which of its columns stay behind."""
    home = Home.at(options.home)
    home.require()
    if not (settings := read_settings(home.settings).postgres):
        raise UsageError(f"{home.settings} has no table [postgres], which says what to copy and where")
    try:
        copied = copy_to_postgres(home, settings, afresh=options.afresh, take_over=options.take_over)
    except RadeventsError as error:
        raise type(error)(f"the copy to Postgres failed: {error}") from None
    rows = [(one.layout.name, one.added, one.removed, ", ".join(one.layout.withheld)) for one in copied]
    show_rows(("table", "rows sent", "rows removed", "left out, since they may quote a report"), rows)
    return 0


def copy_after_run(home: Home, settings: Postgres, if_unchanged: str = "") -> int:
    """Copy, say in a line how it went, and return the exit code. `if_unchanged` is said if Postgres stays as it was."""
    try:
        copied = copy_to_postgres(home, settings)
    except ModelsNotCopied as error:
        print(f"radevents: the copy to Postgres failed in part: {error}", file=sys.stderr)
        return 1
    except RadeventsError as error:
        print(f"radevents: the copy to Postgres failed, and the next one will catch up: {error}", file=sys.stderr)
        if if_unchanged:
            print(f"radevents: {if_unchanged}", file=sys.stderr)
        return 1
    added, removed = sum(one.added for one in copied), sum(one.removed for one in copied)
    print(f"Postgres is up to date: {added:,} rows sent, {removed:,} removed.")
    return 0
