"""radevents airflow

`airflow standalone` would open log servers on every interface, so the three services are started one by one.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from argparse import Namespace
from base64 import urlsafe_b64encode
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

from radevents.bundled import DAGS
from radevents.errors import RadeventsError, UsageError
from radevents.lake.home import Home
from radevents.lake.warehouse import create_home
from radevents.settings import read_settings

HOST = "127.0.0.1"
SERVICES = (["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"])


def main(options: Namespace) -> int:
    """Start Airflow's services on loopback, and run until one ends or the user stops them."""
    home = Home.at(options.home)
    read_settings(home.settings)
    create_home(home)
    folder = home.private / "airflow"
    folder.mkdir(exist_ok=True)
    if is_listening(options.port):
        raise UsageError(f"port {options.port} is in use: choose another with --port")
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            stack.enter_context(FileLock(folder / "airflow.lock", timeout=0))
        except TimeoutError:
            raise UsageError(f"Airflow is running already for {home.root}") from None
        keys = _secrets(folder)
        environment = airflow_environment(home, folder, options.port, keys)

        def start(arguments: list[str]) -> subprocess.Popen[bytes]:
            log = stack.enter_context((folder / f"{arguments[0]}.log").open("wb"))
            command = [sys.executable, "-m", "airflow", *arguments]
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
            stack.callback(stop_service, process)
            return process

        print("Starting Airflow", file=sys.stderr, flush=True)
        if start(["db", "migrate"]).wait():
            raise RadeventsError(f"Airflow's database could not be set up: see {folder / 'db.log'}")
        processes, is_announced = {service[0]: start(service) for service in SERVICES}, False
        while not (ended := [name for name, process in processes.items() if process.poll() is not None]):
            if not is_announced and (is_announced := is_listening(options.port)):
                print(f"Airflow is at http://{HOST}:{options.port}\nUser: admin\nPassword: {keys['password']}")
                print(f"The DAG radevents_nightly reads {home.inbox}. Stop with Ctrl-C.", flush=True)
            time.sleep(0.5)
        raise RadeventsError(f"Airflow's {ended[0]} stopped: see {folder / ended[0]}.log")
    return 0


def airflow_environment(home: Home, folder: Path, port: int, keys: dict[str, str]) -> dict[str, str]:
    """Settings of another Airflow on this machine are left out, so that its database is never touched."""
    settings = {
        "CORE__DAGS_FOLDER": DAGS,
        "CORE__LOAD_EXAMPLES": False,
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
        "CORE__PARALLELISM": min(os.cpu_count() or 1, 4),
        "CORE__FERNET_KEY": keys["fernet"],
        "CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": folder / "passwords.json",
        "CORE__EXECUTION_API_SERVER_URL": f"http://{HOST}:{port}/execution/",
        "API__HOST": HOST,
        "API__PORT": port,
        "API__BASE_URL": f"http://{HOST}:{port}",
        "API__SECRET_KEY": keys["api"],
        "API_AUTH__JWT_SECRET": keys["jwt"],
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    return {
        **inherited,
        **{f"AIRFLOW__{name}": str(value) for name, value in settings.items()},
        "AIRFLOW_HOME": str(folder),
        "RADEVENTS_HOME": str(home.root),
        "NO_PROXY": HOST,
        "no_proxy": HOST,
    }


def _secrets(folder: Path) -> dict[str, str]:
    path = folder / "secrets.json"
    if not path.exists():
        made = {name: secrets.token_urlsafe(size) for name, size in (("password", 12), ("api", 32), ("jwt", 64))}
        path.write_text(json.dumps({**made, "fernet": urlsafe_b64encode(secrets.token_bytes(32)).decode()}))
    keys = json.loads(path.read_text())
    (folder / "passwords.json").write_text(json.dumps({"admin": keys["password"]}))
    return keys


def is_listening(port: int) -> bool:
    """Whether a server on loopback has the port."""
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def stop_service(process: subprocess.Popen[bytes]) -> None:
    """End a service and all that it started."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
