"""Sources that are queries, on SQLite, PostgreSQL and MariaDB."""

import json
import socket
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from conftest import Site
from radevents.cli.airflow import airflow_environment
from radevents.errors import UnreadableFile, UsageError
from radevents.ingest.contract import conform
from radevents.ingest.remote import Position, database, marks
from radevents.ingest.remote.queries import QueryPull
from radevents.ingest.times import repeated_hour
from radevents.lake.home import Home
from radevents.settings import Settings, Source, read_settings
from servers import free_port, mariadb_server, postgres_server

slow = pytest.mark.slow
RESULTS = "create table results (accession varchar(20), mrn varchar(20), report_text text, status varchar(20), {})"
SETTINGS = '[sources.ris]\ndatabase_env = "RIS_URL"\nquery = "select * from results"\nchanged_column = "changed"\n'


class Ris:
    """A hospital's database, and pulls from it that follow one another."""

    def __init__(self, url):
        self.engine, self.position = sa.create_engine(url, poolclass=sa.NullPool), Position()
        self.kind = self.engine.dialect.name
        self.time = "datetime(6)" if self.kind == "mysql" else "timestamp"

    def execute(self, statement, *rows):
        with self.engine.begin() as connection:
            connection.execute(sa.text(statement), list(rows) or None)

    def count(self, rows):
        with self.engine.connect() as connection:
            return connection.scalar(sa.text(f"select count(*) from {rows}"))

    def create(self, more_columns=None):
        self.execute("drop table if exists results")
        self.execute(RESULTS.format(more_columns or f"changed {self.time}"))

    def add(self, accession, changed, text="No acute disease.", column="changed", **more):
        row = {"accession": accession, "mrn": f"P{accession}", "report_text": text, column: changed, **more}
        self.execute(f"insert into results ({', '.join(row)}) values (:{', :'.join(row)})", row)

    def pull(self, query="select * from results", changed_column="changed", **keys):
        source = Source(database_env="RIS_URL", query=query, changed_column=changed_column, **keys)
        self.last = QueryPull(source, self.position)
        tables = conform(self.last.read, "ris", Settings(sources={"ris": source}))
        rows = [row for table in tables for row in table.to_pylist()]
        self.position = self.last.position
        return rows

    def ids(self, *query, **keys):
        return sorted(row["report_id"] or "" for row in self.pull(*query, **keys))


@pytest.fixture(scope="module")
def mariadb_url(tmp_path_factory):
    with mariadb_server(tmp_path_factory.mktemp("mariadb")) as url:
        yield url


@pytest.fixture(scope="module")
def postgres_url():
    with postgres_server() as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'ris.db'}"


def opened(url, monkeypatch):
    monkeypatch.setenv("RIS_URL", url)
    ris = Ris(url)
    ris.create()
    return ris


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=slow), pytest.param("mariadb", marks=slow)])
def ris(request, monkeypatch):
    return opened(request.getfixturevalue(f"{request.param}_url"), monkeypatch)


@pytest.fixture
def sqlite(sqlite_url, monkeypatch):
    return opened(sqlite_url, monkeypatch)


def test_late_missing_and_future_values(ris):
    for accession, changed in (("old", "2026-01-01"), ("new", "2026-01-10"), ("future", "2099-01-01"), ("none", None)):
        ris.add(accession, changed and f"{changed} 12:00:00")
    assert ris.ids() == ["future", "new", "none", "old"]
    assert ris.ids() == []
    ris.add("late", "2026-01-09 12:00:00")
    ris.add("too late", "2026-01-05 12:00:00")
    ris.add("next", "2026-01-11 08:00:00")
    ris.execute("update results set report_text = 'Now a nodule.' where accession = 'none'")
    ris.execute("update results set changed = '2026-01-11 07:00:00' where accession = 'new'")  # only touched
    assert ris.ids() == ["late", "next", "none"]
    assert ris.ids() == []
    assert "too late" in ris.ids(look_back_hours=24 * 7)


