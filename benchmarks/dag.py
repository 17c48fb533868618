"""Time nights under `radevents airflow`, with its real scheduler: python benchmarks/dag.py HOME [REPORTS ...]

Each night adds that many generated reports to the home, so use a copy, or one that night.py has kept.
"""

import argparse
import json
import secrets
import subprocess
import time
from collections import Counter
from pathlib import Path

import httpx
from corpus import write_corpus
from night import COMMAND

RUNS = "/api/v2/dags/radevents_nightly/dagRuns"


def time_night(airflow: httpx.Client) -> dict[str, object]:
    """Trigger a run, and return its seconds and those of each of its tasks."""
    started = time.perf_counter()
    run = airflow.post(RUNS, json={"logical_date": None}).raise_for_status().json()
    path = f"{RUNS}/{run['dag_run_id']}"
    while (state := airflow.get(path).json()["state"]) in ("queued", "running"):
        time.sleep(1)
    seconds = round(time.perf_counter() - started)
    tasks: Counter[str] = Counter()
    for task in airflow.get(f"{path}/taskInstances", params={"limit": 100}).json()["task_instances"]:
        tasks[task["task_id"]] += task["duration"] or 0
    return {"state": state, "seconds": seconds, "tasks": {name: round(spent, 1) for name, spent in tasks.most_common()}}


def main() -> None:
    """Print a line of figures for each night."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("nights", type=int, nargs="*", default=[2_000, 2_000, 20_000])
    parser.add_argument("--port", default="8089")
    options = parser.parse_args()
    command = [COMMAND, "airflow", "--home", options.home, "--port", options.port]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address, user, password = (server.stdout.readline().split()[-1] for _ in range(3))
            airflow = httpx.Client(base_url=address, timeout=120, trust_env=False)
            token = airflow.post("/auth/token", json={"username": user, "password": password}).json()["access_token"]
            airflow.headers["Authorization"] = f"Bearer {token}"
            while airflow.get(RUNS).is_error:  # until the DAG has been read
                time.sleep(1)
            for reports in options.nights:
                seed = secrets.randbelow(1_000_000)  # so that the reports are new to the home
                write_corpus(options.home / "inbox" / f"night_{seed}.parquet", reports, seed=seed)
                print(json.dumps({"reports": reports, **time_night(airflow)}), flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
