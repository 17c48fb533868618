"""Read the changed rows of a site's query, through SQLAlchemy, in a transaction that cannot write."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlparse import lexer, tokens

from radevents.ingest.remote.waiting import SourceFailed, cause_of
from radevents.settings import Source

ROWS_AT_ONCE = 2_000
_MYSQL = ("set session net_write_timeout = {seconds}", "start transaction read only")
# SQL Server has no read-only transactions. There, as everywhere, the query stands inside a SELECT and is rolled back.
OPENING_STATEMENTS = {
    "postgresql": ("set transaction read only", "set local statement_timeout = '{seconds}s'"),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "oracle": ("set transaction read only",),
    "sqlite": ("pragma query_only = on",),
}
DIALECTS = {"postgres": "postgresql"}  # as Airflow and many hosts call it


def database_url(variable: str | None, connection_id: str | None) -> sa.URL:
    """The URL in the environment variable if that is set, else that of the Airflow connection."""
    written = os.environ.get(variable or "", "").strip()
    if not written and not connection_id:
        raise SourceFailed(f"the environment variable {variable}, which should hold the database's URL, is not set")
    try:
        url = sa.make_url(written) if written else _airflow_url(connection_id or "")
    except SourceFailed:
        raise
    except Exception as error:
        problem = cause_of(error)
    else:
        dialect, plus, driver = url.drivername.partition("+")
        return url.set(drivername=DIALECTS.get(dialect, dialect) + plus + driver)
    raise SourceFailed(problem)


def _airflow_url(connection_id: str) -> sa.URL:
    """The connection's provider knows its URL best. Without one, the connection's type is taken for the dialect."""
    from airflow.sdk import Connection
    from airflow.sdk.exceptions import AirflowException, AirflowNotFoundException

    try:
        connection = Connection.get(connection_id)
    except AirflowNotFoundException:
        raise SourceFailed(f"Airflow has no connection '{connection_id}', or this run is not under Airflow") from None
    try:
        return sa.make_url(connection.get_hook().sqlalchemy_url)
    except (AirflowException, AttributeError, NotImplementedError):
        extra = {name: str(value) for name, value in connection.extra_dejson.items()}
    dialect = extra.pop("sqlalchemy_scheme", connection.conn_type)
    if dialect == "sqlite":  # Airflow has the file's path as the host
        return sa.URL.create(dialect, database=connection.host or connection.schema)
    login, place = (connection.login, connection.password), (connection.host, connection.port, connection.schema)
    return sa.URL.create(dialect, *login, *place, query=extra)


@contextmanager
def open_query(url: sa.URL, source: Source) -> Iterator["Query"]:
    """Connect, and roll back at the end."""
    if url.get_backend_name() == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
        raise SourceFailed("there is no such database file")  # SQLite would make one
    with sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True).connect() as connection:
        for statement in OPENING_STATEMENTS.get(connection.dialect.name, ()):
            connection.exec_driver_sql(statement.format(seconds=source.timeout_seconds + 1))
        if connection.dialect.name == "sqlite":  # it stores any bytes as text, and one such row would stop the rest
            connection.connection.driver_connection.text_factory = lambda cell: cell.decode("utf-8", "replace")  # type: ignore[union-attr]
        yield Query(connection, source.query or "")


class Query:
    """A site's query on an open connection."""

    def __init__(self, connection: sa.Connection, query: str) -> None:
        self.connection, self.quote = connection, connection.dialect.identifier_preparer.quote
        # In SQLAlchemy's text, a colon would start the name of a parameter.
        self.opening, self.select = as_subquery(query.replace(":", r"\:"), connection.dialect.name)
        with connection.execute(sa.text(f"{self.opening} select * from {self.select} pulled where 1 = 0")) as nothing:
            self.names = list(nothing.keys())
            self.types = [str(column[1]) for column in nothing.cursor.description]

    def changed_rows(self, changed: int, since: Any) -> Iterator[Sequence[Any]]:
        """In batches, the rows whose column at that place is missing, or not below `since`. All, if that is None."""
        return self._batches(f"where {self._is_recent(changed, since)}", since)

    def changed_reports(self, changed: int, since: Any, report_id: int, order: int) -> Iterator[Sequence[Any]]:
        """The same, with all other rows that have the id of such a row. The rows of one id come together."""
        is_recent, name = self._is_recent(changed, since), self.quote(self.names[report_id])
        yield from self._batches(f"where {name} is null and {is_recent}", since)
        wanted = "is not null" if since is None else f"in (select {name} from {self.select} recent where {is_recent})"
        yield from self._batches(f"where {name} {wanted} order by {name}, {self.quote(self.names[order])}", since)

    def _is_recent(self, changed: int, since: Any) -> str:
        name = self.quote(self.names[changed])
        is_blank = f" or {name} < '1900'" if isinstance(since, str) else ""
        return "1 = 1" if since is None else f"({name} >= :since or {name} is null{is_blank})"

    def _batches(self, clauses: str, since: Any) -> Iterator[Sequence[Any]]:
        statement = sa.text(f"{self.opening} select * from {self.select} pulled {clauses}")
        values = {} if since is None else {"since": since}
        with self.connection.execute(statement, values, execution_options={"yield_per": ROWS_AT_ONCE}) as rows:
            yield from rows.partitions(ROWS_AT_ONCE)


def as_subquery(query: str, dialect: str) -> tuple[str, str]:
    """What must stand before our own SELECT, and the rest of the query in brackets, less any closing semicolon."""
    words = list(lexer.tokenize(query))
    while words and (words[-1][0] in tokens.Comment or words[-1][1].strip() in ("", ";")):
        words.pop()
    start, ending = 0, ""
    if dialect == "mssql":  # which allows no WITH in brackets, and ORDER BY only with OFFSET or TOP
        depth, outer = 0, dict[str, int]()
        for at, (kind, word) in enumerate(words):
            depth += (word == "(") - (word == ")")
            if not depth and kind not in tokens.Comment:
                outer.setdefault(" ".join(word.lower().split()), at)
        start = outer.get("select", 0) if "with" in outer else 0
        ending = " offset 0 rows" if "order by" in outer and not {"top", "offset"} & outer.keys() else ""
    opening, select = ("".join(word for _, word in part) for part in (words[:start], words[start:]))
    return opening, f"(\n{select}{ending}\n)"
