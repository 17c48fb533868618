"""The copy to a real Postgres."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import duckdb
import psycopg
import pytest

import radevents
from conftest import Site
from radevents.errors import RadeventsError, UsageError
from radevents.lake.decisions import decide
from radevents.lake.home import Home
from radevents.lake.views import published_tables
from radevents.outputs.postgres import copy_to_postgres, rows
from radevents.outputs.postgres.layout import KNOWN, Column, Layout
from radevents.settings import Postgres, read_settings

pytestmark = pytest.mark.slow
OURS = list(published_tables())
FEW = ["reports", "sentences", "follow_ups", "runs"]
TEXTS = [
    "FINDINGS: {size} mm nodule in the right upper lobe.\nIMPRESSION: Recommend chest CT in 3 months.",
    "FINDINGS: The right upper lobe nodule measures {size} mm. No effusion.",
    "FINDINGS: Large left pneumothorax. Bilateral opacities.\nIMPRESSION: Recommend chest radiograph in 2 weeks.",
    "FINDINGS: Solid {size} mm nodule in the left lower lobe.",
    "The lungs are clear. No nodule.",
]
# Each has the word in another place that a column quotes.
QUOTED = (
    "EXAM: Zebulon CT chest\nFINDINGS:\nZebulon: New zebulon nodule in the zebulon lobe, larger than the zebulon study."
    " Large zebulon pneumothorax. Endotracheal tube ends at the zebulon, 2 cm above the carina.\n"
    "IMPRESSION: Recommend zebulon biopsy in 6 months for the zebulon nodule."
    ' Discussed with Dr. Zebulon by phone.\n\\.\n"é,'
)
SITE_MODELS = {
    "renamed.sql": """select report_key, text as body, text as label, [text] as bodies, organ, age_years
        from {{ ref('reports') }}""",
    "kinds.sql": """{{ config(materialized='table') }}
        select * from (values (1.5::decimal(4, 2), 'nan'::double, 2::hugeint, interval 3 day, '' , 'a' || chr(0)),
            (null, 1e-7, null, null, null, 'x')) t("50% off", "Ratio", big, wait, status, kind), range(2)""",
}


class Target:
    """A database, and a home that copies to it."""

    def __init__(self, url, site):
        self.url, self.site, self.home = url, site, Home(site.home)

    def sql(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def copy(self, tables=FEW, take_over=False, **keys):
        settings = Postgres(tables=tables, database_env="BI_URL", **keys)
        copied = copy_to_postgres(self.home, settings, take_over=take_over)
        return {table.layout.name: (table.added, table.removed) for table in copied}

    def columns(self):
        listed = "select table_name::text, array_agg(column_name::text) from information_schema.columns"
        return dict(self.sql(f"{listed} where table_schema = 'radevents' and table_name !~ '^radevents' group by 1"))

    def differences(self, tables=FEW):
        """The tables whose rows are not the warehouse's."""
        columns, differing = self.columns(), []
        with radevents.connect(self.site.home) as warehouse, psycopg.connect(self.url) as postgres:
            for table in tables:
                names = ", ".join(f'"{name}"' for name in columns[table] if name != "_row_hash")
                theirs = postgres.execute(f"select {names} from radevents.{table}").fetchall()
                if Counter(warehouse.execute(f"select {names} from {table}").fetchall()) != Counter(theirs):
                    differing.append(table)
        return differing

    def everything(self):
        return str([self.sql(f"select * from radevents.{table}") for table in self.columns()]).lower()


def configure(site, tables, more=""):
    site.configure(f'{more}\n[postgres]\ndatabase_env = "BI_URL"\nreport_text = true\ntables = {json.dumps(tables)}\n')


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("copied"))
    site.configure('sources.default.keep_columns = ["protocol", "organ"]')
    (site.home / "models").mkdir()
    for name, sql in SITE_MODELS.items():
        (site.home / "models" / name).write_text(sql)
    about = {"patient_name": "Quill, Ada", "report_time": "2026-01-05", "protocol": "Zebulon", "organ": "Zebulon"}
    reports = [
        {"report_id": n, "patient_id": n, "text": t.format(size=9), **about} for n, t in enumerate([QUOTED, *TEXTS])
    ]
    note = {
        **reports[0],
        "report_id": "n",
        "report_type": "note",
        "text": "Zebulon wheezing since May. Zebulon asthma.",
    }
    with zipfile.ZipFile(archive := site.folder / "sent.zip", "w") as members:
        members.writestr("Quill.csv", "a,b\n1,2\n")
    os.utime(archive, (0, 0))
    assert site.run(site.write("Zebulon.csv", [*reports, note, {"report_id": "empty"}]), archive) == 1
    assert "Quill" in str(site.sql("select reason from rejects"))
    return site


