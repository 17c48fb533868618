"""Time the reading of generated reports from CSV and HL7: python benchmarks/ingest.py [--reports 100000]"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from radevents.ingest.forgotten import Forgotten
from radevents.pipeline.arrivals import store_arrivals
from radevents.pipeline.deliveries import Delivery
from radevents.settings import Settings


def write_extracts(corpus: Path) -> list[Path]:
    table, messages, file = corpus.with_suffix(".csv"), corpus.with_suffix(".hl7"), pq.ParquetFile(corpus)
    with (
        table.open("w", newline="", encoding="utf-8") as rows,
        messages.open("w", newline="", encoding="utf-8") as feed,
    ):
        writer = csv.DictWriter(rows, file.schema_arrow.names)
        writer.writeheader()
        for batch in file.iter_batches(1000):
            writer.writerows(reports := batch.to_pylist())
            feed.writelines(f"{segment}\r" for report in reports for segment in segments(report))
    return [table, messages]


def segments(report: dict[str, Any]) -> Iterable[str]:
    """With an OBX for each sentence."""
    moment = f"{report['report_time']:%Y%m%d%H%M%S}"
    yield f"MSH|^~\\&|RIS|H|||{moment}||ORU^R01|1|P|2.5||||||UNICODE UTF-8"
    yield f"PID|||{report['patient_id']}^^^H^MR||Doe^Jo"
    yield f"PV1||{report['setting'][0]}"
    yield f"OBR|1||{report['report_id']}|1^{report['exam']}|||{moment}{'|' * 17}{report['modality']}|F"
    for number, line in enumerate(report["text"].replace(". ", ".\n").split("\n"), 1):
        yield f"OBX|{number}|TX|||{line}||||||F"


def measure(path: Path) -> None:
    """From the file to Parquet under the contract, which is the nightly job's ingest step."""
    with tempfile.TemporaryDirectory() as scratch:
        started, target = time.process_time(), Path(scratch) / "arrivals.parquet"
        read = store_arrivals(Delivery(0, [str(path)], path.name, "a"), Settings(), target, Forgotten())
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        accepted = pq.read_table(target, columns=["reason"])["reason"].null_count
    figures = {"cpu_seconds": round(seconds, 1), "per_second": round(read.rows / seconds), "peak_mb": peak >> 10}
    print(json.dumps({"format": path.suffix[1:], "accepted": accepted, **figures}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=100_000)
    parser.add_argument("--file", type=Path, help="time this extract instead")
    options = parser.parse_args()
    if options.file:
        measure(options.file)
        return
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch) / "reports.parquet"
        subprocess.run(
            [sys.executable, Path(__file__).with_name("corpus.py"), corpus, str(options.reports)], check=True
        )
        for path in write_extracts(corpus):  # each in a process of its own, so that the peak is its own
            subprocess.run([sys.executable, __file__, "--file", path], check=True)


if __name__ == "__main__":
    main()
