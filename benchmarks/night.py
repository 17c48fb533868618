"""Time the nightly job on generated reports, through the command: python benchmarks/night.py [--history 745077]"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from corpus import write_corpus

import radevents

COMMAND = Path(sys.executable).with_name("radevents")
DOCS = Path(__file__).parent.parent / "docs"


def measure(name: str, *arguments: object) -> None:
    """Memory is the peak of all of the command's processes together. A step's time is when it began."""
    started, peak, before = time.perf_counter(), 0, sum(os.times()[2:4])
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=log)
        steps: dict[str, int] = {}
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
                )
            for line in Path(f"/dev/fd/{log.fileno()}").read_text().splitlines():
                steps.setdefault(line, round(time.perf_counter() - started))
            time.sleep(min(0.5, 0.01 + (time.perf_counter() - started) / 50))
    if process.returncode:
        sys.exit(f"{name} failed: {list(steps)[-1:]}")
    seconds = round(time.perf_counter() - started, 2)
    figures = {name: seconds, "cpu_seconds": round(sum(os.times()[2:4]) - before, 1), "peak_mb": peak >> 20}
    print(json.dumps({**figures, **({"steps": steps} if seconds > 15 else {})}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--history", type=int, default=200_000)
    parser.add_argument("--night", type=int, default=2_000)
    parser.add_argument("--nights", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder to work in, which is kept")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        history, night, empty, full = (
            (options.keep or Path(scratch)) / n for n in ("h.parquet", "n.parquet", "a", "b")
        )
        write_corpus(history, options.history, seed=0)
        write_corpus(night, options.night, seed=1)
        radevents.extract(["The models are trained now, so that no timing includes it."])
        measure("help", "--help")
        measure("night_on_empty_home", "run", night, "--home", empty)
        measure("history", "run", history, "--home", full)
        for number in range(options.nights):
            write_corpus(night, options.night, seed=2 + number)
            measure("night_on_history", "run", night, "--home", full)
        for page in sorted(DOCS.glob("*.md")):
            for number, query in enumerate(re.findall(r"```sql\n(.*?)```", page.read_text(), re.S), 1):
                measure(f"{page.stem}_query_{number}", "sql", query, "--home", full)


if __name__ == "__main__":
    main()
