"""Reports per CPU second of radevents.extract on a CSV extract: python benchmarks/extraction.py FILE"""

import csv
import json
import sys
import time
from pathlib import Path

import pyarrow as pa

import radevents


def main() -> None:
    with Path(sys.argv[1]).open(newline="", encoding="utf-8") as file:
        reports = pa.Table.from_pylist(list(csv.DictReader(file)))
    radevents.extract(["FINDINGS: Small left nodule.\nIMPRESSION: Recommend CT in 6 months."])  # loads the models
    started = time.process_time()
    radevents.extract(reports)
    rate = len(reports) / (time.process_time() - started)
    started = time.perf_counter()
    for number in range(50):
        radevents.extract(reports.slice(number % len(reports), 1))
    print(
        json.dumps(
            {"reports_per_cpu_second": round(rate), "one_report_ms": round(20 * (time.perf_counter() - started), 1)}
        )
    )


if __name__ == "__main__":
    main()
