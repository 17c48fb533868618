"""radevents users"""

import getpass
import sys
from argparse import Namespace

from radevents.cli.display import show_rows
from radevents.errors import UsageError
from radevents.ingest.small_tables import write_small_table
from radevents.lake.home import Home
from radevents.lake.journal import Journal
from radevents.web.accounts import READ, Accounts
from radevents.web.audit import COLUMNS


def main(options: Namespace) -> int:
    """Add, remove or list the workbench's accounts, or write its audit log as CSV."""
    home = Home.at(options.home)
    home.require()
    accounts = Accounts(home)
    if options.action == "add":
        was_there = accounts.get(options.name)
        roles = options.role or (was_there.roles if was_there else [READ])
        accounts.put(options.name, roles, None if options.no_password else _ask_password())
        print(f"{'Replaced' if was_there else 'Added'} {options.name}, who may {', '.join(roles)}.")
    elif options.action == "remove":
        accounts.remove(options.name)
        print(f"Removed {options.name}.")
    elif options.action == "audit":
        records = Journal(home, "audit").read()
        write_small_table(sys.stdout, COLUMNS, ([record[name] for name in COLUMNS] for record in records))
    else:
        rows = [
            [a.name, ", ".join(a.roles), "password" if a.password_hash else "proxy"] for a in accounts.all().values()
        ]
        show_rows(["name", "roles", "signs in by"], rows, "Accounts")
    return 0


def _ask_password() -> str:
    """From a script it comes on standard input, since a command's arguments can be seen by other users."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass.getpass("Password: ")
    if password != getpass.getpass("Again: "):
        raise UsageError("the two passwords differ")
    return password
