"""Time a first pull from PostgreSQL, and the next night's: RIS_URL=postgresql://... python benchmarks/pull.py CORPUS

CORPUS is a Parquet file from benchmarks/corpus.py. It is loaded into the table `benchmark_results` of that database,
which is dropped at the end. What is timed is the ingest step: from the query to Parquet under the contract.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psycopg
import pyarrow.csv
import pyarrow.parquet as pq

from radevents.lake.home import Home
from radevents.lake.manifest import write_manifest
from radevents.pipeline import ingest
from radevents.pipeline.pulls import note_pulls
from radevents.pipeline.run import begin

SETTINGS = """
[sources.ris]
database_env = "RIS_URL"
query = "select * from benchmark_results"
changed_column = "updated_time"
"""
COLUMNS = ["report_id", "institution", "patient_id", "report_time", "modality", "exam", "setting", "text"]
TABLE = """
    create unlogged table benchmark_results (
        report_id text, institution text, patient_id text, report_time timestamp, modality text, exam text,
        setting text, text text, updated_time timestamp generated always as (report_time + interval '1 hour') stored
    )
"""
NEXT_NIGHT = f"""
    insert into benchmark_results ({", ".join(COLUMNS)})
    select report_id || '-new', institution, patient_id, (select max(report_time) from benchmark_results),
        modality, exam, setting, text
    from benchmark_results limit 2000
"""


def load(database: psycopg.Connection, corpus: Path) -> None:
    database.execute(TABLE)
    with database.cursor().copy(f"copy benchmark_results ({', '.join(COLUMNS)}) from stdin (format csv)") as copy:
        for batch in pq.ParquetFile(corpus).iter_batches(10_000, columns=COLUMNS):
            pyarrow.csv.write_csv(batch, written := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
            copy.write(written.getvalue())
    database.execute("create index on benchmark_results (updated_time); analyze benchmark_results")


def measure(home: Home) -> None:
    """Pull, and commit the source's position as a published run would."""
    run = begin(home)
    started = time.process_time()
    ingest.execute(run, "ris")
    seconds = time.process_time() - started
    # getrusage would give the parent's peak, which a process inherits.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    draft = run.parent
    note_pulls(run, draft)
    draft.version += 1
    write_manifest(home, draft)
    print(json.dumps({"rows": run.rows_read, "cpu_seconds": round(seconds, 1), "peak_mb": peak >> 10}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--home", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.home:
        measure(Home.at(options.home))
        return
    with psycopg.connect(os.environ["RIS_URL"], autocommit=True) as database, tempfile.TemporaryDirectory() as home:
        Home.at(home).settings.write_text(SETTINGS, encoding="utf-8")
        pull = [sys.executable, __file__, options.corpus, "--home", home]  # a process of its own, for its own peak
        load(database, options.corpus)
        try:
            subprocess.run(pull, check=True)
            database.execute(NEXT_NIGHT)
            subprocess.run(pull, check=True)
        finally:
            database.execute("drop table benchmark_results")


if __name__ == "__main__":
    main()
