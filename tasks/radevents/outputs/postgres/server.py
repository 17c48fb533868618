"""One transaction on the Postgres server, with a limit on every wait, and errors that quote no password or row."""

import logging
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg

from radevents.errors import RadeventsError, UsageError
from radevents.ingest.remote.database import database_url
from radevents.ingest.remote.waiting import cause_of
from radevents.lake.database import identifier
from radevents.settings import Postgres

LONGEST_CONNECT_SECONDS = 30
LONGEST_LOCK_SECONDS = 60  # dashboards queue up behind a wait to change a table's columns
# By the start of the SQLSTATE. Others are worded as for a source.
CAUSES = {
    "42501": "the account lacks a right: it must own the copied tables, and be able to create tables in the schema",
    "25006": "the server is read-only",
    "2BP01": "a view in Postgres depends on a column or key that has changed: drop the view, and copy again",
    "55P03": "another session keeps a copied table locked",
    "40P01": "another session keeps a copied table locked",
    "53100": "the server's disk is full",
    "22P05": "the database's encoding cannot hold the text: use a database in UTF8",
    "23": "a constraint in Postgres refused a row",
}


class Server:
    """An open transaction. A driver cannot limit the wait for a server that has gone silent, so a thread does."""

    def __init__(self, connection: psycopg.Connection[Any], settings: Postgres) -> None:
        self.connection, self.settings = connection, settings
        self.has_timed_out, self._last_answer = False, time.monotonic()

    def table(self, name: str) -> str:
        """The quoted name of a table in our schema."""
        return f"{identifier(self.settings.schema_name)}.{identifier(name)}"

    def execute(self, statement: str, values: Any = None) -> list[Any]:
        """Run a statement, and return its rows if it has any. The values are bound here, so DDL can take them too."""
        with psycopg.ClientCursor(self.connection) as cursor:
            cursor.execute(statement, values)
            self._last_answer = time.monotonic()
            return cursor.fetchall() if cursor.description else []

    def quote(self, value: object, placeholder: str = "%s") -> str:
        """A value as SQL, for a statement whose names may hold a percent sign."""
        return psycopg.ClientCursor(self.connection).mogrify(placeholder, value if isinstance(value, dict) else [value])

    def drop_if_unused(self, statement: str) -> bool:
        """Run a statement that drops something, unless someone's view depends on that."""
        with suppress(psycopg.errors.DependentObjectsStillExist), self.connection.transaction():
            self.execute(statement)
            return True
        return False

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """If the block fails, undo only what it did, so that the transaction can go on."""
        try:
            with self.connection.transaction():
                yield
        except psycopg.Error as error:
            raise RadeventsError(_cause_of(error)) from None

    def write(self, table: str, names: Iterable[str], csv: Iterable[Any]) -> None:
        """Add rows, which come as blocks of CSV."""
        columns = ", ".join(map(identifier, names))
        with self.connection.cursor().copy(f"copy {self.table(table)} ({columns}) from stdin (format csv)") as copy:
            for block in csv:
                copy.write(block)
                self._last_answer = time.monotonic()

    def read(self, query: str, path: Path) -> None:
        """Write a query's rows into a file, with tabs between the columns."""
        with path.open("wb") as file, self.connection.cursor().copy(f"copy ({query}) to stdout") as copy:
            file.writelines(copy)
        self._last_answer = time.monotonic()

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Cut the connection when no step has ended for timeout_seconds."""
        is_over = threading.Event()

        def watch(line: socket.socket) -> None:
            with line:
                while not is_over.wait(max(self._last_answer + self.settings.timeout_seconds - time.monotonic(), 0)):
                    if time.monotonic() >= self._last_answer + self.settings.timeout_seconds:
                        self.has_timed_out = True
                        with suppress(OSError):
                            line.shutdown(socket.SHUT_RDWR)
                        return

        threading.Thread(target=watch, args=[socket.socket(fileno=socket.dup(self.connection.fileno()))]).start()
        try:
            yield
        finally:
            is_over.set()


@contextmanager
def transaction(settings: Postgres) -> Iterator[Server]:
    """Wait until no other copy works on the schema. Commit if the block ends well."""
    logging.getLogger("psycopg").setLevel(logging.CRITICAL + 1)
    server, seconds = None, settings.timeout_seconds
    try:
        with closing(psycopg.connect(**_connection_options(settings))) as connection:
            server = Server(connection, settings)
            with server.watched():
                connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
                # For a list of a night's keys, the planner would read a whole table in place of its index.
                server.execute("set local enable_seqscan = off; set local jit = off")
                # By the last two, the server also gives up on a client that is gone.
                server.execute(
                    "set local statement_timeout = 0; set local search_path = pg_catalog;"
                    f" set local lock_timeout = '{seconds + 1}s';"
                    f" set local idle_in_transaction_session_timeout = '{seconds + 1}s'"
                )
                server.execute(
                    "select pg_advisory_xact_lock(hashtext(%s), hashtext(%s))", ["radevents", settings.schema_name]
                )
                server.execute(f"set local lock_timeout = '{min(seconds + 1, LONGEST_LOCK_SECONDS)}s'")
                yield server
                connection.commit()
        return
    except psycopg.Error as error:
        cause = _cause_of(error)
        if isinstance(error, psycopg.errors.ConnectionTimeout):
            cause = "the server did not answer"
        if server and server.has_timed_out:
            cause = f"a step did not end within timeout_seconds, which is {seconds:,}"
    raise RadeventsError(cause)


def _cause_of(error: psycopg.Error) -> str:
    state = error.sqlstate or ""
    return next((cause for start, cause in CAUSES.items() if state.startswith(start)), None) or cause_of(error)


def _connection_options(settings: Postgres) -> dict[str, Any]:
    url = database_url(settings.database_env, settings.connection_id)
    if url.get_backend_name() != "postgresql":
        raise UsageError("its URL must start with postgresql://")
    return {
        "application_name": "radevents",
        "connect_timeout": min(settings.timeout_seconds, LONGEST_CONNECT_SECONDS),
        **url.translate_connect_args(username="user", database="dbname"),
        **url.query,
        "client_encoding": "utf8",
        "prepare_threshold": None,  # which a pooler such as PgBouncer may not support
    }
