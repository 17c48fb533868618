"""Run the nightly DAG on Celery, with Postgres, Redis and two workers as local processes, and kill one in mid-shard.

    uv run --extra cluster python cluster/trial.py EXTRACT

Airflow is set up by the command and auth manager of docker-compose.yml, and the run is started after signing in. It
passes when the tables equal those of a run in one process. It needs initdb, postgres and redis-server on the PATH.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx
import psutil
import psycopg2
import yaml
from make_secrets import make_secrets

import radevents
from radevents.cli.airflow import HOST, SERVICES, airflow_environment, is_listening
from radevents.lake.home import Home
from radevents.pipeline.nightly import run_nightly

PATIENCE_SECONDS = 900
ABOUT_RUNS = ("runs", "quality_checks", "rejects")
COMPOSE = yaml.safe_load((Path(__file__).parent.parent / "docker-compose.yml").read_text(encoding="utf-8"))


class Cluster(ExitStack):
    """The processes of the trial, which end with it."""

    def __init__(self, folder: Path, home: Home) -> None:
        super().__init__()
        self.folder, self.keys = folder, make_secrets()
        self.postgres, self.redis, self.api = (free_port() for _ in range(3))
        self.database = f"postgresql://airflow:{self.keys['POSTGRES_PASSWORD']}@{HOST}:{self.postgres}/postgres"
        keys = {"fernet": self.keys["FERNET_KEY"], "api": self.keys["API_SECRET"], "jwt": self.keys["JWT_SECRET"]}
        settings = {
            "CORE__EXECUTOR": "CeleryExecutor",
            "CORE__AUTH_MANAGER": COMPOSE["x-airflow"]["environment"]["AIRFLOW__CORE__AUTH_MANAGER"],
            "DATABASE__SQL_ALCHEMY_CONN": self.database.replace("://", "+psycopg2://"),
            "CELERY__RESULT_BACKEND": "db+" + self.database.replace("://", "+psycopg2://"),
            "CELERY__BROKER_URL": f"redis://:{self.keys['REDIS_PASSWORD']}@{HOST}:{self.redis}/0",
            "CELERY__WORKER_CONCURRENCY": "1",
            "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",
            "SCHEDULER__USE_JOB_SCHEDULE": "false",
        }
        self.environment = airflow_environment(home, folder / "airflow", self.api, keys)
        self.environment |= {f"AIRFLOW__{name}": value for name, value in settings.items()}
        self.environment["ADMIN_PASSWORD"] = self.keys["ADMIN_PASSWORD"]
        self.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def start(self, name: str, *command: object, **how: Any) -> subprocess.Popen[bytes]:
        log = self.enter_context((self.folder / f"{name}.log").open("wb"))
        process = subprocess.Popen([*map(str, command)], env=self.environment, stdout=log, stderr=log, **how)
        self.callback(kill, process)
        return process

    def start_servers(self) -> None:
        data = self.enter_context(tempfile.TemporaryDirectory())
        (password := Path(data) / "password").write_text(self.keys["POSTGRES_PASSWORD"])
        owner: dict[str, Any] = {"cwd": data}
        if os.getuid() == 0:  # which Postgres refuses
            shutil.chown(data, owner.setdefault("user", "nobody"))
        if self.start(
            "initdb", "initdb", "-D", "db", "-U", "airflow", "-A", "scram-sha-256", f"--pwfile={password}", **owner
        ).wait():
            sys.exit(f"initdb failed: see {self.folder}")
        self.start("postgres", "postgres", "-D", "db", "-h", HOST, "-p", self.postgres, "-k", data, **owner)
        (settings := self.folder / "redis.conf").write_text(
            f'bind {HOST}\nport {self.redis}\nsave ""\nrequirepass {self.keys["REDIS_PASSWORD"]}\n'
        )
        self.start("redis", "redis-server", settings)
        until(lambda: is_listening(self.postgres) and is_listening(self.redis))
        if self.start("setup", *(part.replace("$$", "$") for part in COMPOSE["services"]["setup"]["command"])).wait():
            sys.exit(f"Airflow's database could not be set up: see {self.folder}")
        for service in SERVICES:
            self.start(service[0], "airflow", *service)

    def sign_in(self, password: str) -> httpx.Client:
        """Fill in the login form, as a browser does."""
        browser = self.enter_context(httpx.Client(base_url=f"http://{HOST}:{self.api}", timeout=120, trust_env=False))
        form = browser.get("/auth/login/", follow_redirects=True)
        [token] = re.findall(r'name="csrf_token"[^>]* value="([^"]+)"', form.text)[:1]
        browser.post(
            form.url, data={"username": "admin", "password": password, "csrf_token": token}, follow_redirects=True
        )
        return browser

    def query(self, sql: str) -> list[Any]:
        with ExitStack() as stack:
            connection = psycopg2.connect(self.database)
            stack.callback(connection.close)
            (cursor := connection.cursor()).execute(sql)
            return cursor.fetchall()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def until(find: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := find()):
        if time.monotonic() > deadline:
            sys.exit("the cluster took too long")
        time.sleep(0.3)
    return found


def family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    if process.poll() is not None:
        return []
    return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]


def kill(process: subprocess.Popen[bytes]) -> None:
    for member in family(process):
        with suppress(psutil.Error):
            member.kill()
    process.wait()


def tables(home: Home) -> dict[str, Any]:
    with radevents.connect(home.root) as connection:
        names = [
            name for (name,) in connection.execute("select view_name from duckdb_views() where not internal").fetchall()
        ]
        return {
            name: connection.execute(f"select count(*), sum(hash(t)) from {name} t").fetchall()
            for name in names
            if name not in ABOUT_RUNS
        }


def main() -> int:
    folder = Path(tempfile.mkdtemp(prefix="radevents-trial-"))
    alone, shared = Home(folder / "alone"), Home(folder / "shared")
    for home in (alone, shared):
        home.create()
        home.settings.write_text("shard_reports = 5000\nretry_minutes = 0\n")
        shutil.copy2(sys.argv[1], home.inbox)
    run_nightly(alone, day=datetime.now(UTC).date())
    with Cluster(folder, shared) as cluster:
        cluster.start_servers()
        command = "airflow", "celery", "worker", "--skip-serve-logs", "--pid"
        workers = [
            cluster.start(n, *command, folder / f"{n}.pid", "--celery-hostname", f"{n}@localhost")
            for n in ("one", "two")
        ]
        until(
            lambda: (
                is_listening(cluster.api)
                and cluster.query("select 1 from serialized_dag where dag_id = 'radevents_nightly'")
            )
        )
        runs = "/api/v2/dags/radevents_nightly/dagRuns"
        answers = [
            cluster.sign_in(password).post(runs, json={"logical_date": None}).status_code
            for password in ("mistyped", cluster.keys["ADMIN_PASSWORD"])
        ]
        if answers != [401, 200]:
            sys.exit(f"a wrong password and the right one were answered with {answers}: see {folder}")
        print("Airflow refused a wrong password, and started the run after the right one.", flush=True)
        started = time.monotonic()
        running = until(
            lambda: cluster.query(
                "select pid from task_instance where task_id = 'extract' and state = 'running' and pid is not null"
            )
        )
        kill(next(worker for worker in workers if running[0][0] in [member.pid for member in family(worker)]))
        [(state,)] = until(lambda: cluster.query("select state from dag_run where state in ('success', 'failed')"))
        [(tries,)] = cluster.query("select max(try_number) from task_instance where task_id = 'extract'")
    is_equal = tables(alone) == tables(shared)
    print(f"The DAG ended in {state} after {time.monotonic() - started:.0f} s; the killed shard took {tries} tries.")
    print("The tables equal those of one process." if is_equal else "The tables differ.")
    if state != "success" or tries < 2 or not is_equal:
        sys.exit(f"The logs and homes are in {folder}")
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
