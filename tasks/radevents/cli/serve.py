"""radevents serve"""

import secrets
import socket
import sys
from argparse import Namespace
from threading import Thread

from radevents.errors import UsageError, describe
from radevents.lake.home import Home
from radevents.web.accounts import Accounts
from radevents.web.app import build_server, prepare, prepare_tables
from radevents.web.reader import QUICK_REPORTS, Reader


def main(options: Namespace) -> int:
    """Serve the workbench on loopback until the user stops it."""
    reader, token = Reader(Home.at(options.home)), secrets.token_urlsafe(24)
    reports = reader.current().index.size  # a home that cannot be read is refused at once
    try:
        listener = socket.create_server(("127.0.0.1", options.port))
    except (OSError, OverflowError) as error:
        cause = describe(error) if isinstance(error, OSError) else "ports end at 65535"
        raise UsageError(f"port {options.port} cannot be used ({cause}): choose another with --port") from None
    server = build_server(reader, token)
    if reports > QUICK_REPORTS:
        print(f"Preparing {reports:,} reports for the pages.", file=sys.stderr)
        reader.prepare(prepare_tables)
    if Accounts(reader.home).are_in_use:
        print(f"The workbench is at http://127.0.0.1:{options.port}/")
        print("People sign in with their accounts. Ctrl-C stops it.", flush=True)
    else:
        print(f"The workbench is at http://127.0.0.1:{options.port}/?token={token}")
        print("Whoever has this address can read the reports. Ctrl-C stops it.", flush=True)
    Thread(target=reader.watch, args=(prepare,), daemon=True).start()
    server.run([listener])
    return 0
