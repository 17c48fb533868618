"""Time a de-identified snapshot, and measure the memory of all its processes: python benchmarks/snapshot.py"""

import argparse
import json
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from corpus import write_corpus
from night import COMMAND, seconds


def measure(home: Path, name: str) -> dict[str, float]:
    started, peak, processor = time.perf_counter(), 0, {}
    process = psutil.Popen([COMMAND, "snapshot", "create", name, "--home", home])
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_info().rss for one in family))
            processor |= {one.pid: sum(one.cpu_times()[:2]) for one in family}
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit(process.returncode)
    return {
        "seconds": round(time.perf_counter() - started),
        "processor_seconds": round(sum(processor.values())),
        "peak_mb": peak >> 20,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as scratch:
        extract, home = Path(scratch) / "reports.parquet", Path(scratch) / "home"
        write_corpus(extract, parser.parse_args().reports)
        seconds("run", extract, "--home", home)
        print(json.dumps(measure(home, "timed"), indent=1))


if __name__ == "__main__":
    main()