def test_a_future_time_does_not_make_a_version_last_for_ever(ris):
    ris.create(f"updated_time {ris.time}")
    ris.add("1", "2099-01-01 00:00:00", column="updated_time")
    assert [row["updated_time"] for row in ris.pull(changed_column="Updated Time")] == [None]


@pytest.mark.parametrize(
    "values",
    [
        ("2026-01-02T08:00:00", "2026-01-10T01:00:00+13:00", "2026-01-08 23:00:00-11:00", "9999-12-31"),
        ("20260102080000", "20260110120000", "202601091200", "99991231"),
    ],
)
def test_times_as_text(ris, values):
    old, new, late, future = values
    ris.create("changed varchar(40)")
    for accession, changed in (("old", old), ("new", new), ("future", future)):
        ris.add(accession, changed)
    assert len(ris.ids()) == 3
    for accession, changed in (("late", late), ("blank", ""), ("too late", old)):
        ris.add(accession, changed)
    assert ris.ids() == ["blank", "late"]


def test_text_that_does_not_sort_is_refused(sqlite):
    sqlite.add("1", "31/01/2026")
    with pytest.raises(UnreadableFile, match="cast it in the query"):
        sqlite.pull()


def test_a_counter_with_a_gap_a_stray_value_and_a_restore(ris, monkeypatch):
    monkeypatch.setattr(marks, "COUNTER_LOOK_BACK_ROWS", 12)
    ris.create("changed bigint")
    for number in (*range(1, 25), 26, 99_999_999_999):
        ris.add(str(number), number)
    assert len(ris.ids()) == 26
    assert ris.position.mark == "number 15"
    ris.add("25", 25)
    ris.add("27", 27)
    assert ris.ids() == ["25", "27"]
    ris.execute("delete from results where changed > 3")
    assert ris.ids() == []
    ris.add("4", 4)
    assert "4" in ris.ids()


@given(st.lists(st.lists(st.none() | st.datetimes(timezones=st.none() | st.just(UTC)), max_size=5), max_size=5))
def test_a_mark_is_never_ahead_of_its_rows_or_of_the_clock(nights):
    for is_zoned in (False, True):
        mark, so_far = "", [marks.EARLIEST]
        for night in nights:
            values = [value for value in night if not value or bool(value.tzinfo) == is_zoned]
            so_far += [value.replace(tzinfo=None) for value in values if value]
            (next_mark := marks.NextMark(mark)).add(values)
            if mark := next_mark.mark():
                assert marks.lower_bound(mark, timedelta()).replace(tzinfo=None) <= min(max(so_far), next_mark.now)


@pytest.mark.parametrize(
    "query",
    [
        "select * from results;",
        "select * from results ; -- all of them; really\n",
        "/* ours */ select * from results -- no order",
        "select * from results order by mrn desc;\n",
        "with ours as (select * from results) select * from ours order by 1",
        "select * from results where report_text like '%at 10:30 :since%' and mrn != '%s;' and mrn != '?'",
        'select accession, report_text, changed as "Changed" from results',
    ],
)
def test_queries_as_people_write_them(ris, query):
    ris.add("1", "2026-01-10 12:00:00", "Called at 10:30 :since then well.")
    assert ris.ids(query) == ["1"]
    ris.add("2", "2026-01-11 12:00:00", "Seen at 10:30 :since then well.")
    assert ris.ids(query) == ["2"]


def test_sql_server_gets_with_outside_the_brackets_and_order_by_with_offset():
    query = "WITH a AS (SELECT TOP 5 * FROM r ORDER BY x) SELECT * FROM a ORDER  BY y;"
    assert database.as_subquery(query, "mssql") == (
        "WITH a AS (SELECT TOP 5 * FROM r ORDER BY x) ",
        "(\nSELECT * FROM a ORDER  BY y offset 0 rows\n)",
    )