@pytest.fixture
def target(loaded, postgres_database, monkeypatch):
    monkeypatch.setenv("BI_URL", postgres_database)
    return Target(postgres_database, loaded)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RADEVENTS_TEST_SEEDS", 1))))
def test_postgres_equals_the_warehouse_after_random_nights(site, postgres_database, monkeypatch, capsys, seed):
    monkeypatch.setenv("BI_URL", postgres_database)
    chance, target, day, sent = random.Random(seed), Target(postgres_database, site), date(2024, 1, 1), {}
    places = "select ctid, xmin::text from radevents.events"

    def report(number, **columns):
        sent[number] = {
            "report_id": number,
            "patient_id": chance.choice(["", *"abcdef"]),
            "modality": chance.choice(["CT", "CT", "CR"]),
            "exam": "chest",
            "report_time": day + timedelta(chance.randrange(-200, 20)),
            "text": chance.choice(TEXTS).format(size=chance.randrange(7, 12)),
            **columns,
        }
        return {**sent[number], "updated_time": day}

    def night():
        nonlocal day
        day += timedelta(chance.randrange(1, 40))
        corrected, moved, withdrawn, added, late = chance.sample(sorted(sent), 5)
        rows = [
            report(corrected, patient_id=sent[corrected]["patient_id"], status="corrected"),
            report(moved, status="corrected"),
            {**sent[withdrawn], "status": "withdrawn", "updated_time": day},
            {**sent[added], "status": "addendum", "text": "Recommend MRI in 1 month.", "updated_time": day},
            {**sent[late], "status": "preliminary", "text": "Late.", "updated_time": date(2020, 1, 1)},
            *(report(len(sent)) for _ in range(4)),
        ]
        return site.run(site.write(f"{day}.csv", rows), "--date", day)

    def merge():
        message = "MSH|^~\\&|RIS|H|||20240101||ADT^A40|1|P|2.5\rPID|1||a\rMRG|b\r"
        (site.folder / "merge.hl7").write_text(message)
        os.utime(site.folder / "merge.hl7", (0, 0))
        decide(
            target.home, *site.sql("select follow_up_key, report_key from follow_ups order by 1")[0], "closed", "r", "A"
        )
        assert site.run(site.folder / "merge.hl7", "--date", day) == 0
        assert site.sql("select count(distinct patient_key) from reports where patient_id in ('a', 'b')") == [(1,)]
        assert site.sql("select count(*) from follow_ups where status = 'closed'") == [(1,)]

    def new_model():
        configure(site, OURS, '[recommendations]\noperating_point = "high_recall"')
        assert night() == 0

    def forget():
        [(key,)] = site.sql("select any_value(patient_key) from reports where patient_id = 'c'")
        assert key in target.everything()
        assert site.command("forget", "--institution", "default", "--patient", "c") == 0
        assert key not in target.everything()

    def outage():
        """Postgres is down for a night, and then comes a week's gap or none. The night after merges two patients."""
        before = set(target.sql(places))
        monkeypatch.setenv("BI_URL", postgres_database + "_gone")
        assert night() == 1
        assert site.sql("select status from runs order by finished_at desc limit 1") == [("succeeded",)]
        capsys.readouterr()
        assert site.command("status", "--format", "json", "--max-age-hours", 1) == 1
        assert "postgres_failed" in json.loads(capsys.readouterr().out)["problems"]
        assert site.command("status") == 0
        assert "failed: there is no such database" in capsys.readouterr().out
        monkeypatch.setenv("BI_URL", postgres_database)
        for path in site.home.glob("private/manifests/*") if seed % 2 else ():
            os.utime(path, (time.time() - 9 * 24 * 3600,) * 2)
        merge()
        assert len(before & set(target.sql(places))) > 0.4 * len(before)

    def ordinary():
        before = set(target.sql(places))
        assert night() == 0
        assert len(before & set(target.sql(places))) > 0.7 * len(before)

    configure(site, OURS)
    first = [report(number, patient_id=patient) for number, patient in enumerate("abcdef" * 6)]
    assert site.run(site.write("first.csv", first), "--date", day) == 0
    events = [new_model, forget, outage, *[ordinary] * (4 if seed else 0)]
    for event in chance.sample(events, len(events)):
        event()
        assert target.differences(OURS) == [], event.__name__


