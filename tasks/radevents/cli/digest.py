"""radevents digest"""

import sys
from argparse import Namespace
from datetime import date

from radevents.errors import RadeventsError, UsageError
from radevents.lake.home import Home
from radevents.outputs.digest import draft_digest, send_digest
from radevents.settings import Digest, read_digest_settings


def main(options: Namespace) -> int:
    """Send the digest of the last run's day, or show it."""
    home = Home.at(options.home)
    home.require()
    if not (settings := read_digest_settings(home.settings)):
        raise UsageError(f"{home.settings} has no table [digest], which says where to send it")
    if options.dry_run:
        message = draft_digest(home, settings)
        print(f"{message.subject}\n\n{message.text}", end="")
    elif sent := send_digest(home, settings, again=options.again):
        print(f"Sent the digest: {sent.subject}")
    else:
        print("The digest for the last run's day has been handed over already. --again sends another.")
    return 0


def digest_after_run(home: Home, settings: Digest, failed_day: date | None) -> int:
    """Send it if it is due, say in a line how that went, and return the exit code."""
    try:
        if sent := send_digest(home, settings, failed_day=failed_day):
            print(f"Sent the digest: {sent.subject}")
    except RadeventsError as error:
        print(f"radevents: the digest failed: {error}", file=sys.stderr)
        return 1
    return 0