def test_a_changed_query_column_or_mapping_reads_everything_again(ris):
    ris.add("old", "2025-01-01 12:00:00")
    ris.add("new", "2026-01-10 12:00:00")
    ris.pull()
    assert ris.ids("select *\n  from results", timeout_seconds=5) == []
    for change in ({"query": "select * from results where 2 > 1"}, {"date_order": "dmy"}, {}):
        assert ris.ids(**change) == ["new", "old"]
    ris.execute("alter table results add impression text")
    assert ris.ids() == ["new", "old"]


def test_text_dates_are_settled_by_the_whole_pull(ris, monkeypatch):
    monkeypatch.setattr(database, "ROWS_AT_ONCE", 1)
    ris.create(f"changed {ris.time}, exam_date varchar(10)")
    ris.add("1", "2026-01-10 12:00:00", exam_date="03/01/2026")
    ris.add("2", "2026-01-10 12:00:00", exam_date="25/01/2026")
    assert sorted(row["report_time"].day for row in ris.pull()) == [3, 25]
    assert ris.pull() == []


def test_a_report_of_several_rows_is_pulled_whole(ris, monkeypatch):
    monkeypatch.setattr(database, "ROWS_AT_ONCE", 2)
    ris.create(f"updated_time {ris.time}, line integer")

    def add(accession, line, text, day, status="final"):
        ris.add(accession, f"2026-01-{day:02} 12:00:00", text, "updated_time", line=line, status=status)

    def texts():
        rows = ris.pull(changed_column="updated_time")
        return sorted((row["report_id"] or "", row["status"], row["text"], row["reason"]) for row in rows)

    for line, text in ((3, "Three."), (1, "One."), (2, "Two.")):
        add("A", line, text, line)
    add("B", 1, "Other.", 10)
    add(None, 1, "Stray.", 10)
    assert texts() == [
        ("", "final", "Stray.", "report_id is empty"),
        ("A", "final", "One.\nTwo.\nThree.", None),
        ("B", "final", "Other.", None),
    ]
    assert texts() == []
    change = "report_text = 'A mass.', status = 'corrected', updated_time = '2026-01-11 09:00:00'"
    ris.execute(f"update results set {change} where accession = 'A' and line = 1")
    assert texts() == [("A", "corrected", "A mass.\nTwo.\nThree.", None)]
    add("A", 4, "Called.", 12, "addendum")
    add("B", 1, "Other, again.", 12)  # a table may keep earlier versions
    assert [row[:3] for row in texts()] == [
        ("A", "addendum", "Called."),
        ("A", "corrected", "A mass.\nTwo.\nThree."),
        ("B", "final", "Other, again."),
        ("B", "final", "Other."),
    ]
    delete = "update results set status = 'deleted', updated_time = '2026-01-13 09:00:00' where accession = 'A'"
    ris.execute(f"{delete} and line = 2")
    assert [row[1:3] for row in texts()] == [("addendum", "Called."), ("corrected", "A mass.\nThree.")]
    ris.execute(delete)
    assert [row[:2] for row in texts()] == [("A", "withdrawn")]


@slow
def test_types_of_postgres(postgres_url, monkeypatch):
    monkeypatch.setattr(database, "ROWS_AT_ONCE", 1)
    ris, patient = opened(postgres_url, monkeypatch), uuid.uuid4()
    ris.execute(
        "create table typed (report_id numeric(24, 2), mrn uuid, body bytea, exam_date date, age float, extra jsonb,"
        " department bytea, changed timestamptz)"
    )
    ris.execute("insert into typed values (1e3, null, 'Clear.', null, null, null, null, '2026-01-10 12:00+09')")
    query = "select *, changed::date as day from typed"
    assert [(row["report_id"], row["text"]) for row in ris.pull(query)] == [("1000", "Clear.")]
    assert ris.position.mark == "zoned 2026-01-10T03:00:00"
    ris.execute(
        "insert into typed values (12345678901234567890, :mrn, :body, '2026-01-09', 61, '[1]', :unit, :changed)",
        {
            "mrn": patient,
            "body": "Förtätning i höger lunga.".encode(),
            "unit": b"\xff\x01",
            "changed": "2026-01-08 22:00-05",
        },
    )
    [row] = ris.pull(query)
    assert [row[name] for name in ("report_id", "patient_id", "text", "report_time", "age_years", "department")] == [
        *("12345678901234567890", str(patient), "Förtätning i höger lunga.", datetime(2026, 1, 9), 61, "ff01")
    ]
    assert (len(ris.pull(query, "day")), ris.pull(query, "day")) == (2, [])