def test_tables_have_comments_keys_and_indexes_and_a_second_copy_sends_nothing(target):
    assert target.copy([*FEW, "report_findings"])["reports"] == (7, 0)
    assert set(target.copy([*FEW, "report_findings"]).values()) == {(0, 0)}
    indexes = str(target.sql("select indexdef from pg_indexes where schemaname = 'radevents'"))
    for index in ("follow_ups_pkey", "(report_key, sentence_no)", "(due_date)", "(report_key, concept, laterality)"):
        assert index in indexes
    comments = "select obj_description('radevents.runs'::regclass), col_description('radevents.runs'::regclass, 1)"
    assert target.sql(comments) == [("One row per run.", "The run.")]
    assert target.sql("select distinct as_of from radevents.radevents_copy") == target.site.sql(
        "select distinct as_of from follow_ups"
    )


def test_text_and_names_go_only_while_they_are_asked_for(target):
    tables = [*OURS, "renamed"]
    target.copy(tables)
    assert not any(word in target.everything() for word in ("zebulon", "quill"))
    target.copy([*tables, "patient_names"], report_text=True)
    assert target.differences([*OURS]) == []
    assert target.sql("select distinct patient_name from radevents.patient_names") == [("Quill, Ada",)]
    target.sql("create view texts as select text from radevents.reports")
    target.sql("create view names as select * from radevents.patient_names")
    target.copy(tables)
    assert not any(word in target.everything() for word in ("zebulon", "quill"))
    assert target.sql("select count(*), count(text), (select count(*) from names) from texts") == [(7, 0, 0)]
    assert "text" not in target.columns()["sentences"]
    target.sql("drop view names")
    target.copy(["reports"], also_columns=["reports.text"])
    assert target.sql("select count(text) from texts") == [(7,)]
    assert list(target.columns()) == ["reports"]
    target.copy([])
    assert target.sql("select count(*) from texts") == [(0,)]


def test_an_id_that_is_a_files_name_goes_only_while_it_is_asked_for(site, postgres_database, monkeypatch):
    monkeypatch.setenv("BI_URL", postgres_database)
    target, tables = Target(postgres_database, site), ["reports", "report_versions", "ids"]
    site.write("home/inbox/south/a.csv", [{"report_id": "S1", "text": "Clear."}])
    (site.home / "inbox/south/Quill, Ada.txt").write_text("No nodule.")
    with zipfile.ZipFile(site.home / "inbox/south/sent.zip", "w") as members:
        members.writestr("Quill, Bo/report.txt", "No mass.")
        members.writestr("b.csv", "report_id,text\nS2,Clear.\n")
    (site.home / "models").mkdir()
    (site.home / "models/ids.sql").write_text("select report_id from {{ ref('reports') }}")
    assert site.run() == 0
    for asked_for, shown in (([], 2), (["reports.report_id"], 4), ([], 2)):
        target.copy(tables, also_columns=asked_for)
        assert target.sql("select count(*), count(report_id) from radevents.reports") == [(4, shown)]
        assert ("quill" in target.everything()) == bool(asked_for)
    assert target.sql("select count(report_id) from radevents.ids") == [(2,)]


def test_a_broken_model_is_emptied_and_holds_back_no_other_table(site, postgres_database, monkeypatch, capsys):
    monkeypatch.setenv("BI_URL", postgres_database)
    target, models = Target(postgres_database, site), site.home / "models"
    configure(site, ["numbers", "deleted", "sound", "reports"])
    models.mkdir()
    for name, column in (("numbers", "report_id::int"), ("deleted", "1"), ("sound", "1")):
        select = f"select patient_id, {column} as n from {{{{ ref('reports') }}}}"
        (models / f"{name}.sql").write_text("{{ config(materialized='view') }} " + select)
    sent = [{"report_id": name, "patient_id": f"P{name}", "text": "Clear."} for name in ("1", "2", "Zebulon")]
    assert site.run(site.write("a.csv", sent[:2])) == 0

    # One view fails on a row, one model is gone, and one has never been built.
    (models / "deleted.sql").unlink()
    (models / "unbuilt.sql").write_text("select nothing from {{ ref('reports') }}")
    configure(site, ["numbers", "deleted", "unbuilt", "sound", "reports"])
    assert site.run(site.write("b.csv", [{**sent[0], "status": "withdrawn"}, sent[2]])) == 1
    assert target.differences(["sound", "reports"]) == []
    assert target.sql("select * from radevents.numbers union all select * from radevents.deleted") == []
    assert site.command("forget", "--institution", "default", "--patient", "P2") == 1
    assert "'p2'" not in target.everything()
    said = capsys.readouterr().err.splitlines()[-1]
    assert all(f"{name}: " in said for name in ("numbers", "deleted", "unbuilt")) and "Zebulon" not in said

    (models / "unbuilt.sql").unlink()
    (models / "numbers.sql").write_text("select patient_id, 1 as n from {{ ref('reports') }}")
    configure(site, ["numbers", "reports"])
    assert site.run() == 0
    assert target.differences(["numbers", "reports"]) == []


