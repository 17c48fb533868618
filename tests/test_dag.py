"""The whole DAG, run by Airflow."""

import shutil
import subprocess
import sys

import pytest

from radevents.cli.airflow import airflow_environment
from radevents.lake.home import Home

pytestmark = pytest.mark.slow

NIGHTS = """
from pathlib import Path
import os
from airflow.dag_processing.dagbag import DagBag
from airflow.utils.db import initdb

initdb()
dag = DagBag().dags["radevents_nightly"]
first = dag.test()
mapped = [(task.task_id, task.map_index) for task in first.get_task_instances() if task.map_index >= 0]
(Path(os.environ["RADEVENTS_HOME"]) / "inbox" / "Zebulon.hl7").write_text("Zebulon")
second = dag.test()
failed = [task.task_id for task in second.get_task_instances() if task.state == "failed"]
print("RESULT", first.state, len(mapped), second.state, failed)
snapshots = DagBag().dags["radevents_snapshots"]
print("SNAPSHOTS", snapshots.test().state, snapshots.test().state)
"""


def test_the_dag_publishes_the_same_tables_as_the_command(demo, site):
    shutil.copytree(demo.home / "inbox", site.home / "inbox")
    site.configure("shard_reports = 50\n" + (demo.home / "radevents.toml").read_text())
    keys = {"fernet": "", "api": "a" * 32, "jwt": "j" * 64}
    environment = airflow_environment(Home(site.home), site.folder / "airflow", 8080, keys)
    done = subprocess.run([sys.executable, "-c", NIGHTS], env=environment, capture_output=True, text=True)
    assert "RESULT success 5 failed ['report_input_set_aside']" in done.stdout, (
        done.stdout[-3000:] + done.stderr[-3000:]
    )
    assert "SNAPSHOTS success success" in done.stdout
    assert len(list(site.home.glob("snapshots/scheduled-*"))) == 1
    assert site.tables() == demo.tables()
    assert site.sql("select status from runs order by started_at") == [("succeeded",), ("partial",)]
    assert "Zebulon" not in done.stdout + done.stderr
