"""Time a copy to Postgres: BI_URL=postgresql://... python benchmarks/postgres_copy.py HOME [TABLE...]

HOME is a home such as `benchmarks/night.py --keep` leaves. The first call loads its tables into the schema `benchmark`.
Add a night to the home, and the next call times that night's copy. The server's processor time is shown if it is local.
"""

import argparse
import json
import os
import threading
import time
from contextlib import suppress

import psutil
import psycopg

from radevents.lake.home import Home
from radevents.outputs.postgres import copy_to_postgres
from radevents.settings import Postgres

FOR_DASHBOARDS = [
    *("reports", "report_findings", "recommendations", "follow_ups", "critical_findings", "guideline_checks"),
    *("adherence", "modality_stats", "runs"),
]
BACKEND = "select pid from pg_stat_activity where application_name = 'radevents'"


def watch_server(figures: dict[str, float]) -> None:
    with psycopg.connect(os.environ["BI_URL"], autocommit=True) as database, suppress(psutil.Error):
        while not (backends := database.execute(BACKEND).fetchall()):
            time.sleep(0.05)
        while (backend := psutil.Process(backends[0][0])).name() == "postgres":
            figures["server_cpu_seconds"] = round(sum(backend.cpu_times()[:2]), 2)
            time.sleep(0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Home.at)
    parser.add_argument("tables", nargs="*", default=FOR_DASHBOARDS)
    parser.add_argument("--schema", default="benchmark")
    options = parser.parse_args()
    settings = Postgres(tables=options.tables, database_env="BI_URL", schema_name=options.schema)
    figures: dict[str, float] = {}
    threading.Thread(target=watch_server, args=[figures], daemon=True).start()
    started, processor = time.perf_counter(), time.process_time()
    copied = copy_to_postgres(options.home, settings)
    figures["seconds"] = round(time.perf_counter() - started, 2)
    figures["cpu_seconds"] = round(time.process_time() - processor, 2)
    print(json.dumps({**figures, "added_and_removed": {t.layout.name: [t.added, t.removed] for t in copied}}))


if __name__ == "__main__":
    main()
