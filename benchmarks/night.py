"""Time a night of new reports on an empty home, and on top of history: python benchmarks/night.py"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corpus import write_corpus

COMMAND = Path(sys.executable).with_name("radevents")


def seconds(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([COMMAND, *map(str, arguments)], check=True, capture_output=True)
    return round(time.perf_counter() - started, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--history", type=int, default=200_000)
    parser.add_argument("--night", type=int, default=2_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        history, night, warm, empty, full = (Path(scratch) / n for n in ("h.parquet", "n.parquet", "a", "b", "c"))
        write_corpus(history, options.history, seed=1)
        write_corpus(night, options.night, seed=2)
        seconds("run", night, "--home", warm)  # so that the models are cached
        query = "select modality, criticality, count(*) from recommendations group by all"
        timings = {
            "help": seconds("--help"),
            "night_on_empty_home": seconds("run", night, "--home", empty),
            "history": seconds("run", history, "--home", full),
            "night_on_history": seconds("run", night, "--home", full),
            "sql_on_history": seconds("sql", query, "--home", full),
            "largest_process_mb": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024,
        }
    print(json.dumps(timings, indent=1))


if __name__ == "__main__":
    main()