def test_what_is_known_of_the_tables_names_real_columns():
    names = {n for table in published_tables().values() for c in table.columns for n in (c, f"{table.name}.{c}")}
    lists = ("never_quoting", "never_quoting_anywhere", "never_copied", "indexed")
    assert {name for key in lists for name in KNOWN[key]} - names == {"patient_names.patient_name"}


@pytest.mark.parametrize(
    ("kind", "values"), [("HUGEINT", "0, -1, null"), ("INTERVAL", "'1 day', '1 month', '1 microsecond'")]
)
def test_values_that_duckdb_hashes_alike_count_as_changed(kind, values):
    layout = Layout("sums", "", (Column("total", kind, "", False),), (), ())
    hashed = layout.hashed_rows(f"select unnest([{values}]) as total")
    assert duckdb.sql(f"select count(distinct _row_hash) from ({hashed})").fetchall() == [(3,)]


def test_a_sites_own_models_keep_their_types_and_equal_rows(target):
    target.copy(["kinds", "renamed"], also_columns=["kinds.kind"])
    assert sorted(target.columns()["renamed"]) == ["_row_hash", "age_years", "report_key"]
    kinds = 'select "50% off"::text, "Ratio"::text, big::int, wait, status, kind from radevents.kinds order by 1'
    assert target.sql(kinds)[1:3] == [
        ("1.50", "NaN", 2, timedelta(3), "", "a\ufffd"),
        (None, "1e-07", None, None, None, "x"),
    ]
    assert target.copy(["kinds", "renamed"], also_columns=["kinds.kind"]) == {"kinds": (0, 0), "renamed": (0, 0)}


@pytest.mark.parametrize(
    "damage",
    [
        "truncate radevents.sentences",
        "truncate radevents.sentences, radevents.reports, radevents.radevents_copy",
        "drop table radevents.radevents_copy; delete from radevents.reports",
        "update radevents.follow_ups set status = 'mine'",
        "drop table radevents.reports",
        "alter table radevents.reports drop column age_years, alter column modality type varchar(9)",
        "drop schema radevents cascade",
    ],
)
def test_a_damaged_target_is_mended(target, damage):
    target.copy()
    columns = target.columns()
    target.sql(damage)
    target.copy()
    assert target.differences() == []
    assert sorted(target.columns()["reports"]) == sorted(columns["reports"])


def test_a_restored_target_catches_up_and_a_copied_home_is_refused(target, tmp_path):
    target.copy()
    dump = subprocess.check_output(["pg_dump", "--clean", target.url])
    target.sql(
        "create view overdue as select status from radevents.follow_ups; grant select on radevents.runs to public"
    )
    moved = Target(target.url, Site(tmp_path))
    shutil.copytree(target.site.home, moved.site.home, ignore=shutil.ignore_patterns("*.sql"))
    assert moved.site.run(moved.site.write("a.csv", [{"report_id": "0", "status": "withdrawn", "text": ""}])) == 0
    with pytest.raises(RadeventsError, match="another home"):
        moved.copy()
    assert target.differences() == []
    moved.copy(take_over=True)
    assert moved.differences() == []
    assert target.sql(
        "select count(*) > 0, has_table_privilege('public', 'radevents.runs', 'select') from overdue"
    ) == [(True, True)]
    with pytest.raises(RadeventsError, match="another home"):
        target.copy()
    subprocess.run(["psql", "-q", target.url], input=b"drop view overdue;" + dump, check=True, capture_output=True)
    assert moved.differences() == FEW
    moved.copy(take_over=True)
    assert moved.differences() == []


def test_other_peoples_tables_are_left_alone(target):
    target.sql("create schema radevents; create table radevents.runs as select 1 as mine")
    with pytest.raises(RadeventsError, match="runs is someone else's"):
        target.copy()
    assert list(target.columns()) == ["runs"]
    target.copy(["reports"])
    target.sql("create table radevents.backup (like radevents.reports including all)")
    target.copy(["sentences"])
    assert sorted(target.columns()) == ["backup", "runs", "sentences"]