@slow
def test_postgres_streams_only_reads_and_sees_a_late_commit(postgres_url, monkeypatch):
    ris = opened(postgres_url, monkeypatch)
    endless = "select n as report_id, 'Clear.' as text, n as changed from (select generate_series(1, 1e12) as n) as s"
    rows = QueryPull(Source(database_env="RIS_URL", query=endless, changed_column="changed"), Position()).read()
    assert next(rows).columns["report_id"][:2] == ["1", "2"]
    rows.close()
    with ris.engine.begin() as slow_writer:
        slow_writer.execute(sa.text("insert into results values ('late', 'P', 'Clear.', null, '2026-01-10 11:00')"))
        ris.add("prompt", "2026-01-10 12:00:00")
        assert ris.ids() == ["prompt"]
    assert ris.ids() == ["late"]
    ris.execute("create sequence numbers")
    with pytest.raises(UnreadableFile, match="may only read"):
        ris.pull("select *, nextval('numbers') from results")
    with pytest.raises(UnreadableFile, match="no answer within"):
        ris.pull("select *, pg_sleep(30) from results", timeout_seconds=1)
    with pytest.raises(UnreadableFile, match="InvalidTextRepresentation") as refusal:
        ris.pull("select *, report_text::int as n from results")
    assert "disease" not in str(refusal.value) and "Clear" not in str(refusal.value)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select * from nowhere", "names a table that is not there"),
        ("select nothing_here from results", "names a column that is not there"),
        ("select accession, report_text from results", "no column 'changed'"),
        ("select accession, changed from results", "no column was recognised as text"),
        ("delete from results", "not one SELECT"),
        ("select * from results; delete from results", "not one SELECT"),
    ],
)
def test_a_wrong_query_says_why_and_changes_nothing(ris, query, message):
    ris.add("1", "2026-01-10 12:00:00")
    with pytest.raises(UnreadableFile, match=message):
        ris.pull(query)
    assert ris.ids() == ["1"]


