"""Bad nights under Airflow's real scheduler and workers, which alone enforce a timeout from outside the task."""

import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import psutil
import psycopg
import pytest

from radevents.bundled import DAGS
from radevents.cli.airflow import SERVICES, airflow_environment, is_listening, stop_service
from radevents.lake.home import Home
from servers import free_port

# Added to the real DAGs' source, this puts faults into two steps.
FAULTS = """
import signal, subprocess, time
from pathlib import Path
from types import SimpleNamespace

from radevents.pipeline import steps

call = steps.Step._call


def faulty(step, function, run, *part):
    context = get_current_context()
    attempt = context["ti"].try_number
    if step.name == "erase" and context["run_id"] == "hangs":
        with Path({children!r}).open("a") as file:
            print(subprocess.Popen(["sleep", "600"]).pid, file=file)
        if attempt == 1:  # as in compiled code, where Python handles no signal
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM, signal.SIGTERM])
            signal.signal(signal.SIGALRM, signal.SIG_IGN), signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(600)
    if step.name == "build_marts":
        import pyarrow as pa
        import radevents
        from radevents.lake.decisions import SCHEMA
        from radevents.pipeline import mart_sources

        if attempt == 1:
            mart_sources.read_criteria = lambda path: SimpleNamespace(limits=dict(other=1))
        keys = radevents.connect(run.home.root).sql("select follow_up_key from follow_ups").to_arrow_table().to_pylist()
        mart_sources.latest_decisions = lambda home: pa.Table.from_pylist(keys * 2, SCHEMA)
    return call(step, function, run, *part)


steps.Step._call = faulty
assert {{task.execution_timeout for task in nightly.tasks}} == {{timedelta(minutes=7)}}
assert {{task.execution_timeout for task in snapshots.tasks}} == {{timedelta(minutes=56)}}
nightly.task_dict["erase"].execution_timeout, nightly.task_dict["erase"].retries = timedelta(seconds=8), 1
nightly.task_dict["build_marts"].retries = 1
"""


def until(find):
    deadline = time.monotonic() + 600
    while not (answer := find()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return answer


@pytest.mark.slow
def test_a_hung_task_blocks_no_later_night_and_dbts_failures_are_named(demo, site, mailbox, postgres_database):
    shutil.copytree(demo.home, site.home)
    site.configure(
        f"""task_timeout_minutes = 7\nretry_minutes = 0\n{(demo.home / "radevents.toml").read_text()}
        [postgres]\nconnection_id = "bi"\ntables = ["runs"]
        [digest]\nsmtp_host = "127.0.0.1"\nsmtp_port = {mailbox.port}
        sender = "r@example.org"\nto = ["{mailbox.address}"]
        """
    )
    folder, port, children = site.folder / "airflow", free_port(), site.folder / "children"
    (folder / "dags").mkdir(parents=True)
    source = "".join((DAGS / name).read_text() for name in ("nightly.py", "snapshots.py"))
    named = re.sub(r"(?m)^radevents_(\w+)\(\)", r"\1 = \g<0>", source)
    (folder / "dags" / "faulty.py").write_text(named + FAULTS.format(children=str(children)))
    environment = airflow_environment(Home(site.home), folder, port, {"fernet": "", "api": "a" * 32, "jwt": "j" * 64})
    environment |= {
        "AIRFLOW__CORE__DAGS_FOLDER": str(folder / "dags"),
        "AIRFLOW__CORE__KILLED_TASK_CLEANUP_TIME": "3",
        "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false",
        "AIRFLOW_CONN_BI": postgres_database.replace("postgresql:", "postgres:"),
    }

    def query(sql):
        with closing(sqlite3.connect(folder / "airflow.db", timeout=60)) as database:
            return database.execute(sql).fetchall()

    def log(run, task, attempt):
        return (folder / f"logs/dag_id=radevents_nightly/run_id={run}/task_id={task}/attempt={attempt}.log").read_text()

    with ExitStack() as stack:

        def airflow(*arguments):
            output = stack.enter_context((folder / f"{arguments[0]}.log").open("wb"))
            how = {"env": environment, "stdout": output, "stderr": output, "start_new_session": True}
            process = subprocess.Popen([sys.executable, "-m", "airflow", *arguments], **how)
            stack.callback(stop_service, process)
            return process

        assert airflow("db", "migrate").wait() == 0
        for service in SERVICES:
            airflow(*service)
        until(lambda: is_listening(port) and query("select 1 from serialized_dag union all select 1 from import_error"))
        assert query("select stacktrace from import_error") == []
        for run in ("hangs", "next"):
            assert airflow("dags", "trigger", "radevents_nightly", "--run-id", run).wait() == 0
        until(lambda: len(query("select 1 from dag_run where state = 'failed'")) == 2)
        started = [int(pid) for pid in children.read_text().split()]
        alive = [p for p in psutil.process_iter(["status"]) if p.pid in started and p.info["status"] != "zombie"]
        for process in alive:
            process.kill()

    assert (len(started), alive) == (2, [])
    assert "did not stop before execution_timeout" in log("hangs", "erase", 1)
    assert "dbt could not run asthma_status" in log("next", "build_marts", 1)
    assert "unique_follow_ups_follow_up_key" in log("next", "build_marts", 2)
    _, (hung,), (broken,) = site.sql("select message from runs order by started_at")
    assert hung == "erase: it did not end within task_timeout_minutes"
    assert "unique_follow_ups_follow_up_key" in broken
    assert ["FAILED" in mail["Subject"] for mail in mailbox.messages()] == [True]
    with psycopg.connect(postgres_database) as postgres:
        assert postgres.execute("select count(*) from radevents.runs where status = 'failed'").fetchall() == [(2,)]