def test_two_copies_at_once_take_turns(target):
    with ThreadPoolExecutor() as pool:
        copies = [copy.result()["reports"] for copy in [pool.submit(target.copy), pool.submit(target.copy)]]
    assert sorted(copies) == [(0, 0), (7, 0)]
    assert target.differences() == []


def test_a_killed_copy_shows_nothing_and_a_rerun_gives_the_same_tables(target):
    target.copy()
    whole = target.everything()
    target.sql("delete from radevents.reports; delete from radevents.follow_ups")
    before = target.everything()
    code = f"""if True:
        import sys
        from radevents.lake.home import Home
        from radevents.outputs.postgres import copy_to_postgres
        from radevents.settings import Postgres
        copy_to_postgres(Home.at(sys.argv[1]), Postgres(tables={FEW}, database_env="BI_URL"))
    """
    with psycopg.connect(target.url) as blocker:
        blocker.execute("lock radevents.follow_ups in share mode")  # by then it has sent `reports`
        with subprocess.Popen([sys.executable, "-c", code, target.site.home]) as copy:
            while not target.sql(
                "select 1 from pg_locks where not granted and relation = 'radevents.follow_ups'::regclass"
            ):
                assert copy.poll() is None
                time.sleep(0.1)
            assert target.everything() == before
            copy.send_signal(signal.SIGKILL)
    assert target.everything() == before
    target.copy()
    assert target.differences() == []
    assert sorted(target.everything()) == sorted(whole)


def test_every_wait_has_a_limit(target, monkeypatch):
    target.copy()
    write = rows.Server.write

    def write_to_stopped_server(server, *arguments):
        os.kill(backend := server.connection.info.backend_pid, signal.SIGSTOP)
        try:
            write(server, *arguments)
        finally:
            os.kill(backend, signal.SIGCONT)

    monkeypatch.setattr(rows.Server, "write", write_to_stopped_server)
    with pytest.raises(RadeventsError, match="within timeout_seconds"):
        target.copy(timeout_seconds=2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("BI_URL", f"postgresql://bi@127.0.0.1:{silent.getsockname()[1]}/bi")
        with pytest.raises(RadeventsError, match="did not answer"):
            target.copy(timeout_seconds=2)


def test_errors_quote_no_password_and_no_row(target, monkeypatch, capfd, caplog):
    target.copy(report_text=True)
    target.sql("delete from radevents.sentences; alter table radevents.sentences add check (text !~ 'ebulon')")
    role = f"bi_{os.urandom(4).hex()}"
    target.sql(f"create role {role} login")
    causes = {
        target.url: "a constraint in Postgres refused a row",
        target.url.replace("reader@", f"{role}:Zebulon@"): "the account lacks a right",
        target.url.replace("reader@", "nobody:Zebulon@"): "refused the login",
        target.url + "?password=Zebulon&Zebulon=1": "does not take one of the options",
        "mysql://bi:Zebulon@127.0.0.1/bi": "must start with postgresql://",
        "bi:Zebulon": "not of the form",
        "": "BI_URL, which should hold",
    }
    for url, cause in causes.items():
        monkeypatch.setenv("BI_URL", url)
        with pytest.raises(RadeventsError, match=cause) as error:
            target.copy(report_text=True)
        recorded = (target.site.home / "private/outputs/postgres.json").read_text()
        assert cause in recorded
        assert "ebulon" not in f"{error.getrepr(style='native').reprcrash} {error.value.__context__} {recorded}"
    assert "ebulon" not in f"{capfd.readouterr()} {caplog.text}"


def test_slips_in_the_settings_are_refused_before_anything_is_removed(target, tmp_path):
    target.copy()
    with pytest.raises(UsageError, match="Did you mean 'follow_ups'"):
        target.copy(["followups"])
    with pytest.raises(UsageError, match=r"Did you mean 'reports\.exam'"):
        target.copy(also_columns=["reports.exams"])
    assert target.differences() == []
    for keys, message in {
        "tables = []": "database_env or",
        'tables = []\ndatabase_env = "x://a:Zeb@b"': "not its value",
    }.items():
        (tmp_path / "a.toml").write_text(f"[postgres]\n{keys}")
        with pytest.raises(UsageError, match=message):
            read_settings(tmp_path / "a.toml")