def test_a_server_that_is_down_or_silent_and_a_wrong_url(sqlite, monkeypatch, tmp_path, capfd, caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        problems = {
            f"postgres://me:Zebulon@127.0.0.1:{free_port()}/ris": "cannot be reached",
            f"mysql+pymysql://me:Zebulon@127.0.0.1:{silent.getsockname()[1]}/ris": "no answer within",
            f"sqlite:///{tmp_path}/Zebulon.db": "no such database file",
            "Zebulon": "not of the form",
            "zebulon://": "no kind of database",
            "": "RIS_URL, which should hold",
        }
        for url, message in problems.items():
            monkeypatch.setenv("RIS_URL", url)
            with pytest.raises(UnreadableFile, match=message) as refusal:
                sqlite.pull(timeout_seconds=1 if "answer" in message else 60)
            assert "zebulon" not in f"{refusal.value} {capfd.readouterr()} {caplog.text}".lower()
    assert not (tmp_path / "Zebulon.db").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"query": "select 1"}, "needs query, changed_column"),
        ({"database_env": "postgresql://me:Zebulon@host/ris"}, "name of an environment variable"),
        ({"folder": "sftp://me:Zebulon@host/out"}, "no password"),
        ({"folder": "az://box/out?sig=Zebulon"}, "no password"),
        ({"folder": "https://example.org/Zebulon"}, "write it as s3://"),
        ({"folder": "s3://box", "options.secret": "Zebulon"}, "'secret' is a credential"),
        ({"folder": "s3://box", "options.client_kwargs.aws_access_key_id": "Zebulon"}, "is a credential"),
    ],
)
def test_the_settings_hold_no_credential(tmp_path, keys, message):
    path = tmp_path / "radevents.toml"
    path.write_text("[sources.ris]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    with pytest.raises(UsageError, match=message) as refusal:
        read_settings(path)
    assert "Zebulon" not in str(refusal.value)


@slow
def test_nights(site, sqlite, sqlite_url, monkeypatch, capsys):
    def night():
        code = site.run()
        return code, *site.sql("select files, rows_loaded, rows_rejected from runs order by started_at")[-1]

    site.configure(SETTINGS)
    for accession in ("1", "2", "forgotten"):
        sqlite.add(accession, "2026-01-10 12:00:00")
    sqlite.add("empty", "2026-01-10 12:00:00", "")
    assert site.run("--dry-run") == 0
    assert "ris (query)" in capsys.readouterr().out and not (site.home / "private").exists()
    assert night() == (0, 1, 3, 1)
    assert night() == (0, 0, 0, 0)

    # The source is down, and the inbox goes on.
    monkeypatch.setenv("RIS_URL", f"postgresql://me:Zebulon@127.0.0.1:{free_port()}/ris")
    site.write("home/inbox/east/a.csv", [{"report_id": "E1", "text": "No fracture."}])
    assert night() == (1, 2, 1, 0)
    assert site.command("status") == 0
    said = capsys.readouterr()
    assert "ris (query)" in said.out and "cannot be reached" in said.err and "Zebulon" not in str(said)
    assert site.sql('select source_file from rejects where "row" is null') == [("ris (query)",)]
    monkeypatch.setenv("RIS_URL", sqlite_url)
    assert site.command("forget", "--institution", "ris", "--patient", "Pforgotten") == 0

    # The gate refuses a pull, twice. Once the rows are mended, none is missing, though the newest are weeks later.
    for number in range(30):
        sqlite.add(f"G{number}", "2026-02-01 12:00:00", f"FÃ¶rtÃ¤tning {number} mm.")
    sqlite.add("good", "2026-01-11 12:00:00")
    sqlite.add("empty too", "2026-01-11 12:00:00", "")
    assert night()[0] == night()[0] == 1
    assert site.sql('select count("row"), count(*) from rejects') == [(2, 3)]
    sqlite.execute("update results set report_text = 'A nodule.' where accession like 'G_%' and accession != 'good'")
    sqlite.execute("update results set changed = '2026-02-01 12:00:00', status = 'F' where accession = 'forgotten'")
    assert night() == (0, 1, 31, 2)
    assert site.sql("select reason, count(*) from rejects group by 1 order by 1") == [
        ("text is empty", 2),
        ("the patient was forgotten", 1),
    ]
    assert not [path for path in site.home.rglob("*.json") if "Zebulon" in path.read_text()]

    # A mended query reads all rows again, and its rejects replace the earlier ones, also under --replay.
    site.configure(SETTINGS.replace("from results", "from results where accession != 'empty'"))
    assert site.run("--replay") == 0
    assert site.sql("select count(*) from rejects") == [(2,)]
    assert site.sql("select count(*), count(distinct report_key) from report_versions") == [(34, 34)]


@slow
def test_rows_that_change_back_and_a_night_of_only_bad_rows(site, sqlite, capsys):
    site.configure(SETTINGS)
    sqlite.create("changed timestamp, sex text")
    for accession in ("1", "2"):
        sqlite.add(accession, "2026-01-10 12:00:00")
    for status, reports, sex in (("final", 2, "M"), ("deleted", 1, "F"), ("final", 2, "M")):
        sqlite.execute(f"update results set status = '{status}' where accession = '1'")
        sqlite.execute(f"update results set sex = '{sex}' where accession = '2'")
        assert site.run() == 0
        assert site.sql("select count(*), max(sex) from reports") == [(reports, sex)]
    sqlite.add("X77", "2026-01-10 13:00:00", "")
    assert site.run() == 1
    assert "X77" not in str(capsys.readouterr())
    assert site.command("status", "--rejected-ids") == 0
    assert " X77 " in capsys.readouterr().out
    sqlite.add("booked", "2026-01-10 14:00:00", "", status="scheduled")
    assert site.run() == 0
    assert site.sql("select rows_read, rows_rejected from runs order by started_at")[-1] == (1, 1)


@slow
@pytest.mark.parametrize(("zone", "hour"), [('time_zone = "Europe/Stockholm"', "2025-10-26 02"), ("", "2025-11-02 01")])
def test_an_edit_after_the_clocks_have_gone_back_counts(site, sqlite, zone, hour):
    site.configure(f"{zone}\n" + SETTINGS.replace('"changed"', '"updated_time"'))
    sqlite.create("updated_time timestamp")
    for accession in ("corrected", "final", "deleted"):
        sqlite.add(accession, f"{hour}:50:00", "Left.", "updated_time")
    assert site.run() == 0
    sqlite.execute(f"update results set report_text = 'Right.', status = accession, updated_time = '{hour}:10:00'")
    assert site.run() == 0
    assert site.sql("select report_id, text from reports order by 1") == [("corrected", "Right."), ("final", "Right.")]


@slow
def test_a_reject_goes_when_its_report_is_pulled_again(site, sqlite, capsys):
    def rejected():
        capsys.readouterr()
        assert site.command("status", "--rejected-ids") == 0
        return sorted(set(capsys.readouterr().out.split()) & {"A", "B", "C"}), site.sql("select count(*) from rejects")

    site.configure(SETTINGS)
    for accession in "AB":
        sqlite.add(accession, "2026-01-10 12:00:00", "")
    assert (site.run(), rejected()) == (1, (["A", "B"], [(3,)]))  # the third says that no row was usable
    sqlite.execute("update results set report_text = 'Mended.' where accession = 'A'")
    sqlite.execute("update results set status = 'odd' where accession = 'B'")
    sqlite.add("C", "2026-01-10 12:00:00", "")
    assert (site.run(), rejected()) == (0, (["B", "C"], [(2,)]))
    sqlite.execute("update results set report_text = 'Mended.', status = null where accession = 'B'")
    assert (site.run("--replay"), rejected()) == (0, (["C"], [(1,)]))


@pytest.mark.parametrize(
    ("zone", "written", "hour"),
    [
        ("Europe/Stockholm", "2025-10-26 02:10", datetime(2025, 10, 26, 0)),
        ("Europe/Stockholm", "2025-10-26 02:10+01:00", None),
        ("Europe/Stockholm", "2025-10-26 01:10", None),
        ("Europe/Stockholm", "2025-03-30 02:10", None),
        ("Australia/Adelaide", "2025-04-06 02:40", datetime(2025, 4, 5, 15, 30)),
        (None, "2025-10-26 01:10", datetime(2025, 10, 26, 1)),
        (None, "2025-10-25 01:10", None),
    ],
)
def test_which_times_may_be_of_either_of_two_hours(zone, written, hour):
    assert repeated_hour(datetime.fromisoformat(written), Source(time_zone=zone)) == hour


def test_a_corrected_birth_date_makes_a_new_version(sqlite):
    sqlite.create("changed timestamp, exam_date text, birth_date text")
    sqlite.add("1", "2026-01-10 12:00:00", exam_date="2026-01-09", birth_date="2005-03-01")
    [before] = sqlite.pull()
    sqlite.execute("update results set birth_date = '1950-03-01'")
    [after] = sqlite.pull()
    assert (after["age_years"], after["version_key"] == before["version_key"]) == (75, False)


STALLING = """
    select * from results
    where case when accession = '25' and exists (select from stall) then pg_sleep(60)::text else '' end = ''
"""
IS_STALLED = "pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
SMALL_BATCHES = """
import sys
from radevents.cli import main
from radevents.ingest.remote import database
database.ROWS_AT_ONCE = 10
main(sys.argv[1:])
"""


@slow
def test_a_pull_that_is_killed_halfway_or_not_published_loses_no_row(tmp_path, postgres_url, monkeypatch):
    ris, calm, killed = opened(postgres_url, monkeypatch), Site(tmp_path), Site(tmp_path / "killed")
    killed.folder.mkdir()
    for site in (calm, killed):
        site.configure(SETTINGS.replace('"select * from results"', json.dumps(STALLING)))
    ris.execute("create table stall as select 1")
    for number in range(40):  # days apart, so that a mark that had moved would lose rows
        ris.add(str(number), datetime(2026, 1, 1) + timedelta(days=number), f"A {number + 1} mm nodule. Recommend CT.")
    with subprocess.Popen([sys.executable, "-c", SMALL_BATCHES, "run", "--home", killed.home]) as run:
        while not any(killed.home.glob("private/runs/*/arrivals/*")) or not ris.count(IS_STALLED):
            assert run.poll() is None
            time.sleep(0.1)
        run.kill()
    ris.execute(f"select pg_terminate_backend(pid) from {IS_STALLED}")
    ris.execute("delete from stall")
    with monkeypatch.context() as patch:
        patch.setattr("radevents.pipeline.train.execute", lambda run: 1 / 0)
        assert killed.run() == 1
    assert killed.run() == calm.run() == 0
    assert killed.sql("select count(*) from reports") == [(40,)]
    assert killed.tables() == calm.tables()


UNDER_AIRFLOW = """
from airflow.dag_processing.dagbag import DagBag
from airflow.utils.db import initdb

initdb()
run = DagBag().dags["radevents_nightly"].test()
print("FAILED", [task.task_id for task in run.get_task_instances() if task.state == "failed"])
"""


@slow
def test_airflow_connections(site, postgres_url, monkeypatch):
    opened(postgres_url, monkeypatch).add("1", "2026-01-10 12:00:00", "Zebulon has a nodule.")
    source = SETTINGS.replace('database_env = "RIS_URL"', 'connection_id = "ris"')
    site.configure("".join(source.replace("ris", name) for name in ("ris", "down", "unknown")))
    keys = {"fernet": "", "api": "a" * 32, "jwt": "j" * 64}
    environment = airflow_environment(Home(site.home), site.folder / "airflow", free_port(), keys)
    url = sa.make_url(postgres_url).set(drivername="postgres")
    for name, one in (("RIS", url), ("DOWN", url.set(port=free_port(), password="Zebulon"))):
        environment[f"AIRFLOW_CONN_{name}"] = one.render_as_string(hide_password=False)
    done = subprocess.run([sys.executable, "-c", UNDER_AIRFLOW], env=environment, capture_output=True, text=True)
    assert "FAILED ['report_input_set_aside']" in done.stdout, done.stdout[-3000:] + done.stderr[-3000:]
    assert site.sql("select institution, report_id from reports") == [("ris", "1")]
    [down, unknown] = site.sql("select reason from rejects order by source_file")
    assert "cannot be reached" in down[0] and "no connection 'unknown'" in unknown[0]
    kept = (path.read_bytes() for path in (site.folder / "airflow").rglob("*") if path.is_file())  # XCom among them
    assert not any(b"Zebulon" in content for content in (*kept, (done.stdout + done.stderr).encode()))
